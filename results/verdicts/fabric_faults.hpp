// Judges a run that went by the network's map.
#pragma once

#include <functional>

#include "results/localisation/fabric.hpp"
#include "results/verdicts/ledger.hpp"
#include "results/verdicts/transfer_faults.hpp"
#include "results/verdicts/transfer_trials.hpp"

namespace mndiag::verdicts {

// Transfers as the fabric's localisation wants them.
struct FabricTrials {
  std::vector<localisation::FabricTrial> trials;
  std::vector<std::vector<SentTransfer>> sources;  // Of each trial, one for each direction.
  std::vector<std::vector<int>> adapters;          // By rank. None for one whose traffic is not on the map.
  double least_loss = 0;
};

// Leaves out what was skipped, what had wrong data, and what did not cross the map.
FabricTrials fabric_trials_of(const Plan& plan, const std::vector<SentTransfer>& transfers);

// Names the faulty parts, by the transfers and by what the switches say. Takes the failures that it has
// explained out of `transfers`.
void judge_fabric(const RunRecords& evidence, std::vector<SentTransfer>& transfers, Ledger& ledger,
                  Outliers& outliers);

// Names the parts that hold these transfers below a minimum. `finding_for` is given the slowest of each.
void judge_fabric_minimums(const RunRecords& evidence, const std::vector<SentTransfer>& transfers,
                           const std::function<bool(const record::Figure&)>& is_below,
                           const std::function<Finding(const record::Figure&)>& finding_for, Ledger& ledger);

// The adapters and cables that no transfer of the report crossed.
std::vector<Waiver> fabric_waivers(const RunRecords& evidence);

}  // namespace mndiag::verdicts
