// Faults that come and go, or that began part of the way through a sweep.
#pragma once

#include <vector>

#include "results/localisation/explain.hpp"

namespace mndiag::localisation {

// Explains each remaining failure. Its pair has also passed, so the link fits no better than either end.
void explain_stray_failures(const Layout& layout, const GradedTrials& evidence,
                            std::vector<Explanation>& found);

// Replaces three or more explanations whose trials all pass one device or host by that part, though it also
// has normal trials.
void merge_by_shared_part(const Layout& layout, const GradedTrials& evidence,
                          std::vector<Explanation>& found);

// Two failed links that meet at a device may be just that, or the device's death. Makes them one ambiguous
// explanation, unless the device passed a retest.
void merge_failures_that_meet(const Layout& layout, const GradedTrials& evidence,
                              std::vector<Explanation>& found);

}  // namespace mndiag::localisation
