// The output of infiniband-diags.
#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <set>

#include "results/model/failure.hpp"
#include "results/model/regex.hpp"
#include "results/model/text.hpp"
#include "results/topology/map_builder.hpp"
#include "results/topology/map_files.hpp"

namespace mndiag::topology {
namespace {

// The counters that speak of the cable itself, under their names in sysfs. The others rise with congestion,
// or with a fault elsewhere on the path.
const Dictionary& cable_counters() {
  static const Dictionary names{{"SymbolErrorCounter", "symbol_error"},
                                {"LinkErrorRecoveryCounter", "link_error_recovery"},
                                {"LinkDownedCounter", "link_downed"},
                                {"PortRcvErrors", "port_rcv_errors"},
                                {"LocalLinkIntegrityErrors", "local_link_integrity_errors"},
                                {"ExcessiveBufferOverrunErrors", "excessive_buffer_overrun_errors"}};
  return names;
}

class InfinibandReader {
 public:
  void read(std::string_view line) {
    if (line.starts_with("# Topology file")) by_lid_.clear();  // Each subnet numbers its ports anew.
    if (line.starts_with("Switch") || line.starts_with("Ca") || line.starts_with("Rt")) read_node(line);
    if (line.starts_with('[')) read_port(line);
    if (line.starts_with("Unicast lids")) begin_routes(line);
    if (line.starts_with("0x")) contains(line, "==(") ? read_state(line) : read_route(line);
    if (line.starts_with("GUID 0x")) read_counters(line);
    if (line.starts_with("ibwarn")) read_warning(line);
  }

  Topology finish() {
    std::map<std::string, int> uses;
    for (const auto& node : builder_.map.nodes) ++uses[node.name];
    // Switches that nobody has named all have their maker's description.
    for (auto& node : builder_.map.nodes) {
      if (node.name.empty() || uses[node.name] > 1)
        node.name = std::string(trim(fmt::format("{} 0x{}", node.name, node.guid)));
    }
    for (const auto& node : builder_.map.nodes) {
      if (node.is_switch() && !described_.contains(node.guid))
        throw_usage(
            fmt::format("it is cut short: cables lead to {}, whose own lines it lacks", quote(node.name)));
    }
    if (!has_adapters_) throw_usage("it is cut short: it ends before the lines of the adapters");
    for (Cable& cable : builder_.map.cables) {
      if (unread_.contains(cable.from)) cable.noted().from.is_unread = true;
      if (unread_.contains(cable.to)) cable.noted().to.is_unread = true;
    }
    return std::move(builder_.map);
  }

 private:
  // An adapter's description is its host's name and its own, as rdma-ndd sets it.
  int node_for(bool is_switch, const std::string& guid, const std::string& description,
               const std::string& port) {
    const auto [entry, is_new] = by_guid_.try_emplace(plain_guid(guid));
    if (!is_new) return entry->second;
    FabricNode node{.name = std::string(trim(description)), .guid = entry->first};
    if (!is_switch) {
      const auto parts = words(description);
      const std::string suffix = port == "1" ? "" : ":" + port;
      node.name += suffix;
      node.host = parts.empty() ? "0x" + node.guid : parts.front();
      node.adapter = std::string(parts.size() > 1 ? parts.back() : "0x" + node.guid) + suffix;
    }
    return entry->second = builder_.add_node(std::move(node));
  }

  void read_node(std::string_view line) {
    static const RE2 header(R"re(^(Switch|Ca|Rt)\s+\d+\s+"[A-Z?]-([0-9a-f]+)"\s*(?:#\s*"(.*)")?)re",
                            RE2::Latin1);
    std::string type;
    std::string guid;
    std::string description;
    if (!RE2::PartialMatch(for_re2(line), header, &type, &guid, &description)) return;
    switch_ = type == "Switch" ? node_for(true, guid, description, "") : -1;
    if (switch_ >= 0) described_.insert(plain_guid(guid));
    has_adapters_ |= type == "Ca";
  }

