#pragma once

#include "workloads/rank/rank.hpp"

namespace mndiag::workload {

// A rank of mnnvbandwidth or nvloom. It knows no test case: it carries out the coordinator's orders, round by
// round.
record::Completed run_transfers(Rank& rank);

}  // namespace mndiag::workload
