#pragma once

#include "orchestrator/run/request.hpp"

namespace mndiag::operations {

// A run with --isolate. If it fails and names no culprit, the workload is run again on small groups of its
// hosts, each a run of its own, and the run is judged again with what they show.
Report diagnose_and_isolate(const run::RunRequest& request, const run::OnProgress& on_progress);

}  // namespace mndiag::operations
