#pragma once

#include "workloads/rank/link.hpp"

namespace mndiag::workload {

// The job of `mndiag doctor`: starts MPI, and exchanges a number with both neighbours in a ring of the ranks.
// It opens no device. It returns only if both answer.
void run_mpi_trial(Link& link);

}  // namespace mndiag::workload
