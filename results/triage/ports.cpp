#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "results/model/ranges.hpp"
#include "results/model/text.hpp"
#include "results/topology/hosts.hpp"
#include "results/triage/physical.hpp"

namespace mndiag::triage {
namespace {

// An RDMA port or a network interface.
struct PortView {
  std::string name;
  std::string kind;  // Rates are compared within a kind.
  bool up = false;
  std::string state;
  double gigabits = 0;
  std::optional<int> mtu;
  bool awaits_subnet_manager = false;
  bool is_rdma = false;
  bool is_rail = false;
};

// An interface of an RDMA adapter shares that port's cable, and a virtual one is down when it is unused.
bool is_judged(const HostFacts& host, const NetworkPort& port) {
  if (!port.pci_address.empty())
    return std::ranges::count(host.hardware.rdma_ports, port.pci_address, &RdmaPort::pci_address) == 0;
  return port.state == "up" &&
         std::ranges::count(host.inventory.addresses, port.name, &NetworkAddress::interface) > 0;
}

std::vector<PortView> ports_of(const HostFacts& host) {
  std::vector<PortView> views;
  for (const auto& port : host.hardware.rdma_ports) {
    views.push_back({.name = port.name(),
                     .kind = port.model + " " + port.link_layer,
                     .up = port.is_active(),
                     .state = fmt::format("{} ({})", port.state, port.physical_state),
                     .gigabits = port.gigabits(),
                     .awaits_subnet_manager = port.state == "INIT" || port.state == "ARMED",
                     .is_rdma = true,
                     .is_rail = port.is_rail});
  }
  for (const auto& port : host.hardware.network_ports) {
    if (!is_judged(host, port)) continue;
    const PciDevice* device = host.hardware.pci_device(port.pci_address);
    views.push_back({.name = port.name,
                     .kind = device != nullptr ? device->vendor + ":" + device->device : "",
                     .up = port.state == "up" || port.state == "unknown",
                     .state = port.state,
                     .gigabits = port.megabits.value_or(0) / 1000.0,
                     .mtu = port.mtu});
  }
  return views;
}

// What the ports of one name and kind do on all hosts.
struct PortCensus {
  int ports = 0;
  int up = 0;
  int known_good = 0;
  int known_good_up = 0;
  double best_gigabits = 0;
  int largest_mtu = 0;

  void add(const PortView& port, bool is_known_good) {
    ++ports;
    known_good += is_known_good ? 1 : 0;
    if (!port.up) return;
    ++up;
    known_good_up += is_known_good ? 1 : 0;
    best_gigabits = std::max(best_gigabits, port.gigabits);
    largest_mtu = std::max(largest_mtu, port.mtu.value_or(0));
  }

  // Most hosts have ports that were never cabled.
  [[nodiscard]] bool should_be_up() const {
    return known_good > 0 ? known_good_up == known_good : 2 * up >= ports;
  }
};

std::optional<Finding> judge_dead_port(const PortView& port, const PortCensus& census) {
  const std::string state = fmt::format("port {} is {}", port.name, port.state);
  const std::string next_step =
      port.awaits_subnet_manager
          ? "The link is up but not configured: check the subnet manager, with sminfo."
          : fmt::format("Check the cable, the transceiver and the switch port of {}.", port.name);
  if (census.should_be_up()) {
    Finding finding =
        on_a_host(FaultCode::port_down,
                  fmt::format("{}, and is up on {}", state, count_of(census.up, "other host")), next_step);
    // A run lists only the RDMA ports that are up, so it could prove no other's repair.
    if (!port.is_rdma) finding.remedy = Remedy::inspect;
    return finding;
  }
  if (port.is_rdma && !port.is_rail) return std::nullopt;
  if (port.awaits_subnet_manager)
    return error_if(census.known_good == 0, on_a_host(FaultCode::port_not_set_up, state, next_step));
  if (!port.is_rdma || census.known_good > 0) return std::nullopt;
  return on_a_host(FaultCode::port_not_set_up, state + ", which is right only if it is not meant to be used",
                   next_step);
}

std::optional<Finding> judge_live_port(const PortView& port, const PortCensus& census, double best_beside) {
  const auto slow = [&](std::string_view where, double other) {
    return on_a_host(
        FaultCode::port_slow,
        fmt::format("port {} runs at {:g} Gb/s, against {:g} {}", port.name, port.gigabits, other, where),
        fmt::format("Reseat or replace the cable of {}, and check the speed that its switch port is set to.",
                    port.name));
  };
  if (port.gigabits > 0 && port.gigabits < census.best_gigabits)
    return slow("on other hosts", census.best_gigabits);
  // A storage network is often slower by design, through the same adapters.
  if (port.is_rail && port.gigabits > 0 && port.gigabits < best_beside && census.known_good == 0)
    return error_if(false, slow("on the host's other ports", best_beside));
  if (port.mtu.value_or(census.largest_mtu) >= census.largest_mtu) return std::nullopt;
  return on_a_host(
      FaultCode::port_not_set_up,
      fmt::format("{} has an MTU of {}, against {} on other hosts", port.name, *port.mtu, census.largest_mtu),
      "Give all hosts of a network the same MTU.");
}

// Holds back the ports that are down, until it is known which have a leaf in common.
class DeadPorts {
 public:
  DeadPorts(HostSpan hosts, const Topology& given) {
    if (given.empty()) return;
    std::vector<PlannedHost> planned;
    for (const auto* host : job_hosts(hosts)) planned.push_back({host->name, host->inventory});
    std::vector<std::string> mismatches;
    const Topology map = topology::adapters_of_hosts(given, planned, mismatches);
    for (const Cable& cable : map.cables) {
      const FabricNode& adapter = map.nodes[cable.from];
      for (const auto& alias : adapter.aliases) leaves_[{adapter.host, alias}] = map.nodes[cable.to].name;
      if (!adapter.is_switch()) hosts_on_[map.nodes[cable.to].name].insert(adapter.host);
    }
  }

