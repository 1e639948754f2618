#include "results/topology/map_builder.hpp"

#include <fmt/format.h>

#include "results/model/failure.hpp"
#include "results/model/text.hpp"
#include "results/topology/map_files.hpp"

namespace mndiag::topology {

int MapBuilder::add_node(FabricNode node) {
  constexpr std::size_t longest_name = 200;
  if (node.name.size() > longest_name)
    throw_usage(
        fmt::format("the name {} is past the limit of {} characters", quote(node.name), longest_name));
  if (map.nodes.size() == most_cables)
    throw_usage(fmt::format("the map is past the limit of {} switches and adapters", most_cables));
  for (auto* text : {&node.name, &node.host, &node.adapter}) *text = printable(*text);
  map.nodes.push_back(std::move(node));
  return static_cast<int>(map.nodes.size()) - 1;
}

int MapBuilder::switch_named(std::string_view name) {
  const auto [entry, is_new] = nodes_.try_emplace(lower_case(name));
  if (is_new) entry->second = add_node({.name = std::string(name)});
  return entry->second;
}

int MapBuilder::adapter_of(std::string_view host, std::string_view adapter) {
  if (adapter.empty()) return add_node({std::string(host), std::string(host)});
  const auto [entry, is_new] = nodes_.try_emplace(lower_case(fmt::format("{}\n{}", host, adapter)));
  if (is_new)
    entry->second = add_node({fmt::format("{} {}", host, adapter), std::string(host), std::string(adapter)});
  return entry->second;
}

int MapBuilder::cable_at(int node, const std::string& port) const {
  const auto found = cables_.find({node, map.nodes[node].is_switch() ? lower_case(port) : ""});
  return found == cables_.end() ? -1 : found->second;
}

int MapBuilder::add_cable(Cable cable) {
  if (map.nodes[cable.from].is_switch() && !map.nodes[cable.to].is_switch()) {
    std::swap(cable.from, cable.to);
    std::swap(cable.from_port, cable.to_port);
  }
  const auto ends = {std::pair(cable.from, &cable.from_port), std::pair(cable.to, &cable.to_port)};
  for (const auto& [node, port] : ends)
    *port = map.nodes[node].is_switch() ? printable(port->substr(0, 64)) : "";
  for (const auto& [node, port] : ends) {
    const int known = cable_at(node, *port);
    if (known < 0) continue;
    if (cable_at(cable.from, cable.from_port) == cable_at(cable.to, cable.to_port) ||
        (map.cables[known].other_end(node) == cable.other_end(node) && cable.to_port.empty()))
      return known;
    throw_usage(fmt::format("{} has a cable already: {}", quote(map.end_name(node, *port)),
                            map.name_of(map.cables[known])));
  }
  if (map.cables.size() == most_cables)
    throw_usage(fmt::format("the map is past the limit of {} cables", most_cables));
  const int number = static_cast<int>(map.cables.size());
  for (const auto& [node, port] : ends) {
    if (!port->empty() || !map.nodes[node].is_switch()) cables_[{node, lower_case(*port)}] = number;
  }
  map.cables.push_back(std::move(cable));
  return number;
}

void MapBuilder::add_route(int at, int destination, int cable) {
  constexpr std::size_t most_entries = 50'000'000;
  std::vector<int>& routes = map.nodes[at].routes;
  if (destination >= std::ssize(routes)) {
    if ((route_entries_ += map.nodes.size() - routes.size()) > most_entries)
      throw_usage(fmt::format("the routes are past the limit of {} entries", most_entries));
    routes.resize(map.nodes.size(), -1);
  }
  routes[destination] = cable;
}

void for_each_line(std::string_view text, const std::function<void(std::string_view)>& read) {
  constexpr std::size_t longest_line = std::size_t{1} << 20U;
  std::size_t number = 0;
  try {
    for (std::size_t start = 0, end = 0; start < text.size(); start = end + 1) {
      end = std::min(text.find('\n', start), text.size());
      ++number;
      if (end - start > longest_line) throw_usage("it is past the limit of 1 MiB");
      read(trim(text.substr(start, end - start)));
    }
  } catch (const CannotProceed& error) {
    throw_usage(fmt::format("line {}: {}", number, error.what()));
  }
}

}  // namespace mndiag::topology
