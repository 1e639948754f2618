// Puts localisation's causes into findings.
#pragma once

#include "results/verdicts/ledger.hpp"
#include "results/verdicts/transfer_trials.hpp"

namespace mndiag::verdicts {

// `example` is one of the transfers that the cause explains. Unless `is_certain`, no part is blamed.
void enter_slow_cause(const RunRecords& evidence, const localisation::Cause& cause, int from,
                      const record::Figure& example, bool is_certain, Ledger& ledger);
void enter_failed_cause(const RunRecords& evidence, const localisation::Cause& cause,
                        const TransferTrials& trials, Ledger& ledger);

}  // namespace mndiag::verdicts
