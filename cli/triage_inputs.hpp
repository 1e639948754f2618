// What the user gives to triage besides hosts. These throw a usage failure.
#pragma once

#include "orchestrator/operations/triage/triage.hpp"

namespace mndiag::cli {

// From LAYER=TEXT.
Dictionary layer_owners(const std::vector<std::string>& texts);

// Output of nccl-tests that holds NCCL's log serves as that too, unless there are `logs`.
void read_saved_outputs(const std::vector<std::string>& logs, const std::vector<std::string>& nccl_tests,
                        triage::TriageRequest& request);

// What NCCL logged in a Slurm job's output. Where there is none, or it cannot be read, the request gets a
// notice.
void read_job_output(const std::vector<std::string>& files, triage::TriageRequest& request);

}  // namespace mndiag::cli
