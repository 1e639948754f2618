#pragma once

#include "results/localisation/explain.hpp"

namespace mndiag::localisation {

// Finds hosts that work with each other and fail with the rest of their rack, as behind a switch that nobody
// has named. They would otherwise be taken for as many faulty hosts. The evidence is that of failures.
std::vector<Explanation> explain_by_groups(const Layout& layout, const GradedTrials& evidence);

}  // namespace mndiag::localisation
