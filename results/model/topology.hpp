// The map of a network: switches, adapters and the cables between their ports.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "results/model/fields.hpp"
#include "results/model/hardware.hpp"

namespace mndiag {

// A switch, or one port of a host's adapter.
struct FabricNode {
  std::string name;                  // As "leaf4" or "node07 mlx5_3".
  std::string host;                  // Empty for a switch.
  std::string adapter;               // Empty if the map does not say which of the host's it is.
  std::string guid;                  // InfiniBand's, in hexadecimal without leading zeros.
  std::vector<std::string> aliases;  // What the host calls the adapter, as mlx5_3:1 and ib3.
  // Of a switch: by destination node, the cable that it takes, or -1. Empty where the routes are hidden.
  std::vector<int> routes;
  std::vector<std::string> disabled_ports;
  MNDIAG_FIELDS(name, host, adapter, guid, aliases, routes, disabled_ports)

  [[nodiscard]] bool is_switch() const { return host.empty(); }
};

// Error counters that are not zero.
struct PortCounters {
  CounterValues before;
  CounterValues after;
  bool is_unread = false;  // The port did not answer, at least once.
  MNDIAG_FIELDS(before, after, is_unread)
};

// What the switches say of a cable, and how it differs from the saved map.
struct CableReading {
  std::string state;  // Empty if it is Active.
  std::string saved_rate;
  double saved_gigabits = 0;
  std::string moved_from;  // The name of the cable in the saved map.
  bool went_down = false;  // Under the load.
  std::string rate_after;  // Empty unless it fell under the load.
  PortCounters from;
  PortCounters to;
  MNDIAG_FIELDS(state, saved_rate, saved_gigabits, moved_from, went_down, rate_after, from, to)
};

struct Cable {
  int from = 0;  // Nodes. An adapter is always this end.
  int to = 0;
  std::string from_port;  // Empty if the map has none, and at an adapter.
  std::string to_port;
  std::string rate;  // As the map writes it.
  double gigabits = 0;
  bool is_trunk = false;    // It stands for any number of cables, as in Slurm's map.
  bool is_missing = false;  // The saved map has it, and the fabric does not.
  std::optional<CableReading> reading;
  MNDIAG_FIELDS(from, to, from_port, to_port, rate, gigabits, is_trunk, is_missing, reading)

  [[nodiscard]] int other_end(int node) const { return node == from ? to : from; }
  CableReading& noted() { return reading ? *reading : reading.emplace(); }
};

MNDIAG_ENUM(MapSource, none, ibnetdiscover, slurm, cable_list, racks)

struct Topology {
  MapSource source = MapSource::none;
  std::vector<FabricNode> nodes;
  std::vector<Cable> cables;
  bool is_live = false;          // It was read from the switches just now.
  int counter_readings = 0;      // How often their error counters were: before the load, and after it.
  bool has_saved_rates = false;  // Each was held against a map that the user had saved.
  MNDIAG_FIELDS(source, nodes, cables, is_live, counter_readings, has_saved_rates)

  [[nodiscard]] bool empty() const { return nodes.empty(); }
  // "leaf4 port 11".
  [[nodiscard]] std::string end_name(int node, const std::string& port) const;
  // "node07 mlx5_3, cable to leaf4 port 11".
  [[nodiscard]] std::string name_of(const Cable& cable) const;
  // Throws MalformedData if a cable or a route leads to nothing, as in a damaged file.
  void require_whole() const;
  // The same without routes.
  [[nodiscard]] Topology outline() const;
};

// Asks a host for the map of the InfiniBand subnets that it is on.
struct FabricQuestion {
  struct Answer {
    Topology map;                   // Empty if it could not be read.
    std::vector<std::string> gaps;  // What could not be read, and why.
    MNDIAG_FIELDS(map, gaps)
  };
  // Other hosts' adapters are left out.
  std::vector<std::string> hosts;
  std::vector<std::string> guids;
  std::string routing;  // As the parameter fabric.routing.
  bool counters = false;
  MNDIAG_MESSAGE(fabric, hosts, guids, routing, counters)
};

}  // namespace mndiag
