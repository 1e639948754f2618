#include "results/topology/rounds.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <random>
#include <set>
#include <tuple>

#include "results/topology/hosts.hpp"

namespace mndiag::topology {
namespace {

// Three partners tell an adapter from those that it works with, and reach each on a leaf with an odd number.
constexpr int rounds_within_leaf = 3;
// Where routes are known, each cable is sought out. Where they are hidden, only many pairs show a bad one.
constexpr int crossings_of_a_cable = 3;
constexpr int fewest_rounds_between = 3;
constexpr int most_rounds_between = 8;
constexpr std::size_t fewest_pairs_between = 8;
constexpr int full_rounds_by_routes = 2;
constexpr int full_rounds_if_hidden = 6;
constexpr int retest_rounds = 4;

class RoundPlanner {
 public:
  RoundPlanner(Paths& paths, const RoundTerms& terms, unsigned seed)
      : paths_(paths),
        graph_(paths.graph()),
        keeps_to_rails_(terms.keeps_to_rails),
        rails_(rails_of(graph_.map())),
        hosts_(graph_.map().nodes.size()),
        turns_(graph_.map().nodes.size()),
        wanted_(graph_.map().cables.size()),
        random_(seed) {
    std::map<std::string_view, int> hosts;
    for (const int adapter : terms.adapters) {
      if (turns_[adapter]++ == 0) adapters_.push_back(adapter);
      hosts_[adapter] = hosts.try_emplace(graph_.map().nodes[adapter].host, hosts.size()).first->second;
    }
  }

  std::vector<FabricRound> first_rounds() {
    for (int round = 0; round < rounds_within_leaf; ++round) add_round(1, false);
    for (int level = 2; level <= graph_.depth(); ++level) {
      for (int cable = 0; cable < std::ssize(wanted_); ++cable) {
        const bool is_of_level = graph_.level(graph_.lower_end(cable)) == level - 1;
        wanted_[cable] = is_of_level ? crossings_of_a_cable : 0;
      }
      pairs_by_cable_.clear();
      const bool is_hidden = sample_pairs(level);
      // A few leaves give few pairs in a round.
      const std::size_t enough = used_.size() + (graph_.depth() == 2 ? fewest_pairs_between : 0);
      for (int round = 0; round < most_rounds_between &&
                          (round < fewest_rounds_between || has_wanted_cables() || used_.size() < enough);
           ++round)
        add_round(level, false);
      for (int round = 0; round < (is_hidden ? full_rounds_if_hidden : full_rounds_by_routes); ++round)
        add_round(level, true);
    }
    for (int level = 1; level <= graph_.depth(); ++level) {
      for (long owed = owed_turns(); owed > 0;) {
        add_round(level, level > 1);
        owed = owed_turns() < owed ? owed_turns() : 0;
      }
    }
    return std::move(rounds_);
  }

  std::vector<FabricRound> later_rounds(const Doubts& doubts) {
    for (const int cable : doubts.cables) wanted_[cable] = 2 * retest_rounds;
    dead_.insert(doubts.dead_cables.begin(), doubts.dead_cables.end());
    for (int level = 1; level <= graph_.depth(); ++level) sample_pairs(level);
    std::map<int, int> odd_at_level;
    for (const AdapterPair pair : doubts.odd_pairs) ++odd_at_level[level_of(pair)];
    // Partners at the same level serve as references, and fill each round as the first ones were.
    const int level = odd_at_level.empty() ? graph_.depth() : odd_at_level.rbegin()->first;
    for (int round = 0; round < retest_rounds; ++round) {
      repeated_ = round % 2 == 0 ? doubts.odd_pairs : std::vector<AdapterPair>();
      std::ranges::shuffle(repeated_, random_);
      add_round(level, false);
    }
    repeated_.clear();
    for (int round = 0; round < retest_rounds; ++round) {
      const bool fills = !doubts.full_levels.empty();
      add_round(fills ? doubts.full_levels[round % doubts.full_levels.size()] : level, fills);
    }
    return std::move(rounds_);
  }

 private:
  using Pools = std::map<std::pair<int, int>, std::vector<int>>;  // By group and by rail, or -1 for all.

  [[nodiscard]] int level_of(AdapterPair pair) const {
    return graph_.meeting_level(graph_.leaf_of(pair.one), graph_.leaf_of(pair.other));
  }
  [[nodiscard]] bool may_pair(AdapterPair pair, int level) const {
    return hosts_[pair.one] != hosts_[pair.other] && level_of(pair) == level &&
           (!keeps_to_rails_ || rails_[pair.one] == rails_[pair.other]);
  }
  [[nodiscard]] long owed_turns() const {
    long owed = 0;
    for (const int adapter : adapters_) owed += std::max(turns_[adapter], 0);
    return owed;
  }
  [[nodiscard]] bool is_full() const { return rounds_.back().kind == RoundKind::full_uplinks; }
  [[nodiscard]] bool has_wanted_cables() const {
    return std::ranges::any_of(pairs_by_cable_, [&](const auto& entry) { return wanted_[entry.first] > 0; });
  }
  static AdapterPair ordered(AdapterPair pair) {
    return {std::min(pair.one, pair.other), std::max(pair.one, pair.other)};
  }

