#pragma once

#include <map>
#include <optional>

#include "orchestrator/system/subprocess.hpp"

namespace mndiag::run {

// Which of Open MPI's daemons failed by themselves. When mpirun hears of one failure, or has one of its own,
// it gives up, and the other daemons then fail too. So the first failures are kept from mpirun for a moment:
// those that come in that time, while mpirun lives, cannot have been caused by it.
class DaemonFailures {
 public:
  using ByHost = std::map<std::size_t, os::ExitStatus>;

  void note(std::size_t host, os::ExitStatus status);
  // The ends that mpirun may now be told of, each once.
  ByHost release(bool mpirun_is_running);
  [[nodiscard]] const ByHost& culprits() const { return evident_.empty() ? first_ : evident_; }

 private:
  ByHost untold_;
  ByHost first_;
  ByHost evident_;
  std::optional<os::Clock::time_point> held_until_;
  bool told_ = false;
};

// The shell could not run it.
bool daemon_is_missing(os::ExitStatus status);
// A daemon exits when it loses mpirun, but nothing in Open MPI kills or stops one.
bool daemon_was_killed(os::ExitStatus status);

// "Open MPI's daemon was killed", or the like.
std::string daemon_end_text(os::ExitStatus status);

}  // namespace mndiag::run
