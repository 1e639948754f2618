#pragma once

#include "cli/console.hpp"
#include "orchestrator/run/request.hpp"

namespace mndiag::cli {

// Shows what a run would do. It contacts no host and writes no file.
void show_plan(Console& console, const run::RunRequest& request);

}  // namespace mndiag::cli
