// Each check gives one result for each host, in the hosts' order, and leaves the names to its caller.
#pragma once

#include <functional>

#include "orchestrator/operations/doctor/checkup.hpp"
#include "results/checks/tally.hpp"

namespace mndiag::doctor {

using Results = std::vector<Check>;

Results ssh(const Checkup& found);
Results mndiag_version(const Checkup& found);
Results open_mpi(const Checkup& found);
Results nccl(const Checkup& found);
Results nvidia_program(const Checkup& found);

Results driver(const Checkup& found);
Results pci(const Checkup& found);
Results inventory(const Checkup& found);

Results gpu_health(const Checkup& found);
Results fabric_manager(const Checkup& found);
Results imex_daemon(const Checkup& found);
Results imex_channel(const Checkup& found);

Results interfaces(const Checkup& found);
Results locked_memory(const Checkup& found);
Results shared_memory(const Checkup& found);

Results clock(const Checkup& found);
Check head_clock(const Checkup& found);

Check passed(std::string message);
Check warned(std::string message, std::string next_step);
Check failed(std::string message, std::string next_step);
// For a fault other than the one that the check usually finds.
Check coded(FaultCode code, Check check);
Check skipped(std::string_view reason);

// Skips the hosts that gave no inventory or no set-up, and calls `check` for the others.
Results for_each_host(const Checkup& found, const std::function<Check(const Examined&)>& check);

}  // namespace mndiag::doctor
