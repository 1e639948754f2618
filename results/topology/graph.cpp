#include "results/topology/graph.hpp"

#include <algorithm>
#include <numeric>
#include <set>

namespace mndiag::topology {

Graph::Graph(const Topology& map)
    : map_(map),
      links_(map.nodes.size()),
      attachments_(map.nodes.size(), {-1, -1}),
      adapters_(map.nodes.size()),
      distances_(map.nodes.size()) {
  std::vector<int> leaves;
  for (int number = 0; number < std::ssize(map.cables); ++number) {
    const Cable& cable = map.cables[number];
    if (cable.is_missing || cable.from == cable.to || !map.nodes[cable.to].is_switch()) continue;
    if (map.nodes[cable.from].is_switch()) {
      links_[cable.from].push_back({number, cable.to});
      links_[cable.to].push_back({number, cable.from});
      continue;
    }
    attachments_[cable.from] = {number, cable.to};
    if (adapters_[cable.to].empty()) leaves.push_back(cable.to);
    adapters_[cable.to].push_back(cable.from);
  }
  levels_ = distances_from(std::move(leaves));
  for (auto& level : levels_) ++level;
  find_groups();
}

std::vector<std::int16_t> Graph::distances_from(std::vector<int> nodes) const {
  constexpr std::int16_t farthest = 64;
  std::vector<std::int16_t> distances(map_.nodes.size(), unreachable);
  for (const int node : nodes) distances[node] = 0;
  for (std::size_t next = 0; next < nodes.size() && distances[nodes[next]] < farthest; ++next) {
    for (const Link link : links_[nodes[next]]) {
      if (distances[link.node] != unreachable) continue;
      distances[link.node] = static_cast<std::int16_t>(distances[nodes[next]] + 1);
      nodes.push_back(link.node);
    }
  }
  return distances;
}

// A cable between two leaves, as in a ring or a dragonfly, counts as one of level 2.
void Graph::find_groups() {
  std::vector<int> leaders(map_.nodes.size());
  std::iota(leaders.begin(), leaders.end(), 0);
  const auto leader = [&](int node) {
    while (leaders[node] != node) node = leaders[node] = leaders[leaders[node]];
    return node;
  };
  int top = 1;
  for (std::size_t node = 0; node < links_.size(); ++node) {
    if (!links_[node].empty() && levels_[node] > 0) top = std::max({top, 2, int{levels_[node]}});
  }
  groups_.push_back(leaders);
  for (int level = 2; level <= top; ++level) {
    for (int node = 0; node < std::ssize(links_); ++node) {
      for (const Link link : links_[node]) {
        if (std::max(levels_[node], levels_[link.node]) <= level) leaders[leader(node)] = leader(link.node);
      }
    }
    auto& groups = groups_.emplace_back(leaders.size());
    for (int node = 0; node < std::ssize(groups); ++node) groups[node] = leader(node);
  }
}

std::vector<Graph::Link> Graph::uplinks(int node) const {
  std::vector<Link> up = links_[node];
  std::erase_if(up, [&](Link link) { return levels_[link.node] < levels_[node]; });
  return up;
}

std::vector<int> Graph::adapters_behind(int node) const {
  if (!map_.nodes[node].is_switch()) return {node};
  std::vector<int> adapters;
  std::set<int> seen{node};
  for (std::vector open{node}; !open.empty();) {
    const int next = open.back();
    open.pop_back();
    adapters.insert(adapters.end(), adapters_[next].begin(), adapters_[next].end());
    for (const Link link : links_[next]) {
      if (levels_[link.node] < levels_[next] && seen.insert(link.node).second) open.push_back(link.node);
    }
  }
  return adapters;
}

int Graph::lower_end(int cable) const {
  const Cable& ends = map_.cables[cable];
  // A switch that is gone has no level.
  const bool is_reversed = map_.nodes[ends.from].is_switch() && levels_[ends.to] > 0 &&
                           (levels_[ends.from] == 0 || levels_[ends.to] < levels_[ends.from]);
  return is_reversed ? ends.to : ends.from;
}

int Graph::meeting_level(int one, int other) const {
  for (int level = 1; level <= depth(); ++level) {
    if (group(level, one) == group(level, other)) return level;
  }
  return 0;
}

const std::vector<std::int16_t>& Graph::distances_to(int leaf) const {
  if (distances_[leaf].empty()) distances_[leaf] = distances_from({leaf});
  return distances_[leaf];
}

}  // namespace mndiag::topology
