#include "results/localisation/fabric_evidence.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <numeric>
#include <set>
#include <unordered_map>
#include <utility>

namespace mndiag::localisation {
namespace {

// A part is slow if its typical trial is this many spreads so. Contended ones are many, and judged together.
constexpr double spreads_alone = 3;
constexpr double spreads_contended = 1.25;
constexpr double spreads_of_hashing = 2.5;
constexpr double least_contended_deficit = 0.04;
// Where all are equally slow, they must be under this share of the design.
constexpr double share_of_design = 0.6;
// However transfers are hashed, no more than this many meet on one cable beyond their fair share.
constexpr int most_collisions = 6;
constexpr std::size_t fewest_for_a_baseline = 3;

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
    : graph_(paths.graph()),
      trials_(trials),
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
  if (const Group* reference = reference_group(); reference != nullptr) {
    const double fastest = fastest_cluster(*reference, std::numeric_limits<double>::infinity()).centre;
    for (Group& group : groups_) group.normal = fastest_cluster(group, fastest);
  }
  grade();
}

// A few rates cannot show their own spread, so those that are far below the best are left out beforehand. The
// best are taken to be no faster than `ceiling`.
Baseline FabricEvidence::fastest_cluster(const Group& group, double ceiling) const {
  std::vector<double> rates = rates_of(group, {});
  if (rates.empty()) return {};
  std::ranges::sort(rates, std::greater());
  const Passage& example = passages[group.members.front()];
  const double reach =
      std::max({beyond_any_noise, example.is_contended ? example.bad_luck : 0, 3 * least_spread_});
  const double floor = std::min(rates[rates.size() / 10], ceiling) - reach;
  std::erase_if(rates, [&](double rate) { return rate < floor; });
  return estimate_baseline(std::move(rates), 0);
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

  for (std::size_t at = 0; at < round.size(); ++at) {
    const FabricTrial& trial = trials_[round[at]];
    Passage passage{
        .pair = {std::min(trial.one[0], trial.other[0]), std::max(trial.one[0], trial.other[0])},
        .level = graph_.meeting_level(graph_.leaf_of(trial.one[0]), graph_.leaf_of(trial.other[0])),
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
      const auto way = static_cast<Ways>(1U << hop.lane() % 2);
      if (known == passage.crossings.end()) {
        passage.crossings.push_back({hop.segment, static_cast<float>(limit), way});
      } else {
        known->ways |= way;
        known->limit = std::min(known->limit, static_cast<float>(limit));
      }
    }
    passage.is_contended = passage.hashed_with > 1 || shared_limit < own_limit - 0.01;
    passage.round = trial.round;
    passage.bad_luck = std::log(std::min<double>(1.5 * passage.hashed_with, most_collisions));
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

void FabricEvidence::grade_again(std::vector<bool> explained, std::vector<bool> not_by_hashing) {
  // However many there are, these must not become the noise.
  for (std::size_t position = 0; position < explained.size(); ++position) {
    if (passages[position].stands_out && observations[position].deficit > beyond_any_noise)
      explained[position] = not_by_hashing[position] = true;
  }
  for (Group& group : groups_) {
    std::vector<double> rates = rates_of(group, explained);
    if (rates.size() > fewest_for_a_baseline && !group.is_by_design)
      group.normal = centre_and_width(std::move(rates));
  }
  for (int level = 2; level <= graph_.depth(); ++level) allow_for_hashing(level, not_by_hashing);
  grade();
}

// No fault of a switch sets apart the transfers between the same two leaves. Zero if too few can be compared.
double FabricEvidence::spread_between_same_leaves(int level, const std::vector<bool>& left_out) const {
  constexpr double spreads_to_ninth_decile_of_gaps = 1.645 * std::numbers::sqrt2;
  std::map<std::tuple<int, int, int>, double> latest;
  std::vector<double> gaps;
  for (std::size_t position = 0; position < passages.size(); ++position) {
    const Passage& passage = passages[position];
    if (passage.level != level || passage.hashed_with == 1 || left_out[position]) continue;
    const auto [one, other] =
        std::minmax({graph_.leaf_of(passage.pair.one), graph_.leaf_of(passage.pair.other)});
    const Observation& seen = observations[position];
    const auto [entry, is_first] = latest.try_emplace({one, other, seen.group}, seen.deficit);
    if (!is_first) gaps.push_back(std::abs(seen.deficit - std::exchange(entry->second, seen.deficit)));
  }
  std::ranges::sort(gaps);
  return gaps.empty() ? 0 : gaps[gaps.size() - 1 - gaps.size() / 10] / spreads_to_ninth_decile_of_gaps;
}

// Where transfers collide, the fastest are only lucky, and what the first cover made of the rest counts for
// nothing. A group of a few has no norm of its own.
void FabricEvidence::allow_for_hashing(int level, const std::vector<bool>& left_out) {
  constexpr double least_sign_of_hashing = 0.08;
  constexpr std::size_t few = 12;
  std::vector<Group*> contended;
  for (Group& group : groups_) {
    if (!group.members.empty() && passages[group.members[0]].level == level &&
        passages[group.members[0]].is_contended)
      contended.push_back(&group);
  }
  if (contended.empty()) return;
  const double spread = spread_between_same_leaves(level, left_out);
  const double noise = 1.3 * reference_group()->normal.spread;
  const double hashing = std::sqrt(std::max(0.0, spread * spread - noise * noise));
  for (Group* group : contended) {
    std::vector<double> rates = rates_of(*group, left_out);
    if (hashing < least_sign_of_hashing || rates.empty()) continue;
    if (group->is_by_design && rates.size() < few) continue;
    group->normal = {median(std::move(rates)), spread};
    group->hashing = hashing;
    group->is_by_design = false;
  }
  const Group& largest =
      **std::ranges::max_element(contended, {}, [](const Group* group) { return group->members.size(); });
  for (Group* group : contended) {
    if (group->members.size() >= few) continue;
    group->normal = {std::min(group->normal.centre, largest.normal.centre),
                     std::max(group->normal.spread, largest.normal.spread)};
    group->hashing = largest.hashing;
  }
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
  const std::vector<double> rates = rates_of(group, {});
  const auto at_design = std::ranges::count_if(
      rates, [&](double rate) { return rate > reference.normal.centre - 2 * reference.normal.spread; });
  // Most may be slow, as behind one spine of two.
  if (!example.is_contended && 20 * at_design > std::ssize(rates))
    group.normal.centre =
        std::max(group.normal.centre, reference.normal.centre - reference.normal.spread / 2);
  const bool is_even = example.hashed_with == 1 ||
                       group.normal.centre < reference.normal.centre - example.bad_luck - 0.2 ||
                       (group.hashing == 0 && 50 * at_design < std::ssize(rates) &&
                        centre_and_width(rates).spread < 1.5 * reference.normal.spread + 0.05);
  if (example.level > best.level && is_even &&
      group.members.size() >= (example.is_contended ? 4 : 1) * fewest_for_a_baseline &&
      group.normal.centre < reference.normal.centre + std::log(share_of_design)) {
    group.normal.centre = reference.normal.centre;
    group.is_by_design = true;
  }
}

// The lowest level at which transfers had their cables to themselves shows what an adapter does, and the
// noise. Null if no trial has a rate.
const FabricEvidence::Group* FabricEvidence::reference_group() const {
  const Group* reference = nullptr;
  const auto merit = [&](const Group& group) {
    const Passage& example = passages[group.members.front()];
    return std::tuple(!example.is_contended, -example.level, group.members.size());
  };
  for (const Group& group : groups_) {
    if (!group.members.empty() && (reference == nullptr || merit(group) > merit(*reference)))
      reference = &group;
  }
  return reference;
}

void FabricEvidence::grade() {
  const Group* reference = reference_group();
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
                                     ? std::max({least_contended_deficit, spreads_contended * seen.spread,
                                                 spreads_of_hashing * group.hashing})
                                     : spreads_alone * seen.spread);
    seen.deficit = trial.failed ? deficit_of_a_failure
                   : trial.rate ? normal - std::log(std::max(*trial.rate, 1e-30))
                                : 0;
    // Where such a loss is tolerated, single trials stray further than the deciles show.
    seen.spread = std::max(seen.spread, least_spread_);
    seen.oddness = std::clamp(seen.deficit / seen.spread, -clearly_odd, clearly_odd);
    passage.stands_out =
        seen.oddness >= beyond_noise && (!passage.is_contended || seen.deficit > passage.bad_luck);
    passage.is_repeat = !fates.emplace(passage.pair, passage.stands_out).second;
  }
}

}  // namespace mndiag::localisation
