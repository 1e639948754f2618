#pragma once

#include "results/verdicts/ledger.hpp"

namespace mndiag::verdicts {

// Applies --min-bandwidth, which also catches a cluster that is slow throughout.
void judge_min_bandwidth(const RunRecords& evidence, Ledger& ledger);

}  // namespace mndiag::verdicts
