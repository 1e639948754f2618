// How a map lies to the hosts that are to be tested.
#pragma once

#include <string>
#include <vector>

#include "results/model/plan.hpp"

namespace mndiag::topology {

// Keeps the adapters of these hosts, which are found by their GUIDs or their names, and gives each its host
// as the user spelled it. Notices say what does not match. A host may lack its inventory.
Topology adapters_of_hosts(Topology map, const std::vector<PlannedHost>& hosts,
                           std::vector<std::string>& notices);

// A live map has no trace of a port that is down. This adds, without a cable, each one that half of the other
// hosts have in the map.
void add_dead_adapters(Topology& map, const std::vector<PlannedHost>& hosts);

// Keeps the switches and cables that lie between its adapters, and the missing cables at those.
Topology between_adapters(const Topology& map);

// Keeps those nodes, and the cables and routes among them.
Topology with_only(const Topology& map, const std::vector<bool>& nodes);

// By host, in lower case: the leaf of its first adapter. Hosts that share it share their other rails' too.
Dictionary leaves_by_host(const Topology& map);

// The hosts in sets that no cable of the map joins, each folded. Empty if there is just one.
std::vector<std::string> islands_of(const Topology& map);

// The rail of each node: for an adapter, its place among those of its host, in the order of their names.
std::vector<int> rails_of(const Topology& map);

// By rank, its adapters as nodes of the plan's map: those that it was seen to use, if `used` names any, and
// otherwise those nearest to it. None if its traffic does not cross the map.
std::vector<std::vector<int>> adapters_by_rank(const Plan& plan,
                                               const std::vector<std::vector<std::string>>& used);

}  // namespace mndiag::topology
