// The few figures of a run by which it is compared with others.
#pragma once

#include "results/baselines/series.hpp"

namespace mndiag::baselines {

struct KeyFigure {
  Series series;
  // Figures of two runs can be compared if these are equal: the quantity, the workload and its parameters,
  // the devices' model and, where all ranks have a hand in the figure, their number.
  std::string conditions;
};

// The measures of speed; of a collective, only the largest size. They point into the report.
std::vector<KeyFigure> key_figures(const Report& report);

}  // namespace mndiag::baselines
