// Gets the network's map for some hosts, and what its switches say.
#pragma once

#include "orchestrator/run/fleet.hpp"
#include "orchestrator/run/request.hpp"
#include "results/model/plan.hpp"

namespace mndiag::run {

// The request's map, or with --topology auto the fabric's or Slurm's, with only these hosts' adapters. Empty
// if none was asked for. Throws CannotProceed if it cannot be had, or has none of the hosts. `fleet` may be
// null.
Topology map_for(Fleet* fleet, const RunRequest& request, const std::vector<PlannedHost>& hosts,
                 std::vector<std::string>& notices);

// The map by which the fabric is tested: as the switches have it now, if they can be asked, and held against
// the one that was given. Without either, it is that of the racks. Throws likewise.
Topology survey_fabric(Fleet& fleet, const RunRequest& request, const Plan& plan,
                       std::vector<std::string>& notices);

// Asks the switches again, for a plan whose map is live.
void survey_fabric_again(Fleet& fleet, Plan& plan, std::vector<std::string>& notices);

}  // namespace mndiag::run
