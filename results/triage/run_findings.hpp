// What the runs that triage starts mean for its layers.
#pragma once

#include "results/triage/layer.hpp"

namespace mndiag::triage {

// Where a run's findings can go.
struct RunAudience {
  Examination& layer;  // The one that the run was made for.
  Examination& physical;
  Examination* selection = nullptr;  // Null if it reads the run's log itself.
};

// A part that the run only warned of as slow is an error here, if it is slow enough to hold up a job. A run
// without a full verdict leaves `what` unchecked. Returns whether the run loaded the hosts.
bool hand_over_findings(const Report& report, const std::string& what, const RunAudience& audience);

// Of a transfer workload's rates, in GB/s. Zero if there are none.
double median_rate(const Report& report);

}  // namespace mndiag::triage
