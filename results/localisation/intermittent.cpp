#include "results/localisation/intermittent.hpp"

#include <algorithm>
#include <map>
#include <set>

namespace mndiag::localisation {
namespace {

constexpr std::size_t too_many_for_coincidence = 3;

// For each unit, the explanations all of whose trials start or end in it.
using Meetings = std::map<int, std::vector<std::size_t>>;

Meetings meetings_at(const Layout& layout, Tier tier, const GradedTrials& evidence,
                     const std::vector<Explanation>& found) {
  Meetings meetings;
  for (std::size_t index = 0; index < found.size(); ++index) {
    const Positions& explained = found[index].explained;
    const Observation& first = evidence[explained.front()];
    for (const int unit : std::set{layout.unit_of(tier, first.from), layout.unit_of(tier, first.to)}) {
      const auto passes_unit = [&](auto position) {
        return layout.unit_of(tier, evidence[position].from) == unit ||
               layout.unit_of(tier, evidence[position].to) == unit;
      };
      if (std::ranges::all_of(explained, passes_unit)) meetings[unit].push_back(index);
    }
  }
  return meetings;
}

Explanation combined(const std::vector<Explanation>& found, const std::vector<std::size_t>& members) {
  Explanation whole;
  for (const std::size_t member : members) {
    const auto& [candidates, explained] = found[member];
    whole.explained.insert(whole.explained.end(), explained.begin(), explained.end());
    for (const Part& part : candidates) add_candidate(whole.candidates, part);
  }
  return whole;
}

Part shared_part(const Layout& layout, Tier tier, int unit, const Positions& explained,
                 const GradedTrials& evidence) {
  Part part = layout.part_of(tier, unit, all_over_network(explained, evidence));
  const auto always = [&](int Observation::*end) {
    return std::ranges::all_of(explained,
                               [&](auto at) { return layout.unit_of(tier, evidence[at].*end) == unit; });
  };
  if (always(&Observation::from) != always(&Observation::to)) {
    part.direction = always(&Observation::from) ? Direction::send : Direction::receive;
  }
  return part;
}

// Otherwise some of the host's devices, or one of its links, would be the smaller claim.
bool involves_whole_host(const Layout& layout, int host, const Positions& explained,
                         const GradedTrials& evidence) {
  std::map<int, std::set<int>> peer_hosts;
  for (const auto position : explained) {
    const Observation& seen = evidence[position];
    if (layout.together(Tier::host, {seen.from, seen.to})) continue;
    peer_hosts[seen.from].insert(layout.unit_of(Tier::host, seen.to));
    peer_hosts[seen.to].insert(layout.unit_of(Tier::host, seen.from));
  }
  const auto& ranks = layout.ranks_of(Tier::host, host);
  return ranks.size() > 1 &&
         std::ranges::all_of(ranks, [&](int rank) { return peer_hosts[rank].size() > 1; });
}

bool passed_a_retest(int rank, const GradedTrials& evidence) {
  return std::ranges::any_of(evidence, [&](const Observation& seen) {
    return seen.retest && seen.oddness < clearly_odd && (seen.from == rank || seen.to == rank);
  });
}

// Offers each meeting of at least `least` explanations, the largest first, to `rename(unit, whole)`,
// which sets the candidates of their union and returns whether to keep it.
template <typename Rename>
void merge_meetings(const Meetings& meetings, std::size_t least, std::vector<Explanation>& found,
                    Rename rename) {
  std::vector<std::pair<int, std::vector<std::size_t>>> by_size(meetings.begin(), meetings.end());
  std::ranges::stable_sort(by_size, std::greater{},
                           [](const auto& meeting) { return meeting.second.size(); });
  for (auto& [unit, members] : by_size) {
    std::erase_if(members, [&](std::size_t member) { return found[member].explained.empty(); });
    if (members.size() < least) continue;
    Explanation whole = combined(found, members);
    if (!rename(unit, whole)) continue;
    for (const std::size_t member : members) found[member] = {};
    found.push_back(std::move(whole));
  }
  std::erase_if(found, [](const Explanation& merged) { return merged.explained.empty(); });
}

}  // namespace

void explain_stray_failures(const Layout& layout, const GradedTrials& evidence,
                            std::vector<Explanation>& found) {
  std::vector<bool> taken(evidence.size());
  for (Explanation& steady : found) {
    std::erase_if(steady.explained, [&](auto position) { return evidence[position].oddness < clearly_odd; });
    for (const auto position : steady.explained) taken[position] = true;
  }
  std::map<Pair, Positions> strays;
  for (std::uint32_t position = 0; position < evidence.size(); ++position) {
    const Observation& seen = evidence[position];
    if (taken[position] || seen.oddness < clearly_odd) continue;
    strays[{std::min(seen.from, seen.to), std::max(seen.from, seen.to)}].push_back(position);
  }
  for (auto& [pair, explained] : strays) {
    std::vector<Part> candidates;
    for (const int rank : {pair.from, pair.to}) {
      add_candidate(candidates, shared_part(layout, Tier::device, rank, explained, evidence));
    }
    if (pair.from != pair.to)
      add_candidate(candidates, layout.part_between(Tier::device, pair.from, pair.to));
    found.push_back({std::move(candidates), std::move(explained)});
  }
}

void merge_by_shared_part(const Layout& layout, const GradedTrials& evidence,
                          std::vector<Explanation>& found) {
  for (const Tier tier : {Tier::host, Tier::device}) {
    const auto rename = [&](int unit, Explanation& whole) {
      whole.candidates = {shared_part(layout, tier, unit, whole.explained, evidence)};
      return tier == Tier::device || involves_whole_host(layout, unit, whole.explained, evidence);
    };
    merge_meetings(meetings_at(layout, tier, evidence, found), too_many_for_coincidence, found, rename);
  }
}

void merge_failures_that_meet(const Layout& layout, const GradedTrials& evidence,
                              std::vector<Explanation>& found) {
  std::set<int> named;
  for (const auto& [candidates, explained] : found) {
    if (candidates.size() == 1 && candidates.front().ranks.size() == 1)
      named.insert(candidates.front().ranks.front());
  }
  const auto rename = [&](int rank, Explanation& whole) {
    if (passed_a_retest(rank, evidence)) return false;
    std::erase_if(whole.candidates,
                  [&](const Part& part) { return named.contains(rank) || part.ranks == std::vector{rank}; });
    add_candidate(whole.candidates, shared_part(layout, Tier::device, rank, whole.explained, evidence));
    return true;
  };
  merge_meetings(meetings_at(layout, Tier::device, evidence, found), 2, found, rename);
}

}  // namespace mndiag::localisation
