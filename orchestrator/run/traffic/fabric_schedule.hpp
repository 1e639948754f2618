// The rounds of the workload that goes by the network's map. Each is a case of its own, so that a pair which
// is in two counts twice.
#pragma once

#include "orchestrator/run/traffic/schedule.hpp"

namespace mndiag::traffic {

std::vector<ScheduledCase> schedule_fabric(const Plan& plan, bool keeps_to_rails);

std::vector<ScheduledCase> schedule_fabric_retests(const Plan& plan, bool keeps_to_rails,
                                                   const std::vector<verdicts::SentTransfer>& transfers);

}  // namespace mndiag::traffic
