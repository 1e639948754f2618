// Baselines and comparisons, for a person.
#pragma once

#include "results/baselines/baseline.hpp"
#include "results/baselines/comparison.hpp"
#include "results/rendering/columns.hpp"

namespace mndiag::rendering {

std::string baseline_table(const baselines::Baseline& baseline, const Style& style);
std::string baseline_list_table(const std::vector<baselines::Baseline>& baselines, const Style& style);
std::string comparison_table(const baselines::Comparison& comparison, const Style& style);

}  // namespace mndiag::rendering
