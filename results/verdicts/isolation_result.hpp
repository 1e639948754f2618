// What the runs of --isolate add to the run that they followed.
#pragma once

#include "results/localisation/isolation.hpp"
#include "results/model/criteria.hpp"
#include "results/model/report.hpp"

namespace mndiag::verdicts {

struct IsolationResult {
  localisation::Isolation found;  // Its hosts are positions in the report.
  std::vector<Finding> named;     // What a small run traced by itself, one for a host at most.
  std::size_t runs = 0;
  MNDIAG_FIELDS(found, named, runs)
};

// NCCL hangs in its start-up when a host cannot reach the others, and then every host is late.
bool is_stuck_in_start_up(const Report& report);
// Whether it failed, or is stuck, and names no culprit.
bool needs_isolation(const Report& report);

void apply_isolation(const IsolationResult& isolation, const Criteria& criteria, Report& report);

}  // namespace mndiag::verdicts
