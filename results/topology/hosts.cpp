#include "results/topology/hosts.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <set>
#include <utility>

#include "results/model/racks.hpp"
#include "results/model/ranges.hpp"
#include "results/model/text.hpp"
#include "results/topology/graph.hpp"

namespace mndiag::topology {
namespace {

// mlx5_0 for mlx5_0:1.
std::string without_first_port(const std::string& port) {
  return port.ends_with(":1") ? port.substr(0, port.size() - 2) : port;
}

std::vector<std::string> aliases_of(const PortNames& names) {
  return names.interface.empty() ? std::vector{names.port} : std::vector{names.port, names.interface};
}

std::vector<std::string> aliases_on(const Inventory& host, const FabricNode& node) {
  std::string name = lower_case(node.adapter);
  std::ranges::replace(name, '/', ':');
  for (const auto& names : host.port_names) {
    if (without_first_port(name) == without_first_port(lower_case(names.port)) ||
        name == lower_case(names.interface))
      return aliases_of(names);
  }
  for (const auto& address : host.addresses) {
    if (name == lower_case(address.interface)) return {address.interface};
  }
  return {};
}

std::set<std::string> ports_of_gpus(const PlannedHost& host) {
  std::set<std::string> ports;
  for (const auto& device : host.inventory.devices)
    ports.insert(device.adapters.begin(), device.adapters.end());
  return ports;
}

// A map such as Slurm's has one cable for a host, which stands for one from each adapter.
void name_adapters(Topology& map, const std::map<std::string, const PlannedHost*>& hosts) {
  std::map<std::string, int> counts;
  for (const auto& node : map.nodes) ++counts[node.host];
  for (std::size_t number = 0, cables = map.cables.size(); number < cables; ++number) {
    Cable cable = map.cables[number];
    const FabricNode unnamed = map.nodes[cable.from];
    if (unnamed.is_switch() || !unnamed.adapter.empty() || counts[unnamed.host] > 1) continue;
    for (bool is_first = true; const auto& port : ports_of_gpus(*hosts.at(unnamed.host))) {
      FabricNode node{fmt::format("{} {}", unnamed.name, without_first_port(port)), unnamed.host,
                      without_first_port(port)};
      node.aliases = aliases_on(hosts.at(unnamed.host)->inventory, node);
      if (std::exchange(is_first, false)) {
        map.nodes[cable.from] = std::move(node);
        continue;
      }
      cable.from = static_cast<int>(map.nodes.size());
      map.nodes.push_back(std::move(node));
      map.cables.push_back(cable);
    }
  }
}

std::string first_names(const std::vector<std::string>& names) {
  constexpr std::ptrdiff_t most = 6;
  return join({names.begin(), names.begin() + std::min(most, std::ssize(names))}, ", ") +
         (std::ssize(names) > most ? fmt::format(" and {} more", std::ssize(names) - most) : "");
}

void note_mismatches(const Topology& map, const std::vector<PlannedHost>& hosts, const std::string& example,
                     std::vector<std::string>& notices) {
  std::map<std::string, std::vector<const FabricNode*>> adapters;
  for (const auto& node : map.nodes) adapters[node.host].push_back(&node);
  std::vector<std::string> absent;
  std::vector<std::string> unknown;
  std::vector<std::string> unmapped;
  for (const auto& host : hosts) {
    std::set<std::string> ports = ports_of_gpus(host);
    for (const FabricNode* node : adapters[host.name]) {
      for (const auto& alias : node->aliases) ports.erase(alias);
      if (!node->adapter.empty() && node->aliases.empty() && !host.inventory.machine.empty())
        unknown.push_back(node->name);
    }
    if (adapters[host.name].empty()) {
      absent.push_back(host.name);
      continue;
    }
    for (const auto& port : ports)
      unmapped.push_back(fmt::format("{} {}", host.name, without_first_port(port)));
  }
  if (!absent.empty()) {
    notices.push_back(fmt::format("The map does not have {}. It has {}.", fold_host_names(absent),
                                  example.empty() ? "no other hosts" : "hosts such as " + quote(example)));
  }
  if (!unknown.empty())
    notices.push_back(fmt::format("The map has adapters that their hosts do not: {}.", first_names(unknown)));
  if (!unmapped.empty())
    notices.push_back(
        fmt::format("The map does not have these adapters of GPUs: {}.", first_names(unmapped)));
}

std::map<std::string, std::vector<int>> adapters_by_host(const Topology& map) {
  std::map<std::string, std::vector<int>> adapters;
  for (int node = 0; node < std::ssize(map.nodes); ++node) {
    if (!map.nodes[node].is_switch()) adapters[map.nodes[node].host].push_back(node);
  }
  for (auto& [host, nodes] : adapters) {
    std::ranges::stable_sort(nodes, [&](int one, int other) {
      return strverscmp(map.nodes[one].adapter.c_str(), map.nodes[other].adapter.c_str()) < 0;
    });
  }
  return adapters;
}

}  // namespace

Topology with_only(const Topology& map, const std::vector<bool>& nodes) {
  Topology kept{.source = map.source,
                .is_live = map.is_live,
                .counter_readings = map.counter_readings,
                .has_saved_rates = map.has_saved_rates};
  std::vector<int> node_numbers(map.nodes.size(), -1);
  std::vector<int> cable_numbers(map.cables.size(), -1);
  for (std::size_t node = 0; node < map.nodes.size(); ++node) {
    if (!nodes[node]) continue;
    node_numbers[node] = static_cast<int>(kept.nodes.size());
    kept.nodes.push_back(map.nodes[node]);
  }
  for (std::size_t number = 0; number < map.cables.size(); ++number) {
    Cable cable = map.cables[number];
    if ((cable.from = node_numbers[cable.from]) < 0 || (cable.to = node_numbers[cable.to]) < 0) continue;
    cable_numbers[number] = static_cast<int>(kept.cables.size());
    kept.cables.push_back(std::move(cable));
  }
  for (auto& node : kept.nodes) {
    std::vector<int> routes;
    for (std::size_t to = 0; to < node.routes.size() && to < nodes.size(); ++to) {
      if (nodes[to]) routes.push_back(node.routes[to] < 0 ? -1 : cable_numbers[node.routes[to]]);
    }
    node.routes = std::move(routes);
  }
  return kept;
}

Topology adapters_of_hosts(Topology map, const std::vector<PlannedHost>& hosts,
                           std::vector<std::string>& notices) {
  Dictionary spellings;
  std::map<std::string, const PlannedHost*> by_name;
  std::map<std::string, std::pair<const PlannedHost*, const PortNames*>> by_guid;
  for (const auto& host : hosts) {
    by_name[host.name] = &host;
    spellings[lower_case(host.name)] = host.name;
    if (!host.inventory.hostname.empty())
      spellings.try_emplace(lower_case(host.inventory.hostname), host.name);
    for (const auto& names : host.inventory.port_names) {
      if (!names.guid.empty()) by_guid[names.guid] = {&host, &names};
    }
  }
  std::vector<bool> kept;
  std::string example;
  for (auto& node : map.nodes) {
    const std::string host = node.is_switch() ? "" : rack_of(spellings, node.host);
    const auto known = node.is_switch() ? by_guid.end() : by_guid.find(node.guid);
    kept.push_back(node.is_switch() || !host.empty() || known != by_guid.end());
    if (known != by_guid.end()) {
      const auto [owner, names] = known->second;
      node.adapter = without_first_port(names->port);
      if (host != owner->name) node.name = fmt::format("{} {}", owner->name, node.adapter);
      node.host = owner->name;
      node.aliases = aliases_of(*names);
    } else if (!host.empty()) {
      node.host = host;
      node.aliases =
          node.adapter.empty() ? std::vector<std::string>() : aliases_on(by_name.at(host)->inventory, node);
    } else if (example.empty()) {
      example = node.host;
    }
  }
  map = with_only(map, kept);
  name_adapters(map, by_name);
  note_mismatches(map, hosts, example, notices);
  return map;
}

void add_dead_adapters(Topology& map, const std::vector<PlannedHost>& hosts) {
  std::map<std::string, std::set<std::string>> hosts_by_port;
  for (const auto& node : map.nodes) {
    if (!node.aliases.empty()) hosts_by_port[node.aliases.front()].insert(node.host);
  }
  for (const auto& host : hosts) {
    for (const auto& names : host.inventory.port_names) {
      const auto& having = hosts_by_port[names.port];
      if (having.empty() || 2 * having.size() + 1 < hosts.size() || having.contains(host.name) ||
          std::ranges::count(host.inventory.active_ports, names.port) > 0)
        continue;
      const std::string adapter = without_first_port(names.port);
      map.nodes.push_back(
          {fmt::format("{} {}", host.name, adapter), host.name, adapter, names.guid, aliases_of(names)});
    }
  }
}

Topology between_adapters(const Topology& map) {
  const Graph graph(map);
  std::vector<int> leaves;
  std::vector<bool> kept(map.nodes.size());
  for (int node = 0; node < std::ssize(map.nodes); ++node) {
    kept[node] = !map.nodes[node].is_switch();
    if (graph.level(node) == 1) leaves.push_back(node);
  }
  for (const int leaf : leaves) {
    const auto& distances = graph.distances_to(leaf);
    std::vector<bool> seen(map.nodes.size());
    for (std::vector<int> open = leaves; !open.empty();) {
      const int node = open.back();
      open.pop_back();
      kept[node] = true;
      for (const Graph::Link link : graph.links(node)) {
        if (distances[link.node] != distances[node] - 1 || seen[link.node]) continue;
        seen[link.node] = true;
        open.push_back(link.node);
      }
    }
  }
  for (const Cable& cable : map.cables) {
    if (cable.is_missing) kept[cable.from] = kept[cable.to] = true;
  }
  return with_only(map, kept);
}

Dictionary leaves_by_host(const Topology& map) {
  const Graph graph(map);
  Dictionary leaves;
  for (const auto& [host, adapters] : adapters_by_host(map)) {
    for (const int adapter : adapters) {
      if (graph.leaf_of(adapter) >= 0)
        leaves.try_emplace(lower_case(host), map.nodes[graph.leaf_of(adapter)].name);
    }
  }
  return leaves;
}

std::vector<std::string> islands_of(const Topology& map) {
  const Graph graph(map);
  std::map<int, std::set<std::string>> by_subnet;
  std::set<std::string> hosts;
  for (int node = 0; node < std::ssize(map.nodes); ++node) {
    if (graph.leaf_of(node) < 0) continue;
    by_subnet[graph.group(graph.depth(), graph.leaf_of(node))].insert(map.nodes[node].host);
    hosts.insert(map.nodes[node].host);
  }
  std::set<std::string> islands;
  for (const auto& [subnet, members] : by_subnet) {
    if (members.size() == hosts.size()) return {};
    islands.insert(fold_host_names({members.begin(), members.end()}));
  }
  return {islands.begin(), islands.end()};
}

std::vector<int> rails_of(const Topology& map) {
  std::vector<int> rails(map.nodes.size(), -1);
  for (const auto& [host, adapters] : adapters_by_host(map)) {
    for (int rail = 0; const int adapter : adapters) rails[adapter] = rail++;
  }
  return rails;
}

std::vector<std::vector<int>> adapters_by_rank(const Plan& plan,
                                               const std::vector<std::vector<std::string>>& used) {
  const Topology& map = plan.topology;
  const Graph graph(map);
  auto by_host = adapters_by_host(map);
  std::vector<std::vector<int>> by_rank;
  for (const auto& host : plan.hosts) {
    std::vector<int>& own = by_host[host.name];
    std::erase_if(own, [&](int adapter) { return graph.leaf_of(adapter) < 0; });
    // With one network on the host and one cable in the map, their names do not matter.
    const bool has_no_choice =
        own.size() == 1 && (map.nodes[own[0]].adapter.empty() ||
                            (host.inventory.port_names.empty() && host.inventory.addresses.size() == 1));
    // Nothing says which adapters a CPU will use. A management port is the least likely.
    const auto merit = [&](int adapter) {
      return std::pair(!map.nodes[adapter].aliases.empty(), map.cables[graph.cable_of(adapter)].gigabits);
    };
    const int likeliest = own.empty() ? -1 : std::ranges::max(own, {}, merit);
    for (const auto& device : host.inventory.devices) {
      const std::size_t rank = by_rank.size();
      const std::vector<std::string>& names =
          rank < used.size() && !used[rank].empty() ? used[rank] : device.adapters;
      std::erase_if(by_rank.emplace_back(own), [&](int adapter) {
        const auto& aliases = map.nodes[adapter].aliases;
        if (names.empty()) return merit(adapter) < merit(likeliest);
        return !has_no_choice && std::ranges::find_first_of(aliases, names) == aliases.end();
      });
    }
  }
  return by_rank;
}

}  // namespace mndiag::topology
