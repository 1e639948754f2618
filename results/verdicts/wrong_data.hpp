#pragma once

#include "results/verdicts/ledger.hpp"

namespace mndiag::verdicts {

// Explains data that went wrong between devices, from the checks that pairs made afterwards. Returns whether
// there was any.
bool trace_wrong_data(const RunRecords& evidence, Ledger& ledger);

}  // namespace mndiag::verdicts
