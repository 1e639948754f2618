#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <stdexcept>
#include <thread>

#include "workloads/catalogue/parameters.hpp"
#include "workloads/device/device.hpp"
#include "workloads/rank/link.hpp"
#include "workloads/rank/watch.hpp"

namespace mndiag::workload {

// The work is to stop, because of something that has already been reported.
struct Halted : std::exception {};

// Data is wrong, and no other device had a hand in it.
struct WrongData : std::runtime_error {
  WrongData(std::string in_activity, const std::string& detail)
      : std::runtime_error(detail), activity(std::move(in_activity)) {}
  std::string activity;
};

// InfiniBand retries for about this long before NCCL reports the error, which says more than a stall does.
inline constexpr Seconds rdma_retry_time = std::chrono::seconds(35);

// A workload's view of the run. A thread of its own sends heartbeats and reports stalls.
class Rank {
 public:
  explicit Rank(Link& link);

  [[nodiscard]] const Assignment& assignment() const { return link_.assignment(); }
  [[nodiscard]] int number() const { return assignment().rank; }
  [[nodiscard]] int count() const { return assignment().ranks; }
  [[nodiscard]] catalogue::Parameters parameters() const {
    return {assignment().workload, assignment().parameters};
  }

  void attach(Device& device) { device_ = &device; }
  [[nodiscard]] Device& device() const { return *device_; }
  Watch& watch() { return watch_; }

  void report(Observation observation);
  void notice(std::string text) { report(record::Notice{std::move(text)}); }
  void enter_phase(std::string_view phase);

  // Reports what the communicators use, if that is news.
  void report_transport();

  // Waits for all ranks to warm up, and starts the measured time, in which stalls count.
  void begin_measuring();
  void when_measuring(std::function<void()> action) { when_measuring_ = std::move(action); }

  // Every wait goes through these, so that any can be halted. They throw Halted.
  void checkpoint();
  void wait(const std::function<bool()>& done);
  // `meanwhile` is called while waiting for the others. See Arrival.
  Outcome meet(Arrival arrival = {}, const std::function<void()>& meanwhile = {});
  // Returns once `ranks`, of which this is one, have joined. All other ranks must call it too, with their own
  // groups or with none.
  std::unique_ptr<Communicator> connect(const std::vector<int>& ranks, int max_blocks = 0);

  // From now on, meetings are of this many ranks, until the director gives new orders.
  void set_quorum(int ranks) { quorum_ = ranks; }

  // Reports, once, that the work has stopped early.
  void halt();
  // Of the operations that were left in streams when their communicators were aborted.
  void note_abandoned(std::uint64_t communications) { abandoned_ += communications; }
  [[nodiscard]] std::uint64_t abandoned() const { return abandoned_; }
  // After a halt, lets waits succeed again until `deadline`.
  void resume_until(Clock::time_point deadline) { resumed_until_ = deadline; }

 private:
  void wait(const std::function<bool()>& done, Clock::duration shortest_nap, Clock::duration longest_nap);
  void report_bootstrap();
  void keep_in_touch(const std::stop_token& stop);

  Link& link_;
  Device* device_ = nullptr;
  Watch watch_;
  std::function<void()> when_measuring_;
  Clock::time_point resumed_until_;
  int quorum_ = 0;
  std::vector<Path> reported_paths_;
  bool reported_bootstrap_ = false;
  std::uint64_t abandoned_ = 0;
  std::atomic<bool> halted_ = false;
  std::mutex mutex_;
  std::condition_variable woken_;
  std::optional<Outcome> outcome_;
  std::jthread heartbeat_;
};

}  // namespace mndiag::workload
