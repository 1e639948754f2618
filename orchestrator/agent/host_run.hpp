#pragma once

#include <set>

#include "orchestrator/agent/rank_server.hpp"
#include "orchestrator/agent/reservation.hpp"
#include "orchestrator/agent/telemetry.hpp"

namespace mndiag::agent {

// One host's part in a run, from the reservation to the last process. It must live as long as the process.
class HostRun {
 public:
  using Send = std::function<void(const transport::FromAgent&)>;

  // Answers with Reserved.
  HostRun(os::EventLoop& loop, transport::message::Survey survey, transport::message::Reserve reserve,
          std::string scratch_folder, Send send);

  void start_daemon(const std::string& command);
  void start_probe(int rank);
  // Null if the devices could not be had.
  RankServer* ranks() { return ranks_ ? &*ranks_ : nullptr; }

  // Reaps children and looks for silent ranks.
  void tick(os::Seconds blind_time);

  // Call it until it returns nothing. It returns what still has to end, once the GPUs have had a last
  // reading.
  std::vector<std::string> stop_processes(bool for_good);
  void release() { reservations_.clear(); }

 private:
  Dictionary reserve_devices();
  void reap_children();
  void look_for_intruders(int rank, const std::vector<GpuProcess>& processes);

  os::EventLoop& loop_;
  transport::message::Survey survey_;
  transport::message::Reserve reserve_;
  std::string scratch_folder_;
  Send send_;
  std::vector<std::unique_ptr<Reservation>> reservations_;
  std::optional<RankServer> ranks_;
  std::optional<Telemetry> telemetry_;
  std::optional<os::Clock::time_point> last_reading_due_;
  pid_t daemon_ = 0;
  os::Descriptor daemon_lifeline_;
  std::optional<os::Channel> daemon_output_;
  std::set<int> intruded_;
};

}  // namespace mndiag::agent
