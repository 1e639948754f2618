#pragma once

#include "results/verdicts/ledger.hpp"

namespace mndiag::verdicts {

// Blames devices for what nothing else could have caused: wrong data of their own, a death that came from
// outside the job, silence, a hardware event, a lost host or a missing prerequisite. Returns whether it found
// any, in which case the other ranks' errors and stalls need no explanation of their own.
bool blame_direct_faults(const RunRecords& evidence, Ledger& ledger);

}  // namespace mndiag::verdicts
