// Whether a host is idle, where no scheduler can say.
#pragma once

#include "orchestrator/run/request.hpp"

namespace mndiag::repair {

struct HostUse {
  bool is_busy = false;   // A process or a run holds one of its devices.
  std::string hidden_by;  // Why one might without being seen.
};

// A lost GPU has no users, and neither has a host without a driver.
HostUse use_in(const Inventory& inventory, const std::vector<std::string>& ignored_processes);

// Of the request's first host, on both back ends whichever the request has. A host that cannot be reached is
// idle. Throws CannotProceed if it refuses the login or lacks mndiag, and on an interruption.
HostUse survey_use(run::RunRequest request);

}  // namespace mndiag::repair
