// The head's part in running NVIDIA's own mnubergemm in place of mndiag's.
#pragma once

#include "orchestrator/run/fleet.hpp"
#include "orchestrator/run/request.hpp"

namespace mndiag::run {

// DCGM_MNDIAG_MNUBERGEMM_PATH, made absolute. Empty if it is not set.
std::string nvidia_program_path();

// The request as this head will carry it out.
RunRequest with_nvidia_program(RunRequest request);

// One for each host that is up, and cannot run the program. None if `path` is empty.
std::vector<Problem> missing_program_problems(Fleet& fleet, const std::string& path);

}  // namespace mndiag::run
