#pragma once

#include "orchestrator/run/journal.hpp"

namespace mndiag::run {

// Records each host that has been lost since the last call, and any doubt that it is at fault. Throws a
// connection failure if the head has lost every host, or is in trouble itself, or if Kubernetes has lost no
// more than an agent.
void examine_lost_hosts(const RunContext& run, Journal& journal);

}  // namespace mndiag::run
