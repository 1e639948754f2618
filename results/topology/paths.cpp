#include "results/topology/paths.hpp"

#include <algorithm>

namespace mndiag::topology {
namespace {

void sort_and_deduplicate(std::vector<int>& numbers) {
  std::ranges::sort(numbers);
  numbers.erase(std::unique(numbers.begin(), numbers.end()), numbers.end());
}

}  // namespace

Paths::Paths(const Graph& graph)
    : graph_(graph), knows_speeds_(std::ranges::all_of(graph.map().cables, [](const Cable& cable) {
        return cable.gigabits > 0 || cable.is_missing;
      })) {
  const Topology& map = graph.map();
  double unit = 0;
  for (const Cable& cable : map.cables)
    unit = std::max(unit, map.nodes[cable.from].is_switch() ? 0 : cable.gigabits);
  for (int number = 0; number < std::ssize(map.cables); ++number) {
    const Cable& cable = map.cables[number];
    Segment& segment = segments_.emplace_back(Segment{{number}, 1, cable.is_trunk});
    if (knows_speeds_ && unit > 0) segment.capacity = cable.gigabits / unit;
    if (cable.is_trunk)
      segment.capacity =
          std::max(1.0, static_cast<double>(graph.adapters_behind(graph.lower_end(number)).size()));
  }
  for (int node = 0; node < std::ssize(map.nodes); ++node) places_.push_back({node});
}

int Paths::place_of(std::vector<int> switches) {
  if (switches.size() == 1) return switches.front();
  const auto [entry, is_new] = place_numbers_.try_emplace(switches, static_cast<int>(places_.size()));
  if (is_new) places_.push_back(std::move(switches));
  return entry->second;
}

Paths::Step Paths::step_from(int place, int adapter, bool follows_routes) {
  const Topology& map = graph_.map();
  const int leaf = graph_.leaf_of(adapter);
  const auto& distances = graph_.distances_to(leaf);
  if (follows_routes && place < std::ssize(map.nodes) && adapter < std::ssize(map.nodes[place].routes)) {
    const int cable = map.nodes[place].routes[adapter];
    const int next = cable < 0 || map.cables[cable].is_missing ? -1 : map.cables[cable].other_end(place);
    if (next >= 0 && distances[next] != Graph::unreachable)
      return {{cable, graph_.lower_end(cable) == place}, next};
  }
  const std::uint64_t key =
      static_cast<std::uint64_t>(place) * map.nodes.size() + static_cast<std::uint64_t>(leaf);
  if (const auto known = steps_.find(key); known != steps_.end()) return known->second;

  Step step;
  Segment segment{.capacity = 0, .is_hidden = true};
  std::vector<int> next;
  for (const int node : places_[place]) {
    for (const Graph::Link link : graph_.links(node)) {
      if (distances[link.node] != distances[node] - 1) continue;
      step.hop = {link.cable, graph_.lower_end(link.cable) == node};
      segment.cables.push_back(link.cable);
      segment.capacity += segments_[link.cable].capacity;
      next.push_back(link.node);
    }
  }
  sort_and_deduplicate(next);
  step.switches = place_of(std::move(next));
  if (segment.cables.size() > 1) {
    sort_and_deduplicate(segment.cables);
    const auto [entry, is_new] =
        segment_numbers_.try_emplace(segment.cables, static_cast<int>(segments_.size()));
    if (is_new) segments_.push_back(std::move(segment));
    step.hop.segment = entry->second;
  }
  return steps_[key] = step;
}

void Paths::trace(int from, int to, std::vector<Hop>& hops) {
  constexpr int longest_route = 16;  // Tables that lead further have a loop.
  const int last = graph_.leaf_of(to);
  int place = graph_.leaf_of(from);
  if (place < 0 || last < 0 || graph_.distances_to(last)[place] == Graph::unreachable) return;
  hops.push_back({graph_.cable_of(from), true});
  for (int taken = 0; place != last; ++taken) {
    const Step step = step_from(place, to, taken < longest_route);
    hops.push_back(step.hop);
    place = step.switches;
  }
  hops.push_back({graph_.cable_of(to), false});
}

}  // namespace mndiag::topology
