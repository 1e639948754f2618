#include "results/topology/cable_checks.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "results/model/counters.hpp"
#include "results/model/ranges.hpp"
#include "results/model/text.hpp"
#include "results/topology/hosts.hpp"

namespace mndiag::topology {
namespace {

// The key that more than half of the votes are for. Null if there is none.
template <class Key>
const Key* majority_of(const std::map<Key, int>& votes) {
  int total = 0;
  for (const auto& [key, count] : votes) total += count;
  const auto most = std::ranges::find_if(votes, [&](const auto& vote) { return 2 * vote.second > total; });
  return most == votes.end() ? nullptr : &most->first;
}

class CableChecker {
 public:
  explicit CableChecker(const Graph& graph) : graph_(graph), map_(graph.map()) {}

  std::vector<CableFault> check() {
    check_lost([](const Cable& cable) { return cable.is_missing; }, FaultCode::cable_missing,
               "is in the saved map, and is down");
    check_lost([](const Cable& cable) { return cable.reading && cable.reading->went_down; },
               FaultCode::port_down, "went down under the load");
    for (int cable = 0; map_.is_live && cable < std::ssize(map_.cables); ++cable) {
      if (!map_.cables[cable].is_missing)
        ++rates_[kind_of(cable)][{map_.cables[cable].gigabits, map_.cables[cable].rate}];
    }
    for (int cable = 0; map_.is_live && cable < std::ssize(map_.cables); ++cable) {
      if (!map_.cables[cable].is_missing)
        check_cable(cable, map_.cables[cable].reading.value_or(CableReading{}));
    }
    if (map_.is_live) check_symmetry();
    check_dead_adapters();
    check_rails();
    return std::move(faults_);
  }

 private:
  // Cables of one subnet and level, and at hosts of one adapter's name, are alike.
  using Kind = std::tuple<int, int, std::string>;
  [[nodiscard]] Kind kind_of(int cable) const {
    const Cable& own = map_.cables[cable];
    return {graph_.group(graph_.depth(), own.to), graph_.level(graph_.lower_end(cable)),
            map_.nodes[own.from].adapter};
  }

  // A switch whose cables of that kind are all as slow may be built so.
  [[nodiscard]] bool is_like_its_neighbours(int cable) const {
    const bool is_at_host = !map_.nodes[map_.cables[cable].from].is_switch();
    const int node = is_at_host ? map_.cables[cable].to : graph_.lower_end(cable);
    std::vector<int> beside;
    for (const Graph::Link link : graph_.links(node)) beside.push_back(link.cable);
    for (const int adapter : graph_.adapters_on(node)) beside.push_back(graph_.cable_of(adapter));
    std::erase_if(beside, [&](int other) { return kind_of(other) != kind_of(cable); });
    return beside.size() > 1 && std::ranges::all_of(beside, [&](int other) {
             return map_.cables[other].gigabits == map_.cables[cable].gigabits;
           });
  }

  Finding& add(FaultCode code, Scope scope, const std::string& part, const std::string& what, int node,
               std::vector<int> cables = {}) {
    Finding finding = finding_of(code, fmt::format("{}: {}", part, what), scope);
    finding.parts = {part};
    finding.remedy = Remedy::inspect;
    finding.next_step = fmt::format("{}: {}", part, row_of(code).next_step);
    if (!map_.nodes[node].is_switch())
      finding.port =
          map_.nodes[node].aliases.empty() ? map_.nodes[node].adapter : map_.nodes[node].aliases.front();
    return faults_.emplace_back(CableFault{std::move(finding), node, std::move(cables)}).finding;
  }

  Finding& add_at(int cable, FaultCode code, const std::string& what, const std::string& next_step = "") {
    const std::string name = cable_name(graph_, cable);
    Finding& finding = add(code, Scope::cable, name, what, graph_.lower_end(cable), {cable});
    if (!next_step.empty()) finding.next_step = fmt::format("{}: {}", name, next_step);
    return finding;
  }

  // A switch that has lost all its cables is one fault.
  void check_lost(const auto& is_lost, FaultCode code, const std::string& what) {
    std::vector<bool> has_cables(map_.nodes.size());
    for (const Cable& cable : map_.cables) {
      if (!is_lost(cable) && !cable.is_missing) has_cables[cable.from] = has_cables[cable.to] = true;
    }
    const auto is_gone = [&](int node) { return map_.nodes[node].is_switch() && !has_cables[node]; };
    std::map<int, std::vector<int>> lost_by_switch;
    for (int number = 0; number < std::ssize(map_.cables); ++number) {
      const Cable& cable = map_.cables[number];
      if (is_lost(cable))
        lost_by_switch[is_gone(cable.to)     ? cable.to
                       : is_gone(cable.from) ? cable.from
                                             : -1]
            .push_back(number);
      has_missing_ |= cable.is_missing;
    }
    const auto name_hosts = [&](int cable) {
      const FabricNode& end = map_.nodes[map_.cables[cable].from];
      if (!end.is_switch()) faults_.back().hosts.push_back(end.host);
    };
    for (const auto& [node, cables] : lost_by_switch) {
      if (node >= 0 && cables.size() > 1) {
        const std::string& name = map_.nodes[node].name;
        add(code, Scope::switch_, name,
            fmt::format("the switch {} with its {}", what, count_of(cables.size(), "cable")), node, cables)
            .next_step =
            name + ": Check the switch's power and console. If it was taken out, save the map again.";
        std::ranges::for_each(cables, name_hosts);
        continue;
      }
      for (const int cable : cables) {
        add_at(cable, code, "it " + what + disabled_end(cable));
        name_hosts(cable);
      }
    }
  }

