#pragma once

#include "orchestrator/operations/triage/triage_archive.hpp"
#include "orchestrator/run/request.hpp"
#include "results/triage/rails.hpp"

namespace mndiag::triage {

// Reserves the request's hosts, which are `hosts`, and runs the rounds with ib_write_bw. What looks slow is
// measured again with nothing beside it. Adds to `done` as it goes. Throws CannotProceed if a host is no
// longer free; `on_progress` may throw too.
void run_rails(const run::RunRequest& request, const std::vector<const HostFacts*>& hosts,
               const std::vector<RailRound>& rounds, const run::OnProgress& on_progress,
               TriageArchive& archive, std::vector<RailTransfer>& done);

}  // namespace mndiag::triage
