// Rates that are far below their peers'. Localisation finds small, steady shortfalls, and keeps silent where
// no part explains them; these are reported whether or not one does.
#pragma once

#include "results/verdicts/transfer_trials.hpp"

namespace mndiag::verdicts {

// A rate from one device to another.
struct PairRate {
  int from = 0;
  const record::Figure* figure = nullptr;
  bool can_be_traced = true;  // Otherwise other transfers ran beside it, or it was never measured again.
  int group = 0;              // Of like with like.
  double typical = 0;         // In its group.
  bool lags = false;
};

// The first measurements, graded. One that a retest did not bear out does not lag.
std::vector<PairRate> grade_transfers(const Plan& plan, std::span<const SentTransfer> transfers);
// For figures that each sum up a whole run. Only their `from` and `figure` need be set.
std::vector<PairRate> grade_figures(const Plan& plan, std::vector<PairRate> rates);

// What localisation wants measured again, and the pairs that lag, so that one bad moment is not reported.
std::vector<localisation::Retest> retests_of(const Plan& plan, const TransferTrials& trials);

// Every rate that lags is in one of the causes, whose trials are positions in `rates`.
std::vector<localisation::Cause> causes_of_lag(const Plan& plan, std::span<const PairRate> rates);

}  // namespace mndiag::verdicts
