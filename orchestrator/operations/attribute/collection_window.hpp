// Which part of the hosts' logs to ask for.
#pragma once

#include "orchestrator/transport/host_evidence.hpp"
#include "results/attribution/analysis.hpp"

namespace mndiag {

// Times are seconds since 1970.
struct CollectionTimes {
  std::optional<double> started;
  std::optional<double> ended;
  std::optional<double> last_output;  // When the job's files were last written.
};

// The window, and whether the hosts' present state still bears on the attempt.
EvidenceQuestion question_for(const CollectionTimes& times, double now);

// When the newest file among them, or in them, was written. Unknown with standard input.
std::optional<double> last_written(const std::vector<std::string>& paths);

}  // namespace mndiag
