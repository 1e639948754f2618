#include "orchestrator/operations/status.hpp"

#include <unistd.h>

#include "orchestrator/run/questions.hpp"
#include "orchestrator/run/running_runs.hpp"
#include "orchestrator/system/signals.hpp"

namespace mndiag::operations {

FleetStatus fleet_status(const StatusRequest& request, const run::OnProgress& on_progress) {
  std::vector<std::string> names;
  std::vector<std::optional<transport::HoldersQuestion>> questions;
  for (const auto& host : request.hosts) {
    names.push_back(host.name);
    questions.emplace_back(transport::HoldersQuestion{request.backend, host.devices});
  }
  os::EventLoop loop;
  run::Fleet fleet(loop, names, request.access, os::Seconds(request.stall_seconds));
  fleet.on_tick = [&] {
    on_progress({"asking the hosts"});
    if (os::interruption() != 0) throw CannotProceed(interruption_by(os::interruption()));
  };
  fleet.connect();
  const auto answers = run::ask_hosts(fleet, questions, os::Seconds(60));

  FleetStatus status;
  std::vector<Problem> problems;
  for (std::size_t index = 0; index < names.size(); ++index) {
    HostStatus& host = status.hosts.emplace_back(HostStatus{names[index]});
    if (const auto& answer = answers[index].value) {
      host.devices = answer->devices;
      if (!answer->driver_error.empty()) host.error = answer->driver_error;
      continue;
    }
    host.error = answers[index].error;
    problems.push_back(fleet.problem(index).value_or(
        Problem{Stage::inventory, names[index], *host.error, "See whether nvidia-smi answers there."}));
  }
  if (!problems.empty()) status.failure = failure_from(problems);
  for (const auto& run : run::running_runs()) {
    if (run.uid == geteuid()) status.runs.push_back(run.id);
  }
  return status;
}

}  // namespace mndiag::operations