  // None if it would pass a dead cable.
  const std::vector<Hop>& hops_of(AdapterPair pair) {
    hops_.clear();
    paths_.trace(pair.one, pair.other, hops_);
    paths_.trace(pair.other, pair.one, hops_);
    const auto is_dead = [&](Hop hop) {
      return dead_.contains(paths_.segments()[hop.segment].cables.front());
    };
    if (!dead_.empty() && std::ranges::any_of(hops_, is_dead)) hops_.clear();
    if (load_.size() < 2 * paths_.segments().size()) load_.resize(2 * paths_.segments().size());
    return hops_;
  }

  [[nodiscard]] Pools pools_at(int level) const {
    Pools pools;
    for (const int adapter : adapters_) {
      for (const int rail : {rails_[adapter], -1})
        pools[{graph_.group(level, graph_.leaf_of(adapter)), rail}].push_back(adapter);
    }
    return pools;
  }

  // Finds pairs for each wanted cable that is a segment by itself. Returns whether any segment is hidden.
  bool sample_pairs(int level) {
    constexpr int most_for_a_cable = 32;
    const int tries = std::max(12, 4096 / std::max(1, static_cast<int>(adapters_.size())));
    std::vector<int> found(wanted_.size());
    bool is_hidden = false;
    Pools pools = pools_at(level);
    for (int attempt = 0; attempt < tries && (attempt == 0 || !pairs_by_cable_.empty()); ++attempt) {
      for (const int adapter : adapters_) {
        const auto& pool =
            pools[{graph_.group(level, graph_.leaf_of(adapter)), keeps_to_rails_ ? rails_[adapter] : -1}];
        const AdapterPair pair = ordered({adapter, pool[random_() % pool.size()]});
        if (!may_pair(pair, level)) continue;
        for (const Hop hop : hops_of(pair)) {
          is_hidden |= paths_.segments()[hop.segment].is_hidden;
          if (hop.segment >= std::ssize(wanted_) || wanted_[hop.segment] <= 0 ||
              found[hop.segment] == most_for_a_cable)
            continue;
          auto& pairs = pairs_by_cable_[hop.segment];
          if (std::ranges::count(pairs, pair) > 0) continue;
          pairs.push_back(pair);
          ++found[hop.segment];
        }
      }
    }
    return is_hidden;
  }

  // Two transfers that are hashed onto a hidden segment may meet on one cable, however many it has. That is
  // meant to happen where the uplinks are full.
  [[nodiscard]] int overloads_by(const std::vector<Hop>& hops) const {
    return static_cast<int>(std::ranges::count_if(hops, [&](Hop hop) {
      const Segment& segment = paths_.segments()[hop.segment];
      return load_[hop.lane()] > 0 &&
             (segment.is_hidden ? !is_full() : load_[hop.lane()] + 1 > segment.capacity);
    }));
  }

  // Takes the best of the first few free pairs. It may overload nothing, unless the uplinks are to be full.
  bool take_best(const std::vector<AdapterPair>& candidates) {
    constexpr int most_weighed = 8;
    std::optional<std::pair<std::pair<bool, int>, AdapterPair>> best;
    int weighed = 0;
    for (const AdapterPair pair : candidates) {
      if (is_busy_[pair.one] || is_busy_[pair.other]) continue;
      if (weighed++ == most_weighed) break;
      const std::vector<Hop>& hops = hops_of(pair);
      const int overloads = overloads_by(hops);
      if (hops.empty() || (overloads > 0 && !is_full())) continue;
      const std::pair merit(!used_.contains(ordered(pair)), -overloads);
      if (!best || merit > best->first) best = {merit, pair};
      if (merit == std::pair(true, 0)) break;
    }
    if (best) take(best->second);
    return best.has_value();
  }

  void take(AdapterPair pair) {
    std::set<int> crossed;
    for (const Hop hop : hops_of(pair)) {
      ++load_[hop.lane()];
      if (hop.segment < std::ssize(wanted_) && crossed.insert(hop.segment).second) --wanted_[hop.segment];
    }
    for (const int adapter : {pair.one, pair.other}) {
      is_busy_[adapter] = true;
      --turns_[adapter];
    }
    used_.insert(ordered(pair));
    rounds_.back().pairs.push_back(pair);
  }

