// Gathers a hung job's Flight Recorder dumps and RAS report, through the agents.
#pragma once

#include "orchestrator/run/fleet.hpp"
#include "results/attribution/host_snapshots.hpp"

namespace mndiag::attribution {

// Each dump is sent once, by one of the hosts that see it. A host that does not answer leaves its own out.
HangEvidence collect_hang_evidence(run::Fleet& fleet, const HangQuestion& question);

}  // namespace mndiag::attribution
