#pragma once

#include "results/verdicts/ledger.hpp"

namespace mndiag::verdicts {

// Explains errors, stalls and exits that a healthy device shows too when its peer breaks. A device is blamed
// only if the evidence sets it apart from the rest; otherwise the candidates are suspects.
void infer_fault(const RunRecords& evidence, Ledger& ledger);

// That mpirun or a daemon was killed is a fault of its own, whatever else explains the run.
void report_killed_launchers(const RunRecords& evidence, Ledger& ledger);

// Those that infer_fault() would blame or suspect for their probes.
Ranks ranks_with_failed_probes(const RunRecords& evidence, Ledger& ledger);

// Only the step for devices that cannot be used even by a fresh process. A transfer over a dead link leaves
// its stream stuck, so there the ordinary probe proves nothing. Returns whether it found any.
bool blame_failed_fresh_probes(const RunRecords& evidence, Ledger& ledger);

}  // namespace mndiag::verdicts
