// Brings together a saved map and what the switches say, before the load and after it.
#pragma once

#include <optional>

#include "results/model/topology.hpp"

namespace mndiag::topology {

// The live map under the saved one's names, with what differs noted at each cable, and the saved cables that
// are missing added. Empty if most of the saved switches are not in it: the two are then different networks.
// Both must have been through adapters_of_hosts().
std::optional<Topology> compare_with_saved(Topology live, const Topology& saved);

// By node, whether a later reading has most of the switches of its subnet. A host that is cut off sees few.
std::vector<bool> nodes_in_view(const Topology& map, const Topology& later);

// Notes at each cable that is in view how it is in a later reading of the same fabric.
void note_later_reading(Topology& map, const Topology& later);

}  // namespace mndiag::topology
