#pragma once

#include "orchestrator/operations/attribute/attribute.hpp"
#include "results/model/json.hpp"
#include "results/rendering/columns.hpp"

namespace mndiag::attribution {

// An array with every process.
Json snapshot_json(const std::vector<HostProcesses>& snapshot);

// A row for each state that processes are in, the rarest first. Empty without any.
std::string snapshot_text(const std::vector<HostProcesses>& snapshot, const rendering::Style& style);

}  // namespace mndiag::attribution