  // Where several hosts have lost the same one, their leaf may be gone, and is then in no live map.
  void check_dead_adapters() {
    std::vector<bool> has_cable(map_.nodes.size());
    for (const Cable& cable : map_.cables) has_cable[cable.from] = has_cable[cable.to] = true;
    std::map<std::string, std::vector<int>> dead;
    for (int node = 0; node < std::ssize(map_.nodes); ++node) {
      if (!has_cable[node] && !map_.nodes[node].is_switch()) dead[map_.nodes[node].adapter].push_back(node);
    }
    for (const auto& [adapter, nodes] : dead) {
      std::vector<std::string> hosts;
      for (const int node : nodes) hosts.push_back(map_.nodes[node].host);
      Finding& finding =
          add(FaultCode::port_down, nodes.size() > 1 ? Scope::ambiguous : Scope::adapter,
              fmt::format("{} {}", fold_host_names(hosts), adapter),
              nodes.size() > 1
                  ? "it is down there and up on the other hosts, so its cables or their leaf are at fault"
                  : "it is down, and is up on the other hosts",
              nodes.front());
      if (nodes.size() > 1) finding.port.reset();
      faults_.back().hosts = std::move(hosts);
    }
  }

  [[nodiscard]] std::string disabled_end(int number) const {
    const Cable& cable = map_.cables[number];
    for (const auto& [node, port] :
         {std::pair(cable.from, cable.from_port), std::pair(cable.to, cable.to_port)}) {
      if (std::ranges::count(map_.nodes[node].disabled_ports, port) > 0)
        return fmt::format("; {} is disabled", map_.end_name(node, port));
    }
    return "";
  }

  void check_cable(int number, const CableReading& reading) {
    const Cable& cable = map_.cables[number];
    const char* const reseat = "Reseat or replace the cable, and check the speed that its ports are set to.";
    if (reading.went_down) return;
    if (!reading.state.empty()) {
      add_at(number, FaultCode::port_down,
             fmt::format("it is up, but in the state {}, so it carries no data", reading.state),
             "Check that the subnet manager runs, and read its log.");
    }
    if (!reading.moved_from.empty())
      add_at(number, FaultCode::cable_moved, "the saved map has " + reading.moved_from);
    const auto* usual = majority_of(rates_.at(kind_of(number)));
    if (!reading.rate_after.empty()) {
      add_at(number, FaultCode::port_slow,
             fmt::format("it fell from {} to {} under the load", cable.rate, reading.rate_after), reseat);
    } else if (!reading.saved_rate.empty()) {
      add_at(number, FaultCode::port_slow,
             fmt::format("it runs at {}, and the saved map has {}", cable.rate, reading.saved_rate), reseat);
    } else if (usual != nullptr && cable.gigabits > 0 && cable.gigabits < usual->first) {
      const int signs_of_design = (map_.has_saved_rates ? 1 : 0) + (is_like_its_neighbours(number) ? 1 : 0);
      if (signs_of_design < 2) {
        add_at(number, FaultCode::port_slow,
               fmt::format("it runs at {}, and its peers at {}", cable.rate, usual->second), reseat)
            .severity = signs_of_design > 0 ? Severity::warning : Severity::error;
      }
    }
    check_counters(number, reading);
  }

