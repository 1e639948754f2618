#pragma once

#include "workloads/rank/link.hpp"

namespace mndiag::workload {

// Runs NVIDIA's mnubergemm as this rank, and reports on it. MPI must not have been started: the program does
// that. Returns if the program ended well; after anything else it waits for the agent to end it.
void run_vendor_program(Link& link);

}  // namespace mndiag::workload
