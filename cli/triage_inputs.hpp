// What the user gives to triage besides hosts. These throw a usage failure.
#pragma once

#include "orchestrator/operations/triage/triage.hpp"

namespace mndiag::cli {

// From LAYER=TEXT.
Dictionary layer_owners(const std::vector<std::string>& texts);

// Output of nccl-tests that holds NCCL's log serves as that too, unless there are `logs`.
void read_saved_outputs(const std::vector<std::string>& logs, const std::vector<std::string>& nccl_tests,
                        triage::TriageRequest& request);

}  // namespace mndiag::cli
