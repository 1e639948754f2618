#pragma once

#include "orchestrator/run/head.hpp"

namespace mndiag::run {

bool launches_through_agents(const RunRequest& request);

// mpirun and each daemon would survey their machine's PCI devices and GPUs, which is most of their start-up
// and can hang on a broken GPU. Ranks are bound to nothing, so none of it is needed. The ranks do not inherit
// this value, because some of NCCL's network plugins find their NICs with hwloc.
inline constexpr const char* hwloc_variable = "HWLOC_COMPONENTS";
std::string daemon_hwloc_components();

// What mpirun calls each of the plan's hosts.
std::vector<std::string> names_for_mpirun(const RunRequest& request, const Plan& plan);
std::string host_file_text(const std::vector<std::string>& names, const Plan& plan);

std::vector<std::string> mpirun_arguments(const Mpirun& mpirun, const RunRequest& request, const Plan& plan,
                                          const std::string& host_file, const std::string& run_id);

}  // namespace mndiag::run
