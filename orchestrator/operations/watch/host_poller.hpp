#pragma once

#include <atomic>
#include <mutex>
#include <thread>

#include "orchestrator/run/fleet.hpp"
#include "results/watch/host_signs.hpp"

namespace mndiag::watch {

// The watch's clock, in seconds.
inline double steady_seconds() { return os::Seconds(os::Clock::now().time_since_epoch()).count(); }

struct HostPolling {
  std::vector<std::string> hosts;
  transport::Access access;
  os::Seconds stall{};
  os::Seconds interval{};
  SnapshotQuestion question;
  HangQuestion hang_question;
};

// Asks the hosts' agents again and again, in a thread of its own, so that a slow host holds up nothing.
class HostPoller {
 public:
  explicit HostPoller(HostPolling polling);

  // While set, a round follows the last within a second.
  void hurry(bool wanted) { hurried_ = wanted; }
  // The next round is to bring the dumps that are no older than this.
  void ask_for_dumps(double newer_than_s) { dumps_age_ = newer_than_s; }
  std::vector<HostRound> take();

 private:
  void run(const std::stop_token& stop);
  // Returns when it is time to connect again.
  void poll(run::Fleet& fleet, os::Clock::time_point retry_at);
  HostRound ask(run::Fleet& fleet, bool all_are_new, bool connecting_is_overdue);
  void publish(HostRound round);

  HostPolling polling_;
  std::vector<std::optional<Dictionary>> cursors_;  // Empty for a host that has never answered.
  std::vector<Inventory> machines_;                 // Only their addresses.
  std::atomic<bool> hurried_ = false;
  std::atomic<double> dumps_age_ = 0;
  std::mutex mutex_;
  std::vector<HostRound> rounds_;
  std::jthread thread_;
};

}  // namespace mndiag::watch
