// Judges a job that still has processes, from two looks at them.
#pragma once

#include "orchestrator/operations/attribute/attribute.hpp"
#include "results/attribution/analysis.hpp"

namespace mndiag::attribution {

struct JobState {
  JobOutcome outcome = JobOutcome::running;        // Or hung.
  std::map<std::string, std::vector<Fact>> facts;  // By host: the ranks that hold up the rest.
  std::string notice;
};

// `silence` is how long the job's output has not grown, if that is known.
JobState judge_running_job(const std::vector<HostProcesses>& earlier, const std::vector<HostProcesses>& later,
                           std::optional<double> silence, double hang_seconds);

}  // namespace mndiag::attribution
