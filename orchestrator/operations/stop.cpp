#include "orchestrator/operations/stop.hpp"

#include <fmt/format.h>
#include <poll.h>
#include <unistd.h>

#include <csignal>

#include "orchestrator/run/running_runs.hpp"
#include "orchestrator/system/local_socket.hpp"
#include "orchestrator/system/machine.hpp"
#include "orchestrator/system/signals.hpp"
#include "results/model/text.hpp"

namespace mndiag::operations {
namespace {

[[noreturn]] void refuse_as_not_running(const std::string& name) {
  throw_usage(
      name == "last" ? "none of your runs is running on this head"
                     : fmt::format("no run {} is running on this head", quote(name)),
      "'mndiag status' lists your runs. For a run that another head started, give --hostEngineAddress.");
}

run::RunningRun find_running_run(const std::string& name) {
  std::optional<run::RunningRun> found;
  for (const auto& run : run::running_runs()) {
    const bool own = run.uid == geteuid();
    if ((name == "last" && own) || (name == run.id && (own || !found))) found = run;
  }
  if (!found) refuse_as_not_running(name);
  return *found;
}

}  // namespace

StoppedRun stop_run(const StopRequest& request, const run::OnProgress& on_progress) {
  constexpr os::Seconds patience = std::chrono::seconds(60);
  const run::RunningRun run = find_running_run(request.run);
  const os::Descriptor link = run::connect_to_run(run);
  if (!link) refuse_as_not_running(request.run);
  const os::Peer coordinator = os::peer_of(link);
  if (coordinator.uid != geteuid()) {
    throw CannotProceed(Stage::authorization,
                        fmt::format("run {} is {}'s", quote(run.id), os::user_name(coordinator.uid)),
                        "Ask that user to stop it.");
  }
  if (coordinator.pid <= 0) {
    throw CannotProceed(Stage::authorization, fmt::format("run {} is in another container", quote(run.id)),
                        "Stop it from there.");
  }
  kill(coordinator.pid, SIGTERM);
  kill(coordinator.pid, SIGCONT);
  const auto deadline = os::from_now(patience);
  for (pollfd closed{link.get(), POLLIN, 0}; poll(&closed, 1, 50) <= 0;) {
    on_progress({"stopping"});
    if (os::interruption() != 0) throw CannotProceed(interruption_by(os::interruption()));
    if (os::Clock::now() < deadline) continue;
    throw CannotProceed(Stage::cleanup,
                        fmt::format("run {} (pid {}) has not ended after {:.0f} s", run.id, coordinator.pid,
                                    patience.count()),
                        "Kill that process: the hosts then clean up by themselves.");
  }
  return {run.id};
}

}  // namespace mndiag::operations
