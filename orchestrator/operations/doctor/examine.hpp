#pragma once

#include "orchestrator/operations/doctor/checkup.hpp"
#include "orchestrator/run/fleet.hpp"

namespace mndiag::doctor {

// A fleet whose waits show progress, and end with CannotProceed when mndiag is interrupted.
class Visit {
 public:
  Visit(const std::vector<HostChoice>& hosts, const run::RunRequest& request,
        const run::OnProgress& on_progress);

  // Ends what runs on the hosts, and their agents.
  void leave();

  std::string step = "connecting";
  os::EventLoop loop;
  run::Fleet fleet;
};

// Asks every host all that the checks need. `mpirun` is the head's, if it has one.
Checkup examine(const DoctorRequest& request, const std::optional<run::Mpirun>& mpirun,
                const run::OnProgress& on_progress);

}  // namespace mndiag::doctor
