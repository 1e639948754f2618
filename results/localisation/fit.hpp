// How well one suspect explains the trials that nothing else has explained.
#pragma once

#include <optional>
#include <vector>

#include "results/localisation/suspects.hpp"

namespace mndiag::localisation {

struct Fit {
  // The log-likelihood ratio of "this part is faulty" to "it is healthy". A clearly odd trial adds 18.
  double gain = 0;
  // The gain, less a charge for each group and side in which the fault is taken to show.
  double net_gain = 0;
  // The part of the gain that a few pairs inside a unit add to a fault at its boundary. A second fault could
  // account for that, so it rules out no rival.
  double doubtful_gain = 0;
  Positions explained;
  std::optional<Direction> direction;
  // Of the trials that pass it, how many it accounts for. With fewer than all, it could stand in for several
  // narrower parts.
  double share = 1;
};

// A fault may show in only some groups and on only some sides, so each of those is weighed alone. `taken`
// marks the observations to leave out.
Fit fit_suspect(const Suspect& suspect, const GradedTrials& evidence, const std::vector<bool>& taken);

}  // namespace mndiag::localisation
