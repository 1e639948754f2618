#pragma once

#include "orchestrator/run/request.hpp"

namespace mndiag::run {

// What the user should know about testing hosts that a scheduler manages.
std::vector<std::string> scheduler_notices(const RunRequest& request);

}  // namespace mndiag::run
