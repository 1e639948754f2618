#pragma once

#include <chrono>
#include <list>
#include <mutex>

#include "results/model/records.hpp"

namespace mndiag::workload {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

// What a rank is doing, and how long each part has gone without progress. The working thread writes it and
// the heartbeat thread reads it, so it stays readable when the working thread is stuck.
class Watch {
 public:
  struct Entry {
    LaneState state;
    Seconds allowance{0};
    Clock::time_point last_progress;
  };
  using LaneId = std::list<Entry>::iterator;

  LaneId add_lane(std::string name, Reach reach);
  void remove_lane(LaneId lane);
  // For a lane whose batches are meant to last long.
  void allow(LaneId lane, Seconds extra);
  void enqueued(LaneId lane);
  void completed(LaneId lane);
  void restart(LaneId lane);

  void set_phase(std::string_view phase);
  void set_peer(int peer);
  void set_in_meeting(bool waiting);
  // The working thread is not stuck in a call.
  void host_progress();

  // Nothing counts as a stall until this is called. Lanes that need peers get `peer_grace` on top.
  void arm(Seconds limit, Seconds peer_grace);
  void disarm();

  [[nodiscard]] RankState state() const;
  [[nodiscard]] std::optional<record::Stall> stall(Clock::time_point now) const;

 private:
  mutable std::mutex mutex_;
  RankState state_;
  std::list<Entry> lanes_;
  Clock::time_point host_progress_;
  std::optional<Seconds> limit_;
  Seconds peer_grace_{0};
};

}  // namespace mndiag::workload
