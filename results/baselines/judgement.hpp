// Judging a run by a baseline.
#pragma once

#include "results/baselines/shortfalls.hpp"
#include "results/model/criteria.hpp"

namespace mndiag::baselines {

// Throws a usage failure that names the differences. The size is absent while it is unknown.
void require_match(const Baseline& baseline, const Context& context, std::optional<JobSize> size);

// Adds findings and notices, and changes the verdicts. A device fails only if the slowness is traced to it;
// otherwise it is a suspect. If the run passed, but took paths or sizes that the baseline lacks, this throws
// a usage failure.
void judge_by_baseline(const Baseline& baseline, const BaselineTerms& terms, Report& report,
                       const Criteria& criteria = {});

}  // namespace mndiag::baselines