  void seek_wanted_cables(std::optional<int> level) {
    std::vector<int> cables;
    for (const auto& [cable, pairs] : pairs_by_cable_) {
      if (wanted_[cable] > 0) cables.push_back(cable);
    }
    std::ranges::shuffle(cables, random_);
    std::ranges::stable_sort(cables, std::greater(), [&](int cable) { return wanted_[cable]; });
    for (const int cable : cables) {
      if (load_[Hop{cable, true}.lane()] + load_[Hop{cable, false}.lane()] > 0) continue;
      std::vector<AdapterPair> pairs = pairs_by_cable_[cable];
      std::erase_if(pairs, [&](AdapterPair pair) { return level && level_of(pair) != level; });
      std::erase_if(pairs, [&](AdapterPair pair) { return is_busy_[pair.one] || is_busy_[pair.other]; });
      std::ranges::shuffle(pairs, random_);
      take_best(pairs);
    }
  }

  // Drops the busy ones that it comes upon, so that the pool stays quick to draw from.
  std::vector<AdapterPair> draw_partners(int adapter, std::vector<int>& pool, int level) {
    constexpr std::size_t most_drawn = 32;
    constexpr std::size_t enough = 8;
    std::vector<AdapterPair> pairs;
    for (std::size_t next = 0; next < std::min(pool.size(), most_drawn) && pairs.size() < enough;) {
      std::swap(pool[next], pool[next + random_() % (pool.size() - next)]);
      if (is_busy_[pool[next]]) {
        pool[next] = pool.back();
        pool.pop_back();
      } else if (const AdapterPair pair{adapter, pool[next++]}; may_pair(pair, level)) {
        pairs.push_back(pair);
      }
    }
    return pairs;
  }

  // Every other round may cross rails, since a leaf may have only one other leaf on its own.
  void pair_the_rest(int level) {
    Pools pools = pools_at(level);
    std::ranges::shuffle(adapters_, random_);
    std::ranges::stable_sort(adapters_, std::greater(), [&](int adapter) { return turns_[adapter]; });
    const bool prefers_rail = level == 1 || keeps_to_rails_ || rounds_.size() % 2 == 1;
    std::vector<int> refusals(is_busy_.size());  // By leaf. After a few, its uplinks have no room.
    for (const int adapter : adapters_) {
      constexpr int most_refusals = 3;
      const int leaf = graph_.leaf_of(adapter);
      if (is_busy_[adapter] || refusals[leaf] == most_refusals) continue;
      const int group = graph_.group(level, leaf);
      if (prefers_rail && take_best(draw_partners(adapter, pools[{group, rails_[adapter]}], level))) continue;
      if (!take_best(draw_partners(adapter, pools[{group, -1}], level))) ++refusals[leaf];
    }
  }

  void add_round(int level, bool fills_uplinks) {
    rounds_.push_back({fills_uplinks ? RoundKind::full_uplinks
                       : level == 1  ? RoundKind::within_leaf
                                     : RoundKind::between_leaves});
    is_busy_.assign(graph_.map().nodes.size(), false);
    load_.assign(2 * paths_.segments().size(), 0);
    for (const AdapterPair pair : repeated_) take_best({pair});
    seek_wanted_cables(fills_uplinks ? std::optional(level) : std::nullopt);
    pair_the_rest(level);
    if (rounds_.back().pairs.empty()) rounds_.pop_back();
  }

  Paths& paths_;
  const Graph& graph_;
  bool keeps_to_rails_;
  std::vector<int> adapters_;
  std::vector<int> rails_;  // These three are by node.
  std::vector<int> hosts_;
  std::vector<int> turns_;
  std::vector<int> wanted_;  // By cable, how often it is yet to be crossed.
  std::map<int, std::vector<AdapterPair>> pairs_by_cable_;
  std::vector<AdapterPair> repeated_;
  std::set<AdapterPair> used_;
  std::set<int> dead_;
  std::mt19937 random_;
  std::vector<FabricRound> rounds_;

  // Of the round that is being filled.
  std::vector<bool> is_busy_;
  std::vector<int> load_;  // By lane.
  std::vector<Hop> hops_;
};

}  // namespace

std::vector<FabricRound> plan_rounds(Paths& paths, const RoundTerms& terms) {
  return RoundPlanner(paths, terms, 1).first_rounds();
}

std::vector<FabricRound> plan_rounds_again(Paths& paths, const RoundTerms& terms, const Doubts& doubts) {
  if (doubts.cables.empty() && doubts.odd_pairs.empty() && doubts.full_levels.empty()) return {};
  return RoundPlanner(paths, terms, 2).later_rounds(doubts);
}

}  // namespace mndiag::topology
