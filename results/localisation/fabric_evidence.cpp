#include "results/localisation/fabric_evidence.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>
#include <unordered_map>

namespace mndiag::localisation {
namespace {

// A part is slow if its typical trial is this many spreads so. Contended ones are many, and judged together.
constexpr double spreads_alone = 3;
constexpr double spreads_contended = 1.25;
constexpr double least_contended_deficit = 0.04;
// Where all are equally slow, they must be under this share of the design.
constexpr double share_of_design = 0.6;
// However transfers are hashed, no more than this many meet on one cable beyond their fair share.
constexpr int most_collisions = 6;
constexpr std::size_t fewest_for_a_baseline = 4;

// By the deciles, which see a second cluster that the median's deviation would pass over.
Baseline centre_and_width(std::vector<double> rates) {
  constexpr double spreads_between_deciles = 2.563;
  std::ranges::sort(rates);
  const std::size_t tenth = rates.size() / 10;
  const double width = (rates[rates.size() - 1 - tenth] - rates[tenth]) / spreads_between_deciles;
  return {rates[rates.size() / 2],
          std::max(width * (1 + 1 / std::sqrt(static_cast<double>(rates.size()))), least_spread)};
}

}  // namespace

FabricEvidence::FabricEvidence(topology::Paths& paths, std::span<const FabricTrial> trials, double least_loss)
    : trials_(trials),
      least_deficit_(std::max(least_deficit, -std::log(1 - least_loss))),
      least_spread_(-std::log(1 - least_loss) / 1.5),
      knows_speeds_(paths.knows_speeds()) {
  std::vector<std::size_t> order(trials.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::size_t trial) { return trials[trial].round; });
  for_each_run(
      std::span<const std::size_t>(order),
      [&](std::size_t one, std::size_t other) { return trials[one].round == trials[other].round; },
      [&](std::span<const std::size_t> round) { trace_round(paths, round); });

  std::map<std::tuple<int, int, bool, long, long>, int> numbers;
  for (std::uint32_t position = 0; position < passages.size(); ++position) {
    const Passage& passage = passages[position];
    const FabricTrial& trial = trials[observations[position].trial];
    // Without speeds, only the number of transfers tells which leaves are alike.
    const long crowd = knows_speeds_ ? 0 : std::lround(2 * std::log2(passage.hashed_with));
    const auto [entry, is_new] = numbers.try_emplace(
        {passage.level, trial.kind, passage.is_contended, std::lround(12 * passage.design_rate), crowd},
        groups_.size());
    if (is_new) groups_.emplace_back();
    observations[position].group = entry->second;
    if (!trial.failed && trial.rate) groups_[entry->second].members.push_back(position);
  }
  for (Group& group : groups_) group.normal = estimate_baseline(rates_of(group, {}), 0);
  grade();
}

void FabricEvidence::trace_round(topology::Paths& paths, std::span<const std::size_t> round) {
  struct Lane {
    double load = 0;
    int transfers = 0;
    double pressure = 0;
  };
  std::unordered_map<std::size_t, Lane> lanes;
  std::vector<std::vector<topology::Hop>> routes;
  for (const std::size_t number : round) {
    const FabricTrial& trial = trials_[number];
    const std::size_t stripes = std::max(trial.one.size(), trial.other.size());
    const std::vector<topology::Hop>& hops = routes.emplace_back(trial.hops(paths));
    for (const topology::Hop hop : hops) {
      Lane& lane = lanes[hop.lane()];
      if (trial.failed) continue;  // It took nothing from the others.
      lane.load += 1 / static_cast<double>(stripes);
      ++lane.transfers;
    }
  }
  // Segments may share cables, where a leaf lacks one that its peers have.
  const auto& segments = paths.segments();
  std::vector<double> pressures(2 * paths.graph().map().cables.size());
  for (const auto& [number, lane] : lanes) {
    for (const int cable : segments[number / 2].cables)
      pressures[2 * cable + number % 2] += lane.load / segments[number / 2].capacity;
  }
  for (auto& [number, lane] : lanes) {
    for (const int cable : segments[number / 2].cables)
      lane.pressure = std::max(lane.pressure, pressures[2 * cable + number % 2]);
  }

  const topology::Graph& graph = paths.graph();
  for (std::size_t at = 0; at < round.size(); ++at) {
    const FabricTrial& trial = trials_[round[at]];
    Passage passage{.pair = {std::min(trial.one[0], trial.other[0]), std::max(trial.one[0], trial.other[0])},
                    .level = graph.meeting_level(graph.leaf_of(trial.one[0]), graph.leaf_of(trial.other[0])),
                    .design_rate = routes[at].empty() ? 0 : deficit_of_a_failure};
    double own_limit = deficit_of_a_failure;
    double shared_limit = deficit_of_a_failure;
    for (const topology::Hop hop : routes[at]) {
      const Lane& lane = lanes.at(hop.lane());
      const topology::Segment& segment = segments[hop.segment];
      const double limit = trial.failed ? 0 : -std::log(lane.pressure);
      (lane.transfers > 1 ? shared_limit : own_limit) =
          std::min(lane.transfers > 1 ? shared_limit : own_limit, limit);
      if (segment.is_hidden && !trial.failed)
        passage.hashed_with = std::max(passage.hashed_with, lane.transfers);
      // A transfer that is hashed has only one of the cables.
      const double of_one_cable = std::log(segment.capacity / static_cast<double>(segment.cables.size()));
      passage.design_rate =
          std::min({passage.design_rate, limit, segment.cables.size() > 1 ? of_one_cable : limit});
      const auto known = std::ranges::find(passage.crossings, hop.segment, &Crossing::segment);
      if (known == passage.crossings.end()) {
        passage.crossings.push_back({hop.segment, static_cast<float>(limit)});
      } else {
        known->limit = std::min(known->limit, static_cast<float>(limit));
      }
    }
    passage.is_contended = passage.hashed_with > 1 || shared_limit < own_limit - 0.01;
    passage.round = trial.round;
    observations.push_back(
        {.trial = round[at], .from = trial.one[0], .to = trial.other[0], .retest = trial.retest});
    passages.push_back(std::move(passage));
  }
}

