// Makes one cause of several that a fabric's cover has found, where one part accounts for them all.
#pragma once

#include "results/localisation/fabric_suspects.hpp"

namespace mndiag::localisation {

struct FabricExplanation {
  FabricCause cause;  // With its candidates and their cables.
  Positions explained;
  std::size_t suspect = 0;
  double share = 1;  // Of the pairs that pass it, how many it catches.
};

void merge_explanations(const topology::Graph& graph, const FabricSuspects& suspects,
                        const FabricEvidence& evidence, std::vector<FabricExplanation>& found);

}  // namespace mndiag::localisation
