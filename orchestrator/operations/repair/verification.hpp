// The diagnostic that decides whether a repair has worked.
#pragma once

#include "orchestrator/run/request.hpp"
#include "results/repair/planner.hpp"

namespace mndiag::repair {

// Turns the options of `mndiag run` into a request. Throws a usage failure.
using MakeRunRequest = std::function<run::RunRequest(const std::vector<std::string>& arguments)>;

// The run that tests this fault's repair. Throws a usage failure.
run::RunRequest diagnostic_request(const MakeRunRequest& make, const RepairPolicy& policy,
                                   const HostFault& fault);

// What the planner needs to know of this machine. Asks the scheduler, and throws like it.
RepairSite survey_site(RepairPolicy policy, const MakeRunRequest& make, std::size_t hosts_in_evidence);

// Runs it, and again for `patience` seconds while the host is not back. Throws CannotProceed on an
// interruption.
Verification verify_repair(const run::RunRequest& request, const HostFault& fault, double patience);

}  // namespace mndiag::repair
