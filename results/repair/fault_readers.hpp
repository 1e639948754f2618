// The faults in each kind of document, perhaps several for a host. These throw MalformedData or
// Json::exception.
#pragma once

#include "results/model/json.hpp"
#include "results/repair/fault_input.hpp"

namespace mndiag::repair {

// A run or a sweep.
RepairEvidence evidence_of_test(const Json& document);
RepairEvidence evidence_of_triage(const Json& document);
RepairEvidence evidence_of_doctor(const Json& document);
RepairEvidence evidence_of_attribution(const Json& document);
RepairEvidence evidence_of_event(const Json& event);

}  // namespace mndiag::repair
