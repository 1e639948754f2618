#pragma once

#include <span>

#include "results/baselines/shortfalls.hpp"
#include "results/model/plan.hpp"
#include "results/model/records.hpp"
#include "results/model/report.hpp"
#include "results/verdicts/isolation_result.hpp"

namespace mndiag::verdicts {

// All that decides a run's result beside its plan and its records.
struct RunFacts {
  RunInfo run;
  std::optional<Failure> failure;
  bool launched = true;  // Otherwise the records are of a launch that failed, and mean nothing.
  std::vector<std::string> notices;
  std::optional<baselines::Baseline> baseline;
  baselines::BaselineTerms baseline_terms;
  std::optional<IsolationResult> isolation;
  std::vector<StageTime> timings;
  MNDIAG_FIELDS(run, failure, launched, notices, baseline, baseline_terms, isolation, timings)
};

// A pure function, in which the order of different ranks' records does not matter. Nothing changes a verdict
// after it, so a stored run replays to the same result.
Report judge(const Plan& plan, std::span<const Record> records, const RunFacts& facts = {});

// Whether this calls for stopping the run to find its cause.
bool is_fault(const Observation& observed);

// Whether the last launch's records already show a cause that no probe could overturn.
bool cause_is_known(const Plan& plan, std::span<const Record> records);

// Those whose devices the last launch would have blamed for their probes, which a fresh process should
// confirm.
std::vector<int> ranks_to_probe_afresh(const Plan& plan, std::span<const Record> records);

// The ranks that have failed by themselves, or whose device someone else has.
std::vector<int> ranks_unfit_to_go_on(const Plan& plan, std::span<const Record> records);

}  // namespace mndiag::verdicts
