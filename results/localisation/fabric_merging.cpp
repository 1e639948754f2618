#include "results/localisation/fabric_merging.hpp"

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

namespace mndiag::localisation {
namespace {

class Merger {
 public:
  Merger(const topology::Graph& graph, const FabricSuspects& suspects, const FabricEvidence& evidence,
         std::vector<FabricExplanation>& found)
      : graph_(graph), map_(graph.map()), suspects_(suspects), evidence_(evidence), found_(found) {}

  void merge() {
    for (auto& one : found_) prefer_cable_to_its_bundle(one.cause);
    for (const auto step : {&Merger::hand_failures_to_what_fails, &Merger::absorb_runs_of_bad_luck,
                            &Merger::absorb_parts_of_a_part, &Merger::absorb_crawls_of_a_cable,
                            &Merger::drop_crowding_beside_the_dead, &Merger::merge_leaves_of_a_pod,
                            &Merger::drop_leaves_like_their_pod, &Merger::merge_rails}) {
      (this->*step)();
      std::erase_if(found_, [](const FabricExplanation& one) { return one.explained.empty(); });
    }
  }

 private:
  [[nodiscard]] bool has_failed(std::uint32_t position) const {
    return evidence_.observations[position].deficit >= deficit_of_a_failure;
  }
  [[nodiscard]] bool mostly_fails(const FabricExplanation& one) const {
    return 2 * std::ranges::count_if(one.explained, [&](auto position) { return has_failed(position); }) >
           std::ssize(one.explained);
  }
  [[nodiscard]] bool passes(std::uint32_t position, const FabricExplanation& one) const {
    return std::ranges::count(suspects_.on_path_of(position), one.suspect) > 0;
  }
  static void absorb(FabricExplanation& into, FabricExplanation& other) {
    std::ranges::copy(std::exchange(other.explained, {}), std::back_inserter(into.explained));
  }
  void replace_all(const std::vector<FabricExplanation*>& members, std::vector<FabricPart> parts) const {
    FabricExplanation merged{
        .cause = {.candidates = std::move(parts), .is_partial = members.front()->cause.is_partial}};
    for (const auto& part : merged.cause.candidates)
      std::ranges::copy(suspects_.cables_of(part), std::back_inserter(merged.cause.cables));
    for (auto* one : members) absorb(merged, *one);
    *members.front() = std::move(merged);
  }

  // If all the uplinks are at fault, so is that one, and nothing shows that the others are.
  void prefer_cable_to_its_bundle(FabricCause& cause) const {
    if (cause.candidates.size() != 2 || cause.candidates[0].scope != Scope::cable ||
        !cause.candidates[1].only_uplinks ||
        graph_.lower_end(cause.candidates[0].number) != cause.candidates[1].number)
      return;
    cause.candidates.pop_back();
    cause.cables = {cause.candidates[0].number};
  }

  // A slow part can claim a failed pair that also passes a dead one.
  void hand_failures_to_what_fails() {
    std::vector<FabricExplanation*> failing;
    for (auto& one : found_) {
      if (mostly_fails(one)) failing.push_back(&one);
    }
    for (auto& one : found_) {
      if (std::ranges::count(failing, &one) > 0) continue;
      std::erase_if(one.explained, [&](auto position) {
        const auto dead = std::ranges::find_if(
            failing, [&](const auto* other) { return has_failed(position) && passes(position, *other); });
        if (dead != failing.end()) (*dead)->explained.push_back(position);
        return dead != failing.end();
      });
    }
  }

  // A fault that catches some pairs may catch all the few of one leaf.
  void absorb_runs_of_bad_luck() {
    constexpr double least_log_chance = -9;
    for (auto& wide : found_) {
      for (auto& one : found_) {
        if (!wide.cause.is_partial || wide.explained.empty() || one.cause.is_partial ||
            mostly_fails(one) != mostly_fails(wide))
          continue;
        std::set<topology::AdapterPair> pairs;
        for (const auto position : one.explained) pairs.insert(evidence_.passages[position].pair);
        if (static_cast<double>(pairs.size()) * std::log(wide.share) > least_log_chance &&
            std::ranges::all_of(one.explained, [&](auto position) { return passes(position, wide); }))
          absorb(wide, one);
      }
    }
  }

  // A slow switch's trials that it did not quite predict may seem a second fault of its own cables.
  void absorb_parts_of_a_part() {
    for (auto& whole : found_) {
      if (whole.cause.candidates.size() != 1 || whole.cause.candidates[0].scope == Scope::cable) continue;
      const std::set<int> cables(whole.cause.cables.begin(), whole.cause.cables.end());
      const auto is_within = [&](const FabricPart& part) {
        return (part.scope == Scope::switch_ && part.number == whole.cause.candidates[0].number) ||
               std::ranges::all_of(suspects_.cables_of(part),
                                   [&](int cable) { return cables.contains(cable); });
      };
      for (auto& one : found_) {
        if (&one == &whole || one.explained.size() > whole.explained.size() ||
            (mostly_fails(one) && !mostly_fails(whole)) ||
            std::ranges::none_of(one.cause.candidates, is_within))
          continue;
        absorb(whole, one);
      }
    }
  }

