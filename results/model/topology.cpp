#include "results/model/topology.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "results/model/json.hpp"

namespace mndiag {

std::string Topology::end_name(int node, const std::string& port) const {
  return port.empty() ? nodes.at(node).name : fmt::format("{} port {}", nodes.at(node).name, port);
}

std::string Topology::name_of(const Cable& cable) const {
  return fmt::format("{}, {} to {}", end_name(cable.from, cable.from_port),
                     cable.is_trunk ? "cables" : "cable", end_name(cable.to, cable.to_port));
}

void Topology::require_whole() const {
  const auto is_node = [&](int node) { return node >= 0 && node < std::ssize(nodes); };
  bool is_whole = std::ranges::all_of(
      cables, [&](const Cable& cable) { return is_node(cable.from) && is_node(cable.to); });
  for (int node = 0; node < std::ssize(nodes); ++node) {
    is_whole &= std::ranges::all_of(nodes[node].routes, [&](int cable) {
      return cable < 0 ||
             (cable < std::ssize(cables) && (cables[cable].from == node || cables[cable].to == node));
    });
  }
  if (!is_whole) throw MalformedData("a cable or a route of the network's map leads nowhere");
}

Topology Topology::outline() const {
  Topology copy = *this;
  for (auto& node : copy.nodes) node.routes = {};
  return copy;
}

}  // namespace mndiag
