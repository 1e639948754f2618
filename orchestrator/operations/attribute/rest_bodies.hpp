// Reads what clients of the REST service send. These throw RestError, with a message that names the member.
#pragma once

#include "orchestrator/operations/attribute/attempts.hpp"

namespace mndiag::attribution {

// An empty body leaves everything to the logs.
AttemptScope parse_attempt(std::string_view body);

struct Observations {
  std::vector<LogObservation> logs;
  std::optional<JobOutcome> outcome;
};
Observations parse_observations(std::string_view body);

LogObservation checked_observation(LogObservation observation);

}  // namespace mndiag::attribution