  // A lossy cable halves some rates and cuts others to a tenth. Those are no second fault if it may be their
  // cause.
  void absorb_crawls_of_a_cable() {
    for (auto& cable : found_) {
      const std::vector<FabricPart>& named = cable.cause.candidates;
      if (named.size() != 1 || named[0].scope != Scope::cable || cable.explained.empty()) continue;
      for (auto& one : found_) {
        if (&one != &cable && one.cause.is_partial && !mostly_fails(one) &&
            std::ranges::count(one.cause.candidates, named[0]) > 0)
          absorb(cable, one);
      }
    }
  }

  // The transfers that hashing keeps off a dead part crowd the rest of its set.
  void drop_crowding_beside_the_dead() {
    for (const auto& dead : found_) {
      if (!mostly_fails(dead)) continue;
      for (auto& one : found_) {
        if (one.cause.candidates == dead.cause.candidates &&
            std::ranges::none_of(one.explained, [&](auto position) { return has_failed(position); }))
          one.explained.clear();
      }
    }
  }

  // -1 unless it is the uplinks of one leaf, whose routes are hidden.
  [[nodiscard]] int leaf_with_slow_uplinks(const FabricExplanation& one) const {
    const std::vector<int>& cables = one.cause.cables;
    const int leaf = cables.empty() ? -1 : graph_.lower_end(cables.front());
    const bool is_of_uplinks =
        leaf >= 0 && graph_.level(leaf) == 1 && graph_.depth() > 1 && map_.nodes[leaf].routes.empty() &&
        std::ranges::all_of(cables, [&](int cable) { return graph_.lower_end(cable) == leaf; });
    return is_of_uplinks && !mostly_fails(one) ? leaf : -1;
  }

  // If a whole pod is just too little slowed to be reported, noise may lift one of its leaves over the line.
  void drop_leaves_like_their_pod() {
    constexpr std::size_t fewest_peers = 48;
    std::vector<bool> is_explained(evidence_.passages.size());
    for (const auto& one : found_) {
      for (const auto position : one.explained) is_explained[position] = true;
    }
    for (auto& one : found_) {
      const int leaf = leaf_with_slow_uplinks(one);
      if (leaf < 0) continue;
      std::set<int> groups;
      std::vector<double> own;
      for (const auto position : one.explained) {
        groups.insert(evidence_.observations[position].group);
        own.push_back(evidence_.observations[position].deficit);
      }
      std::vector<double> peers;
      for (std::size_t position = 0; position < is_explained.size(); ++position) {
        const Observation& seen = evidence_.observations[position];
        if (!is_explained[position] && groups.contains(seen.group) &&
            graph_.group(2, graph_.leaf_of(seen.from)) == graph_.group(2, leaf))
          peers.push_back(seen.deficit);
      }
      if (peers.size() >= fewest_peers && 3 * median(std::move(peers)) > 2 * median(std::move(own)))
        one.explained.clear();
    }
  }

  // Behind hidden routes, a spine takes its share from each leaf below it.
  void merge_leaves_of_a_pod() {
    constexpr std::ptrdiff_t fewest_leaves = 3;
    std::map<int, std::vector<FabricExplanation*>> by_pod;
    for (auto& one : found_) {
      if (const int leaf = leaf_with_slow_uplinks(one); leaf >= 0)
        by_pod[graph_.group(2, leaf)].push_back(&one);
    }
    for (const auto& [pod, members] : by_pod) {
      std::vector<FabricPart> spines;
      std::ptrdiff_t leaves = 0;
      for (int node = 0; node < std::ssize(map_.nodes); ++node) {
        if (graph_.group(2, node) == pod && graph_.level(node) == 1) ++leaves;
        if (graph_.group(2, node) == pod && graph_.level(node) == 2) spines.push_back({Scope::switch_, node});
      }
      if (!spines.empty() && std::ssize(members) >= fewest_leaves && 2 * std::ssize(members) > leaves)
        replace_all(members, spines);
    }
  }

  // A map without ports has one switch for all the rails of some hosts. If the same adapter is at fault on
  // most of them, that is its rail's leaf.
  void merge_rails() {
    if (map_.source != MapSource::slurm && map_.source != MapSource::racks) return;
    std::map<std::pair<int, std::string>, std::vector<FabricExplanation*>> by_rail;
    for (auto& one : found_) {
      const auto& parts = one.cause.candidates;
      if (!std::ranges::all_of(parts, [](const FabricPart& part) { return part.scope == Scope::cable; }))
        continue;
      const Cable& cable = map_.cables[parts.front().number];
      if (!map_.nodes[cable.from].adapter.empty())
        by_rail[{cable.to, map_.nodes[cable.from].adapter}].push_back(&one);
    }
    for (const auto& [rail, members] : by_rail) {
      const auto on_rail = std::ranges::count(graph_.adapters_on(rail.first), rail.second,
                                              [&](int node) { return map_.nodes[node].adapter; });
      if (members.size() > 1 && 2 * std::ssize(members) >= on_rail)
        replace_all(members, {{Scope::switch_, rail.first}});
    }
  }

  const topology::Graph& graph_;
  const Topology& map_;
  const FabricSuspects& suspects_;
  const FabricEvidence& evidence_;
  std::vector<FabricExplanation>& found_;
};

}  // namespace

void merge_explanations(const topology::Graph& graph, const FabricSuspects& suspects,
                        const FabricEvidence& evidence, std::vector<FabricExplanation>& found) {
  Merger(graph, suspects, evidence, found).merge();
}

}  // namespace mndiag::localisation
