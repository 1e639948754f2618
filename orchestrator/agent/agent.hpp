#pragma once

#include "orchestrator/system/descriptor.hpp"

namespace mndiag::agent {

// `mndiag agent --lease SECONDS`. It is two processes, a guardian and a worker below it. Both are subreapers,
// so whichever outlives the other inherits every process of the run, and kills them. The guardian also does
// so when the worker stops passing on leases. Call it before any thread is started. The first lease lasts
// until the coordinator, which may have many hosts to greet, renews it.
int run_agent(os::Seconds first_lease);

}  // namespace mndiag::agent
