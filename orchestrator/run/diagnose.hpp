#pragma once

#include "orchestrator/run/request.hpp"
#include "results/verdicts/isolation_result.hpp"

namespace mndiag::run {

// Follows up a run that names no culprit, whose hosts are free again. It may throw CannotProceed.
using Isolate = std::function<verdicts::IsolationResult(const Report&)>;

// One run, as the calling user, with this machine as the head. Whatever goes wrong, an interruption included,
// the hosts are cleaned up and the report says what happened.
Report diagnose(const RunRequest& request, const OnProgress& on_progress, const Isolate& isolate = nullptr);

// Runs `step`, and returns what kept it from finishing.
std::optional<Failure> failure_of(const std::function<void()>& step);

// A report with only what is known before a run.
Report blank_report(const RunRequest& request);

}  // namespace mndiag::run
