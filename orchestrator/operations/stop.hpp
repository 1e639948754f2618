#pragma once

#include "orchestrator/run/request.hpp"

namespace mndiag::operations {

struct StopRequest {
  std::string run;  // An id, or "last" for the user's newest.
  MNDIAG_FIELDS(run)
};

struct StoppedRun {
  std::string id;
  MNDIAG_FIELDS(id)
};

// Interrupts one of the user's own runs on this head, and returns once it has cleaned up. Throws
// CannotProceed.
StoppedRun stop_run(const StopRequest& request, const run::OnProgress& on_progress);

}  // namespace mndiag::operations
