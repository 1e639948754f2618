#pragma once

#include <map>

#include "orchestrator/run/fleet.hpp"
#include "orchestrator/run/interfaces.hpp"
#include "results/verdicts/dropouts.hpp"

namespace mndiag::run {

// For each of the fleet's hosts that is not up, whether that is its own fault. The head and some of the other
// hosts knock on it, and on each other. That takes about a second, or up to five where they do not answer.
std::map<std::size_t, verdicts::DropoutCause> hold_inquest(Fleet& fleet, const NetworkChoice& network);

}  // namespace mndiag::run
