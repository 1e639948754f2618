#pragma once

#include "results/verdicts/ledger.hpp"

namespace mndiag::verdicts {

// Fails the hosts whose traffic took a lesser path than is required, or that fell back to sockets where
// something better exists. Their peers are excused: they could not be tested as they are meant to work.
void judge_paths(const RunRecords& evidence, Ledger& ledger);

}  // namespace mndiag::verdicts