  // A link that was taken down on purpose counts that too, so only bad symbols and packets matter from
  // before.
  void check_counters(int number, const CableReading& reading) {
    constexpr std::uint64_t many_errors = 100;
    const Cable& cable = map_.cables[number];
    std::vector<std::string> remarks;
    bool fails = false;
    for (auto [end, counters] : {std::pair(map_.end_name(cable.from, cable.from_port), reading.from),
                                 std::pair(map_.end_name(cable.to, cable.to_port), reading.to)}) {
      if (counters.is_unread) counters.before.merge(counters.after);
      if (map_.counter_readings < 2 || counters.is_unread) counters.after = counters.before;
      for (const auto& [name, value] : counters.after) counters.before.try_emplace(name, 0);
      for (const auto& [name, value] : counters.before) counters.after.try_emplace(name, 0);
      const CounterChanges changes = changes_in(counters.before, counters.after);
      std::vector<std::string> said = changes.fails ? changes.rises : std::vector<std::string>();
      for (const auto& name : changes.stuck)
        said.push_back(
            fmt::format("{} is saturated at {}, and shows no more errors", name, counters.after[name]));
      for (const char* name : {"symbol_error", "port_rcv_errors"}) {
        if (counters.before[name] >= many_errors && std::ranges::count(changes.stuck, name) == 0)
          said.push_back(fmt::format("{} was already {}", name, counters.before[name]));
      }
      if (changes.were_reset && !said.empty()) said.emplace_back("the counters were reset meanwhile");
      if (!said.empty()) remarks.push_back(fmt::format("at {}, {}", end, join(said, ", and ")));
      fails |= changes.fails;
    }
    if (remarks.empty()) return;
    add_at(number, FaultCode::port_errors, join(remarks, "; "),
           fails ? "Clean or replace the cable and its transceivers."
                 : "Reset the port's counters with 'perfquery -R', and run again to see whether they rise.")
        .severity = fails ? Severity::error : Severity::warning;
  }

  // Without a saved map, a leaf's peers show what it should have. The design may differ, so it is a warning.
  void check_symmetry() {
    std::map<int, std::map<int, std::map<int, int>>> cables;  // By pod, by leaf and by spine.
    for (int leaf = 0; !has_missing_ && graph_.depth() > 1 && leaf < std::ssize(map_.nodes); ++leaf) {
      if (graph_.level(leaf) != 1) continue;
      for (const Graph::Link link : graph_.uplinks(leaf)) {
        if (graph_.level(link.node) == 2) ++cables[graph_.group(2, leaf)][leaf][link.node];
      }
    }
    for (const auto& [pod, leaves] : cables) {
      std::map<std::map<int, int>, int> votes;
      for (const auto& [leaf, own] : leaves) ++votes[own];
      const auto* usual = majority_of(votes);
      for (auto [leaf, own] : usual != nullptr ? leaves : decltype(leaves){}) {
        for (const auto& [spine, count] : *usual) {
          if (own[spine] >= count) continue;
          add(FaultCode::cable_missing, Scope::cable,
              fmt::format("{}, cable to {}", map_.nodes[leaf].name, map_.nodes[spine].name),
              fmt::format("{} of them up, where the other leaves have {}",
                          own[spine] == 0 ? "none" : std::to_string(own[spine]), count),
              leaf)
              .severity = Severity::warning;
        }
      }
    }
  }

  // A host may call its adapters otherwise than its peers, or lack one, so both the name and the place must
  // differ.
  void check_rails() {
    const std::vector<int> rails = rails_of(map_);
    std::map<int, std::pair<std::string, int>> usual_by_leaf;
    int mixed_leaves = 0;
    for (int leaf = 0; leaf < std::ssize(map_.nodes); ++leaf) {
      std::map<std::pair<std::string, int>, int> votes;
      for (const int adapter : graph_.adapters_on(leaf))
        ++votes[{map_.nodes[adapter].adapter, rails[adapter]}];
      const auto* usual = majority_of(votes);
      if (usual != nullptr && votes[*usual] > 1) usual_by_leaf[leaf] = *usual;
      mixed_leaves += usual == nullptr && votes.size() > 1 ? 1 : 0;
    }
    std::set<std::string> names_of_rails;
    for (const auto& [leaf, usual] : usual_by_leaf) names_of_rails.insert(usual.first);
    if (mixed_leaves >= std::ssize(usual_by_leaf)) return;  // It is not built in rails.
    for (const auto& [leaf, usual] : usual_by_leaf) {
      for (const int adapter : graph_.adapters_on(leaf)) {
        const FabricNode& node = map_.nodes[adapter];
        if (node.adapter == usual.first || rails[adapter] == usual.second ||
            !names_of_rails.contains(node.adapter))
          continue;
        add(FaultCode::wrong_rail, Scope::adapter, node.name,
            fmt::format("it is on {}, where the other hosts have their {}",
                        map_.end_name(leaf, map_.cables[graph_.cable_of(adapter)].to_port), usual.first),
            adapter);
      }
    }
  }

  const Graph& graph_;
  const Topology& map_;
  std::map<Kind, std::map<std::pair<double, std::string>, int>> rates_;
  bool has_missing_ = false;
  std::vector<CableFault> faults_;
};

}  // namespace

std::vector<CableFault> check_cables(const Graph& graph) { return CableChecker(graph).check(); }

std::string cable_name(const Graph& graph, int cable) {
  const Cable& own = graph.map().cables[cable];
  return graph.map().name_of(graph.lower_end(cable) == own.from ? own
                                                                : Cable{.from = own.to,
                                                                        .to = own.from,
                                                                        .from_port = own.to_port,
                                                                        .to_port = own.from_port,
                                                                        .is_trunk = own.is_trunk});
}

}  // namespace mndiag::topology
