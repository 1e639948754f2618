#pragma once

#include "orchestrator/system/descriptor.hpp"
#include "orchestrator/system/machine.hpp"

namespace mndiag::agent {

// The half of the agent that does the work: it serves the coordinator on standard input and output. It ends
// the process once its own have ended, because it was told to, or because the coordinator or the guardian has
// gone.
//
// Each lease that it gets is passed on to `guardian`, as a double in seconds.
[[noreturn]] void run_worker(os::Descriptor guardian, const os::ScratchFolder& scratch,
                             os::Seconds first_lease);

}  // namespace mndiag::agent
