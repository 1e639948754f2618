#pragma once

#include "orchestrator/system/subprocess.hpp"
#include "results/model/failure.hpp"

namespace mndiag::serve {

// Forks a process that becomes the user at the other end of `caller`, and only then runs `mndiag head` on
// that socket, with the service's settings and `more`. It tells the caller if it cannot. The calling process
// must have no other thread, and reaps the child.
pid_t start_served_head(const os::Descriptor& caller, const os::Environment& more);

// Tells a caller why it is not served, without reading from it or waiting for it.
void turn_away(const os::Descriptor& caller, const Problem& problem);

}  // namespace mndiag::serve