  void add(const std::string& host, Finding finding) {
    const auto leaf = leaves_.find({host, *finding.port});
    const auto key = leaf == leaves_.end() ? std::pair(std::string(), *finding.port)
                                           : std::pair(leaf->second, std::string());
    held_[key].emplace_back(host, std::move(finding));
  }

  // A map that was read just now lacks a dead leaf, and Slurm's lacks the ports.
  void hand_over(Examination& physical) const {
    for (const auto& [key, ports] : held_) {
      const auto& [leaf, port] = key;
      std::set<std::string> hosts;
      for (const auto& [host, finding] : ports) hosts.insert(host);
      if (hosts.size() < 2 || (!leaf.empty() && hosts != hosts_on_.at(leaf))) {
        for (const auto& [host, finding] : ports) physical.found_on(host, finding);
        continue;
      }
      const std::string names = fold_host_names({hosts.begin(), hosts.end()});
      const std::string part = leaf.empty() ? fmt::format("{} {}", names, port) : leaf;
      Finding finding = finding_of(
          FaultCode::port_down,
          leaf.empty()
              ? part + ": it is down there and up on other hosts, so its cables or their leaf are at fault"
              : fmt::format("{}: its ports to {} are all down", leaf, names),
          leaf.empty() ? Scope::ambiguous : Scope::switch_,
          part + ": Check the switch's power and console, and then the cables.");
      finding.parts = {part};
      finding.remedy = Remedy::inspect;
      physical.found({hosts.begin(), hosts.end()}, std::move(finding));
    }
  }

 private:
  using Key = std::pair<std::string, std::string>;

  std::map<Key, std::string> leaves_;  // By host and port.
  std::map<std::string, std::set<std::string>> hosts_on_;
  std::map<Key, std::vector<std::pair<std::string, Finding>>> held_;  // By leaf, or else by port.
};

}  // namespace

void examine_ports(HostSpan hosts, Examination& physical) { examine_ports_by_map(hosts, {}, physical); }

void examine_ports_by_map(HostSpan hosts, const Topology& map, Examination& physical) {
  DeadPorts dead(hosts, map);
  std::map<std::pair<std::string, std::string>, PortCensus> censuses;
  for (const auto& host : hosts) {
    for (const auto& port : ports_of(host)) censuses[{port.name, port.kind}].add(port, host.known_good);
  }
  std::size_t count = 0;
  for (const auto* host : job_hosts(hosts)) {
    const auto ports = ports_of(*host);
    std::map<std::string, PortCensus> beside;
    for (const auto& port : ports) {
      if (port.is_rail) beside[port.kind].add(port, false);
    }
    for (const auto& port : ports) {
      const PortCensus& census = censuses.at({port.name, port.kind});
      auto finding = port.up ? judge_live_port(port, census, beside[port.kind].best_gigabits)
                             : judge_dead_port(port, census);
      if (!finding) continue;
      finding->port = port.name;
      finding->code == FaultCode::port_down && !map.empty() ? dead.add(host->name, *finding)
                                                            : physical.found_on(host->name, *finding);
    }
    for (const auto& name : host->absent_rails) physical.missed("there is no port " + name, host->name);
    if (ports.empty()) physical.missed("sysfs shows no network port", host->name);
    count += ports.size();
  }
  dead.hand_over(physical);
  if (count > 0) physical.checked("the state and rate of " + count_of(count, "port"));
}

}  // namespace mndiag::triage