std::vector<double> FabricEvidence::rates_of(const Group& group, const std::vector<bool>& left_out) const {
  constexpr double tiniest_rate = 1e-30;
  std::vector<double> rates;
  for (const auto position : group.members) {
    if (left_out.empty() || !left_out[position])
      rates.push_back(std::log(std::max(*trials_[observations[position].trial].rate, tiniest_rate)) -
                      passages[position].design_rate);
  }
  return rates;
}

void FabricEvidence::grade_again(const std::vector<bool>& explained) {
  for (Group& group : groups_) {
    std::vector<double> rates = rates_of(group, explained);
    if (rates.size() >= fewest_for_a_baseline && !group.is_by_design)
      group.normal = centre_and_width(std::move(rates));
  }
  grade();
}

// Transfers that share known routes unevenly may exceed their share, and that is no standard for the others.
// Where all fall short alike, which hashing does not cause, they have no sound peers, and the design counts.
void FabricEvidence::hold_to_design(Group& group, const Group& reference) const {
  const Passage& example = passages[group.members.front()];
  const Passage& best = passages[reference.members.front()];
  if (!knows_speeds_ || trials_[observations[group.members.front()].trial].kind !=
                            trials_[observations[reference.members.front()].trial].kind)
    return;
  if (example.is_contended) group.normal.centre = std::min(group.normal.centre, reference.normal.centre);
  const bool is_even = example.hashed_with == 1 ||
                       centre_and_width(rates_of(group, {})).spread < 1.5 * reference.normal.spread + 0.05;
  if (example.level > best.level && is_even && group.members.size() >= fewest_for_a_baseline &&
      group.normal.centre < reference.normal.centre + std::log(share_of_design)) {
    group.normal.centre = reference.normal.centre;
    group.is_by_design = true;
  }
}

void FabricEvidence::grade() {
  // The lowest level at which transfers had their cables to themselves shows what an adapter does, and the
  // noise.
  const Group* reference = nullptr;
  const auto merit = [&](const Group& group) {
    const Passage& example = passages[group.members.front()];
    return std::tuple(!example.is_contended, -example.level, group.members.size());
  };
  for (const Group& group : groups_) {
    if (!group.members.empty() && (reference == nullptr || merit(group) > merit(*reference)))
      reference = &group;
  }
  for (Group& group : groups_) {
    if (group.members.empty() || &group == reference) continue;
    group.normal.spread = std::max(group.normal.spread, reference->normal.spread);
    hold_to_design(group, *reference);
  }

  std::set<std::pair<topology::AdapterPair, bool>> fates;
  for (std::size_t position = 0; position < passages.size(); ++position) {
    Passage& passage = passages[position];
    Observation& seen = observations[position];
    const FabricTrial& trial = trials_[seen.trial];
    const Group& group = groups_[seen.group];
    const double normal = group.normal.centre + passage.design_rate;
    passage.normal_rate = group.members.empty() ? passage.design_rate : normal - reference->normal.centre;
    passage.is_by_design = group.is_by_design;
    seen.spread = group.normal.spread;
    passage.least_deficit =
        std::max(least_deficit_, passage.is_contended
                                     ? std::max(least_contended_deficit, spreads_contended * seen.spread)
                                     : spreads_alone * seen.spread);
    seen.deficit = trial.failed ? deficit_of_a_failure
                   : trial.rate ? normal - std::log(std::max(*trial.rate, 1e-30))
                                : 0;
    // Where such a loss is tolerated, single trials stray further than the deciles show.
    seen.spread = std::max(seen.spread, least_spread_);
    seen.oddness = std::clamp(seen.deficit / seen.spread, -clearly_odd, clearly_odd);
    const double bad_luck = std::log(std::min<double>(1.5 * passage.hashed_with, most_collisions));
    passage.stands_out = seen.oddness >= beyond_noise && (!passage.is_contended || seen.deficit > bad_luck);
    passage.is_repeat = !fates.emplace(passage.pair, passage.stands_out).second;
  }
}

}  // namespace mndiag::localisation
