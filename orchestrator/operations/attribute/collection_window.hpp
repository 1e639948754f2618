// Which part of the hosts' logs to ask for.
#pragma once

#include "results/attribution/analysis.hpp"
#include "results/model/host_snapshot.hpp"

namespace mndiag::attribution {

// Times are seconds since 1970.
struct CollectionTimes {
  std::optional<double> started;
  std::optional<double> ended;
  std::optional<double> last_output;  // When the job's files were last written.
};

// The window, and whether the hosts' present state still bears on the attempt.
SnapshotQuestion question_for(const CollectionTimes& times, double now);

// When the newest file among them, or in them, was written. Unknown with standard input.
std::optional<double> last_written(const std::vector<std::string>& paths);

}  // namespace mndiag::attribution
