#include "orchestrator/run/daemon_failures.hpp"

#include <csignal>

namespace mndiag::run {

bool daemon_is_missing(os::ExitStatus status) { return status.code == 126 || status.code == 127; }

bool daemon_was_killed(os::ExitStatus status) {
  // Its shell adds 128.
  return status.signal == SIGKILL || status.signal == SIGSTOP || status.code == 128 + SIGKILL ||
         status.code == 128 + SIGSEGV;
}

std::string daemon_end_text(os::ExitStatus status) {
  const std::string killed = status.signal == SIGSTOP ? "was stopped" : "was killed";
  return "Open MPI's daemon " + (daemon_was_killed(status) ? killed : status.describe());
}

void DaemonFailures::note(std::size_t host, os::ExitStatus status) {
  untold_[host] = status;
  if (daemon_is_missing(status) || daemon_was_killed(status)) evident_[host] = status;
  if (!status.success() && !held_until_) held_until_ = os::from_now(os::Seconds(0.5));
}

DaemonFailures::ByHost DaemonFailures::release(bool mpirun_is_running) {
  if (held_until_ && !told_) {
    if (os::Clock::now() < *held_until_) return {};
    told_ = true;
    if (mpirun_is_running) first_ = untold_;
    std::erase_if(first_, [](const auto& end) { return end.second.success(); });
  }
  return std::exchange(untold_, {});
}

}  // namespace mndiag::run
