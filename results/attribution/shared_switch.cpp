// Several hosts that lose their peers together have something in common, which the network's map can name.
#include <fmt/format.h>

#include <algorithm>

#include "results/attribution/attribution_state.hpp"
#include "results/model/ranges.hpp"
#include "results/model/text.hpp"
#include "results/topology/graph.hpp"
#include "results/topology/hosts.hpp"

namespace mndiag::attribution {
namespace {

// A port that went down, or two hosts that lost each other.
struct Loss {
  const LogEvent* logged;
  std::set<std::string> hosts;
};

std::vector<Loss> first_losses(const AttributionState& state) {
  std::vector<Loss> losses;
  std::optional<double> first;
  for (const LogEvent& logged : state.log_events) {
    const bool is_of_a_pair = !logged.peer.empty() && logged.peer != logged.host;
    const bool is_in_time =
        logged.counts() || logged.period == Period::failure || logged.period == Period::undated;
    if (!is_in_time || logged.rule->domain != "network" || logged.host.empty() ||
        !(logged.rule->role == RuleRole::cause || (is_of_a_pair && logged.is_trouble())))
      continue;
    losses.push_back({&logged, {logged.host, is_of_a_pair ? logged.peer : logged.host}});
    if (logged.time) first = std::min(first.value_or(*logged.time), *logged.time);
  }
  std::erase_if(losses, [&](const Loss& loss) {
    return loss.logged->time && *loss.logged->time > *first + threshold::together;
  });
  return losses;
}

class SwitchFinder {
 public:
  SwitchFinder(const Topology& map, const std::set<std::string>& hosts)
      : map_(fitted(map, hosts)), graph_(map_) {
    for (int node = 0; node < std::ssize(map_.nodes); ++node) {
      if (graph_.leaf_of(node) >= 0) adapters_[map_.nodes[node].host].push_back(node);
    }
  }

  [[nodiscard]] bool knows(const Loss& loss) const {
    return std::ranges::all_of(loss.hosts, [&](const std::string& host) { return adapters_.contains(host); });
  }

  // The leaves that every loss passes. None if any failure of this job would have passed them.
  [[nodiscard]] std::vector<int> shared_leaves(const std::vector<Loss>& losses) const {
    std::map<int, std::size_t> passes;
    bool all_are_telling = true;
    for (const Loss& loss : losses) {
      std::set<int> leaves;
      std::size_t of_one_end = 0;
      for (const auto& host : loss.hosts) {
        const std::set<int> own = leaves_of(host, loss.logged->event->device);
        leaves.insert(own.begin(), own.end());
        of_one_end = own.size();
      }
      for (const int leaf : leaves) ++passes[leaf];
      all_are_telling &= loss.hosts.size() == 1 || leaves.size() > of_one_end;
    }
    std::vector<int> shared;
    std::size_t adapters_behind = 0;
    for (const auto& [leaf, count] : passes) {
      if (count < losses.size()) continue;
      shared.push_back(leaf);
      adapters_behind += graph_.adapters_on(leaf).size();
    }
    std::size_t adapters = 0;
    for (const auto& [host, own] : adapters_) adapters += own.size();
    return all_are_telling || adapters_behind < adapters ? shared : std::vector<int>();
  }

  [[nodiscard]] const std::string& name_of_leaf(int leaf) const { return map_.nodes[leaf].name; }

 private:
  static Topology fitted(const Topology& map, const std::set<std::string>& names) {
    std::vector<PlannedHost> hosts;
    for (const auto& name : names) hosts.push_back({name});
    std::vector<std::string> mismatches;
    return topology::adapters_of_hosts(map, hosts, mismatches);
  }

  // A peer answers on the same rail.
  [[nodiscard]] std::set<int> leaves_of(const std::string& host, const std::string& adapter) const {
    std::set<int> all;
    for (const int node : adapters_.at(host)) {
      if (!adapter.empty() && map_.nodes[node].adapter == adapter) return {graph_.leaf_of(node)};
      all.insert(graph_.leaf_of(node));
    }
    return all;
  }

  Topology map_;
  topology::Graph graph_;
  std::map<std::string, std::vector<int>> adapters_;
};

}  // namespace

void name_shared_switch(const AttributionState& state, const Topology& map, Attribution& result) {
  const auto is_of_the_network = [](const RootCause& cause) {
    return cause.code && row_of(*cause.code).part == FaultPart::network;
  };
  const bool is_open =
      result.domain == FaultDomain::unattributed || result.domain == FaultDomain::network ||
      (result.domain == FaultDomain::ambiguous && std::ranges::all_of(result.candidates, is_of_the_network));
  std::vector<Loss> losses = is_open ? first_losses(state) : std::vector<Loss>();
  if (losses.empty()) return;
  std::set<std::string> hosts(result.attempt.hosts.begin(), result.attempt.hosts.end());
  for (const Loss& loss : losses) hosts.insert(loss.hosts.begin(), loss.hosts.end());
  const SwitchFinder finder(map, hosts);
  if (std::erase_if(losses, [&](const Loss& loss) { return !finder.knows(loss); }) > 0)
    result.notices.emplace_back(
        "The network's map lacks some of the hosts or addresses that lost each other.");

  std::map<std::string, std::size_t> involved;
  std::set<std::string> with_own_fault;
  for (const Loss& loss : losses) {
    if (loss.hosts.size() == 1) with_own_fault.insert(*loss.hosts.begin());
    for (const auto& host : loss.hosts) ++involved[host];
  }
  if (std::ranges::any_of(involved, [&](const auto& entry) { return entry.second == losses.size(); }))
    return;  // That host would do.
  if (with_own_fault.size() == 1 && result.nodes.size() == 1) return;
  for (const int leaf : finder.shared_leaves(losses)) result.parts.push_back(finder.name_of_leaf(leaf));
  if (result.parts.empty()) return;

  std::vector<std::string> names;
  for (const auto& [host, count] : involved) names.push_back(host);
  const std::string place = (result.parts.size() > 1 ? "one of " : "") + join(result.parts, ", ");
  RootCause cause{
      .rule = "shared-switch",
      .device = result.parts.size() == 1 ? std::optional(place) : std::nullopt,
      .message = fmt::format("{} lost their links or each other together, and every such loss passes {}",
                             fold_host_names(names), place),
      .next_step =
          fmt::format("Read the log of {}, and check its uplinks with 'mndiag --run fabric'.", place),
      .code = FaultCode::transfer_failed};
  cause.prescribe(Remedy::inspect);
  result.summary = cause.message + ".";
  result.root_cause = std::move(cause);
  result.domain = FaultDomain::network;
  result.sub_domain = "hardware";
  result.nodes.clear();
  result.suspects.clear();
  result.candidates.clear();
}

}  // namespace mndiag::attribution
