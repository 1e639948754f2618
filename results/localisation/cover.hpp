// Chooses the fewest suspects that explain the odd trials.
#pragma once

#include <vector>

#include "results/localisation/fit.hpp"

namespace mndiag::localisation {

struct Choice {
  std::size_t suspect = 0;
  Fit fit;
};

// The suspects that fit one set of trials equally well. The first is the one whose trials they are.
using Rivals = std::vector<Choice>;

// No observation is explained twice. Those that only a cleared part could explain are left out.
std::vector<Rivals> find_cover(const Suspects& suspects, const GradedTrials& evidence);

}  // namespace mndiag::localisation
