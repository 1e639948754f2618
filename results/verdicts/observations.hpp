// The parts of a report that are gathered from the records, and need no judging.
#pragma once

#include <set>

#include "results/model/report.hpp"
#include "results/verdicts/transfer_faults.hpp"

namespace mndiag::verdicts {

// Fills in the measurements, the failed transfers, the coverage and the notices.
void add_observations(const RunRecords& evidence, const Outliers& outliers, Report& report);

}  // namespace mndiag::verdicts
