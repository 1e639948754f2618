#pragma once

#include "workloads/rank/rank.hpp"

namespace mndiag::workload {

// The nccl workload: collectives over a range of sizes. On the cpu back end MPI carries them.
record::Completed run_nccl(Rank& rank);

}  // namespace mndiag::workload
