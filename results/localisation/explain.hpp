// Turns evidence into named parts.
#pragma once

#include <vector>

#include "results/localisation/suspects.hpp"

namespace mndiag::localisation {

struct Explanation {
  std::vector<Part> candidates;
  Positions explained;
};

// The steady faults: parts that are odd in every trial of a side and group.
std::vector<Explanation> explain(const Layout& layout, const GradedTrials& evidence);

bool all_over_network(const Positions& positions, const GradedTrials& evidence);

// Keeps one part for a set of ranks, the narrower in scope, and keeps the candidates in a fixed order.
void add_candidate(std::vector<Part>& candidates, Part part);

}  // namespace mndiag::localisation
