#include "results/localisation/graded_trials.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <tuple>

#include "results/localisation/baseline.hpp"

namespace mndiag::localisation {
namespace {

constexpr std::size_t enough_repeated_pairs = 2;
constexpr std::size_t enough_retests = 8;
constexpr std::size_t enough_references = 4;
// The median standard deviation of two or three normal samples, over the true one.
constexpr double small_sample_bias = 0.75;
// Stands in for a rate of zero, which has no logarithm.
constexpr double tiniest_rate = 1e-30;

Observation observe(const Trial& trial, std::size_t position, std::size_t first_retest, double deficit) {
  return {position, trial.from,         trial.to, trial.group, position >= first_retest,
          false,    trial.over_network, deficit};
}

void sort_canonically(GradedTrials& evidence) {
  std::ranges::sort(evidence, {}, [](const Observation& seen) {
    return std::tie(seen.retest, seen.group, seen.from, seen.to, seen.deficit);
  });
}

// Until a group is graded, its deficits are against a rate of one.
double log_rate(const Observation& ungraded) { return -ungraded.deficit; }

// The noise between repeats of one pair, which no steady fault can hide. Zero if there are too few.
double spread_of_repeats(std::span<Observation> group) {
  std::vector<double> spreads;
  const auto same_pair = [](const auto& a, const auto& b) { return a.from == b.from && a.to == b.to; };
  for_each_run(group, same_pair, [&](std::span<Observation> repeats) {
    if (repeats.size() < 2) return;
    std::vector<double> values(repeats.size());
    std::ranges::transform(repeats, values.begin(), log_rate);
    spreads.push_back(standard_deviation(values));
  });
  return spreads.size() < enough_repeated_pairs ? 0 : median(std::move(spreads)) / small_sample_bias;
}

bool crosses_racks(std::span<const Place> places, const Observation& seen) {
  return places[seen.from].rack != places[seen.to].rack;
}

struct Sample {
  std::vector<double> all;
  std::vector<double> references;

  void add(const Observation& seen) {
    all.push_back(log_rate(seen));
    if (seen.reference) references.push_back(log_rate(seen));
  }

  Baseline baseline(double noise) const {
    if (references.size() < enough_references) return estimate_baseline(all, noise);
    return widen_for_tail(estimate_baseline(references, noise), references);
  }
};

struct RackBaselines {
  Baseline within;
  Baseline across;
};

// If even the best transfers between racks are slower than those within, that is the network's design.
// Telling so takes three racks: two have a single boundary, with none to compare it with.
RackBaselines baselines_of(std::span<const Place> places, std::span<Observation> group, bool many_racks,
                           double noise) {
  Sample within;
  Sample across;
  Sample whole;
  for (const Observation& seen : group) {
    (crosses_racks(places, seen) ? across : within).add(seen);
    whole.add(seen);
  }
  if (many_racks && !within.all.empty() && !across.all.empty()) {
    const RackBaselines apart{within.baseline(noise), across.baseline(noise)};
    if (apart.within.centre - apart.across.centre > apart.across.spread) return apart;
  }
  const Baseline shared = whole.baseline(noise);
  return {shared, shared};
}

// A few stray retests, such as those of a failed cause, have no baseline to confirm or clear anything.
void drop_small_retest_groups(GradedTrials& evidence) {
  std::set<int> small;
  for_each_run(std::span{evidence}, same_group, [&](std::span<Observation> group) {
    if (group.front().retest && group.size() < enough_retests) small.insert(group.front().group);
  });
  std::erase_if(evidence, [&](const Observation& seen) { return seen.retest && small.contains(seen.group); });
}

// A small first group can look quiet by chance, yet is no quieter than retests, which run alone. Returns the
// least noise of a retest group, by whether it is over the network.
std::map<bool, double> quietest_retests(GradedTrials& evidence) {
  std::map<bool, double> quietest;
  for_each_run(std::span{evidence}, same_group, [&](std::span<Observation> group) {
    if (!group.front().retest) return;
    const double noise = spread_of_repeats(group);
    double& least = quietest.try_emplace(group.front().over_network, noise).first->second;
    least = std::min(least, noise);
  });
  return quietest;
}

void grade(std::span<const Place> places, std::span<Observation> group, const RackBaselines& baselines) {
  for (Observation& seen : group) {
    const Baseline& normal = crosses_racks(places, seen) ? baselines.across : baselines.within;
    seen.deficit += normal.centre;
    seen.spread = normal.spread;
    seen.oddness = std::clamp(seen.deficit / normal.spread, -clearly_odd, clearly_odd);
  }
}

bool has_many_racks(std::span<const Place> places) {
  std::set<int> racks;
  for (const Place& place : places) racks.insert(place.rack);
  return racks.size() >= 3;
}

}  // namespace

GradedTrials failure_evidence(std::span<const Trial> trials, std::size_t first_retest) {
  GradedTrials evidence;
  if (std::ranges::none_of(trials, &Trial::failed)) return evidence;
  evidence.reserve(trials.size());
  for (std::size_t position = 0; position < trials.size(); ++position) {
    const Trial& trial = trials[position];
    evidence.push_back(observe(trial, position, first_retest, trial.failed ? 1 : 0));
    evidence.back().oddness = trial.failed ? clearly_odd : 0;
  }
  sort_canonically(evidence);
  return evidence;
}

GradedTrials speed_evidence(std::span<const Place> places, std::span<const Trial> trials,
                            const std::vector<bool>& references) {
  const std::size_t first_retest = trials.size() - references.size();
  GradedTrials evidence;
  evidence.reserve(trials.size());
  for (std::size_t position = 0; position < trials.size(); ++position) {
    const Trial& trial = trials[position];
    if (trial.failed || !trial.rate || !std::isfinite(*trial.rate)) continue;
    evidence.push_back(
        observe(trial, position, first_retest, -std::log(std::max(*trial.rate, tiniest_rate))));
    evidence.back().reference = position >= first_retest && references[position - first_retest];
  }
  sort_canonically(evidence);
  drop_small_retest_groups(evidence);
  const bool many_racks = has_many_racks(places);
  auto least_noise = quietest_retests(evidence);
  for_each_run(std::span{evidence}, same_group, [&](std::span<Observation> group) {
    const double noise = std::max(spread_of_repeats(group), least_noise[group.front().over_network]);
    grade(places, group, baselines_of(places, group, many_racks, noise));
  });
  return evidence;
}

}  // namespace mndiag::localisation
