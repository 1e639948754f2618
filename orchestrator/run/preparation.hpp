// The steps between connecting and launching.
#pragma once

#include "orchestrator/run/fleet.hpp"
#include "orchestrator/run/request.hpp"

namespace mndiag::run {

struct Inventories {
  std::vector<checks::SurveyedHost> hosts;
  std::vector<Problem> problems;  // Of the hosts that gave none.
};
Inventories take_inventories(Fleet& fleet, const RunRequest& request);

// Takes the inventory of every host that is up. The problems include those of the hosts that are not.
checks::Fitness survey_hosts(Fleet& fleet, const RunRequest& request);

// The plan's hosts are the fleet's. Throws CannotProceed, naming every device that is taken.
void reserve_devices(Fleet& fleet, const RunRequest& request, const Plan& plan, const std::string& run_id);

// The drills with their devices chosen. Throws a usage failure for one whose device is not in the plan.
std::vector<Drill> place_drills(std::vector<Drill> drills, const Plan& plan);

// What the ranks get on top of their host's environment.
Dictionary rank_environment(const RunRequest& request);

}  // namespace mndiag::run
