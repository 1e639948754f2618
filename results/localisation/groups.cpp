#include "results/localisation/groups.hpp"

#include <algorithm>
#include <map>
#include <set>

namespace mndiag::localisation {
namespace {

using Hosts = std::set<int>;

// Which pairs of hosts in one rack were measured, and whether most of their transfers failed in either
// direction.
std::map<Pair, bool> broken_host_pairs(const Layout& layout, const GradedTrials& evidence) {
  std::map<Pair, int> surplus_of_failures;
  for (const Observation& seen : evidence) {
    const Pair ranks{seen.from, seen.to};
    if (layout.together(Tier::host, ranks) || !layout.together(Tier::rack, ranks)) continue;
    surplus_of_failures[{layout.unit_of(Tier::host, seen.from), layout.unit_of(Tier::host, seen.to)}] +=
        seen.oddness < clearly_odd ? -1 : 1;
  }
  std::map<Pair, bool> broken;
  for (const auto& [hosts, surplus] : surplus_of_failures)
    broken[{std::min(hosts.from, hosts.to), std::max(hosts.from, hosts.to)}] |= surplus > 0;
  return broken;
}

// The sets of two or more hosts that working pairs join, the largest first.
std::vector<Hosts> islands_in(const std::map<Pair, bool>& broken) {
  std::map<int, std::vector<int>> neighbours;
  for (const auto& [hosts, is_broken] : broken) {
    if (is_broken) continue;
    neighbours[hosts.from].push_back(hosts.to);
    neighbours[hosts.to].push_back(hosts.from);
  }
  std::vector<Hosts> islands;
  while (!neighbours.empty()) {
    Hosts& island = islands.emplace_back();
    for (std::vector open{neighbours.begin()->first}; !open.empty();) {
      const auto host = neighbours.extract(open.back());
      open.pop_back();
      if (host.empty()) continue;
      island.insert(host.key());
      open.insert(open.end(), host.mapped().begin(), host.mapped().end());
    }
  }
  std::ranges::stable_sort(islands, std::greater(), [](const Hosts& island) { return island.size(); });
  return islands;
}

// Where few pairs were measured, two bad links also make an island. So each host must fail with two others.
bool is_cut_off(const Hosts& island, const Hosts& rest, const std::map<Pair, bool>& measured) {
  return std::ranges::all_of(island, [&](int host) {
    return std::ranges::count_if(rest, [&](int other) {
             return measured.contains({std::min(host, other), std::max(host, other)});
           }) >= 2;
  });
}

Part part_of_hosts(const Layout& layout, const Hosts& hosts) {
  Part part{Scope::rack};
  for (const int host : hosts)
    std::ranges::copy(layout.ranks_of(Tier::host, host), std::back_inserter(part.ranks));
  std::ranges::sort(part.ranks);
  return part;
}

}  // namespace

std::vector<Explanation> explain_by_groups(const Layout& layout, const GradedTrials& evidence) {
  const auto broken = broken_host_pairs(layout, evidence);
  const std::vector<Hosts> islands = islands_in(broken);
  std::vector<Explanation> found;
  for (std::size_t i = 1; i < islands.size(); ++i) {
    Hosts larger;
    for (std::size_t other = 0; other < i; ++other)
      larger.insert(islands[other].begin(), islands[other].end());
    if (!is_cut_off(islands[i], larger, broken)) continue;

    Explanation& group = found.emplace_back(Explanation{{part_of_hosts(layout, islands[i])}});
    if (islands[i].size() == larger.size()) add_candidate(group.candidates, part_of_hosts(layout, larger));
    for (std::uint32_t position = 0; position < evidence.size(); ++position) {
      const Observation& seen = evidence[position];
      const int from = layout.unit_of(Tier::host, seen.from);
      const int to = layout.unit_of(Tier::host, seen.to);
      const bool crosses_over = (islands[i].contains(from) && larger.contains(to)) ||
                                (islands[i].contains(to) && larger.contains(from));
      if (crosses_over && seen.oddness >= clearly_odd) group.explained.push_back(position);
    }
  }
  return found;
}

}  // namespace mndiag::localisation
