#pragma once

#include <set>

#include "results/verdicts/ledger.hpp"

namespace mndiag::verdicts {

// The figures that a finding explains.
using Outliers = std::set<const record::Figure*>;

// Turns the causes of failed and slow transfers into findings.
void judge_transfers(const RunRecords& evidence, Ledger& ledger, Outliers& outliers);
// The same for the figures between two devices of other workloads. Those of `slow_devices` need no second
// finding.
void judge_pair_figures(const RunRecords& evidence, const std::set<int>& slow_devices, Ledger& ledger,
                        Outliers& outliers);

// For each rank of a transfer workload, why its transfers do not earn it a Pass; empty if they do. Those that
// failed only against a device that is to blame do not count against it.
std::vector<std::string> unfinished_transfers(const RunRecords& evidence, const Ledger& ledger);

}  // namespace mndiag::verdicts