  // An adapter's own lines repeat what its switch's say. With --grouping, a port is followed by "[ext N]".
  void read_port(std::string_view line) {
    static const RE2 link(
        R"re(^\[(\d+)\](?:\[ext \d+\])?\s*"([A-Z?])-([0-9a-f]+)"\[(\d+)\](?:\[ext \d+\])?)re"
        R"re(\s*(?:\(([0-9a-f]+)\))?\s*#\s*"(.*)" lid (\d+) ?(\S*))re",
        RE2::Latin1);
    if (switch_ < 0) return;
    Cable cable{.from = switch_};
    std::string type;
    std::string guid;
    std::string port_guid;
    std::string description;
    int lid = 0;
    if (!RE2::PartialMatch(for_re2(line), link, &cable.from_port, &type, &guid, &cable.to_port, &port_guid,
                           &description, &lid, &cable.rate))
      throw_usage(fmt::format("{} is not a port as ibnetdiscover prints it", quote(line)));
    if (type != "S" && type != "H") return;  // A router.
    cable.to = node_for(type == "S", port_guid.empty() ? guid : port_guid, description, cable.to_port);
    cable.rate = printable(cable.rate.substr(0, 16));
    cable.gigabits = gigabits_of(cable.rate);
    by_lid_[lid] = cable.to;
    builder_.add_cable(std::move(cable));
  }

  [[nodiscard]] int known_node(const std::string& guid) const {
    const auto found = by_guid_.find(plain_guid(guid));
    return found == by_guid_.end() ? -1 : found->second;
  }

  void begin_routes(std::string_view line) {
    static const RE2 heading(R"( guid 0x([0-9a-f]+))", RE2::Latin1);
    std::string guid;
    router_ = RE2::PartialMatch(for_re2(line), heading, &guid) ? known_node(guid) : -1;
  }

  void read_route(std::string_view line) {
    static const RE2 entry(R"(^0x([0-9a-f]{4}) (\d{3})\b)", RE2::Latin1);
    int lid = 0;
    int port = 0;
    if (router_ < 0 || !RE2::PartialMatch(for_re2(line), entry, RE2::Hex(&lid), &port)) return;
    if (const auto found = by_lid_.find(lid);
        found != by_lid_.end() && !builder_.map.nodes[found->second].is_switch())
      builder_.add_route(router_, found->second, builder_.cable_at(router_, std::to_string(port)));
  }

  void read_state(std::string_view line) {
    static const RE2 state(R"re(^0x([0-9a-f]+) ".*?"\s+\d+\s+(\d+)\[[ \d]*\] ==\(.*?(\w+)/\s*(\w+))re",
                           RE2::Latin1);
    std::string guid;
    std::string port;
    std::string logical;
    std::string physical;
    if (!RE2::PartialMatch(for_re2(line), state, &guid, &port, &logical, &physical)) return;
    const int node = known_node(guid);
    if (node < 0 || logical == "Active") return;
    if (const int cable = builder_.cable_at(node, port); cable >= 0) {
      builder_.map.cables[cable].noted().state = logical.substr(0, 16);
    } else if (physical == "Disabled") {
      builder_.map.nodes[node].disabled_ports.push_back(port);
    }
  }

  void read_counters(std::string_view line) {
    static const RE2 place(R"(^GUID 0x([0-9a-f]+) port (\d+):)", RE2::Latin1);
    static const RE2 counter(R"(\[(\w+) == (\d+))", RE2::Latin1);
    std::string guid;
    std::string port;
    re2::StringPiece rest = for_re2(line);
    const int node = RE2::Consume(&rest, place, &guid, &port) ? known_node(guid) : -1;
    const int number = node < 0 ? -1 : builder_.cable_at(node, port);
    std::string name;
    for (std::uint64_t value = 0; number >= 0 && RE2::FindAndConsume(&rest, counter, &name, &value);) {
      if (!cable_counters().contains(name)) continue;
      Cable& cable = builder_.map.cables[number];
      (cable.from == node ? cable.noted().from : cable.noted().to).before[cable_counters().at(name)] = value;
    }
  }

  void read_warning(std::string_view line) {
    static const RE2 failure(R"(query failed on .*, Lid (\d+))", RE2::Latin1);
    int lid = 0;
    if (RE2::PartialMatch(for_re2(line), failure, &lid) && by_lid_.contains(lid))
      unread_.insert(by_lid_.at(lid));
  }

  MapBuilder builder_{MapSource::ibnetdiscover};
  std::map<std::string, int> by_guid_;
  std::map<int, int> by_lid_;
  std::set<std::string> described_;
  std::set<int> unread_;
  bool has_adapters_ = false;
  int switch_ = -1;  // Whose ports are being listed.
  int router_ = -1;  // Whose routes are.
};

}  // namespace

Topology parse_infiniband(std::string_view text) {
  InfinibandReader reader;
  for_each_line(text, [&](std::string_view line) { reader.read(line); });
  return reader.finish();
}

}  // namespace mndiag::topology
