#include "results/localisation/localise.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "results/localisation/baseline.hpp"
#include "results/localisation/footprint.hpp"
#include "results/localisation/groups.hpp"
#include "results/localisation/intermittent.hpp"

namespace mndiag::localisation {
namespace {

// In spreads, for a cause's typical trial. The first is lenient because the retests have the last word.
constexpr double oddness_to_suspect = 2;
constexpr double oddness_to_confirm = 3;
constexpr std::size_t retests_to_confirm = 3;

std::vector<double> values_of(double Observation::*field, const Explanation& found,
                              const GradedTrials& evidence, bool of_retests) {
  std::vector<double> values;
  for (const auto position : found.explained) {
    if (evidence[position].retest == of_retests) values.push_back(evidence[position].*field);
  }
  return values;
}

bool is_suspected(const Explanation& found, const GradedTrials& evidence) {
  const auto first = values_of(&Observation::oddness, found, evidence, false);
  return !first.empty() && median(first) >= oddness_to_suspect;
}

bool is_confirmed(const Explanation& found, const GradedTrials& evidence) {
  const auto retests = values_of(&Observation::oddness, found, evidence, true);
  const auto agreeing = static_cast<std::size_t>(
      std::ranges::count_if(retests, [](double oddness) { return oddness >= oddness_to_confirm; }));
  if (agreeing < retests_to_confirm || 4 * agreeing < 3 * retests.size()) return false;
  // Retests are few, and can look quiet by chance.
  return median(values_of(&Observation::deficit, found, evidence, true)) >=
         oddness_to_suspect * median(values_of(&Observation::spread, found, evidence, false));
}

Cause cause_from(const Explanation& found, const GradedTrials& evidence) {
  Cause cause{.candidates = found.candidates};
  cause.trials.reserve(found.explained.size());
  for (const auto position : found.explained) cause.trials.push_back(evidence[position].trial);
  std::ranges::sort(cause.trials);
  return cause;
}

void add_failed_causes(const Layout& layout, GradedTrials evidence, std::vector<Cause>& causes) {
  std::set<std::size_t> of_groups;
  for (const Explanation& group : explain_by_groups(layout, evidence)) {
    Cause& cause = causes.emplace_back(cause_from(group, evidence));
    cause.is_group = true;
    of_groups.insert(cause.trials.begin(), cause.trials.end());
  }
  std::erase_if(evidence, [&](const Observation& seen) { return of_groups.contains(seen.trial); });

  auto found = explain(layout, evidence);
  explain_stray_failures(layout, evidence, found);
  merge_by_shared_part(layout, evidence, found);
  merge_failures_that_meet(layout, evidence, found);
  for (const Explanation& explanation : found) causes.push_back(cause_from(explanation, evidence));
}

void add_slow_causes(const Layout& layout, const GradedTrials& evidence, bool retested,
                     std::vector<Cause>& causes) {
  auto found = explain(layout, evidence);
  std::erase_if(found, [&](const Explanation& explanation) {
    return !is_suspected(explanation, evidence) || (retested && !is_confirmed(explanation, evidence));
  });
  merge_by_shared_part(layout, evidence, found);
  for (const Explanation& explanation : found) {
    Cause& cause = causes.emplace_back(cause_from(explanation, evidence));
    cause.slow = true;
    cause.ratio = std::exp(-median(values_of(&Observation::deficit, explanation, evidence, retested)));
  }
}

std::vector<bool> which_failed_again(const Footprints& footprints, std::size_t causes,
                                     std::span<const Trial> retests) {
  std::vector<bool> again(causes);
  for (const Trial& retest : retests) {
    if (!retest.failed) continue;
    footprints.for_each_covering({retest.from, retest.to}, [&](std::size_t cause) { again[cause] = true; });
  }
  return again;
}

// A failure that did not come back keeps its first cause: retests that all pass clear nothing.
std::vector<Cause> revise_failed_causes(const Layout& layout, std::span<const Trial> trials,
                                        std::size_t first_retest, const std::vector<Cause>& first_causes,
                                        const Footprints& footprints) {
  const auto again = which_failed_again(footprints, first_causes.size(), trials.subspan(first_retest));
  std::vector<Cause> causes;
  std::vector<bool> settled(trials.size());
  for (std::size_t at = 0; at < first_causes.size(); ++at) {
    if (first_causes[at].slow || again[at]) continue;
    causes.push_back(first_causes[at]);
    for (const std::size_t trial : first_causes[at].trials) settled[trial] = true;
  }
  GradedTrials evidence = failure_evidence(trials, first_retest);
  std::erase_if(evidence, [&](const Observation& seen) { return settled[seen.trial]; });
  add_failed_causes(layout, std::move(evidence), causes);
  return causes;
}

std::vector<bool> which_are_references(const Footprints& footprints, std::span<const Trial> retests) {
  std::vector<bool> references(retests.size(), true);
  for (std::size_t at = 0; at < retests.size(); ++at) {
    footprints.for_each_covering({retests[at].from, retests[at].to},
                                 [&](std::size_t) { references[at] = false; });
  }
  return references;
}

}  // namespace

bool crosses(const Part& part, int from, int to) {
  return std::ranges::binary_search(part.ranks, from) != std::ranges::binary_search(part.ranks, to);
}

std::vector<Cause> localise(std::span<const Place> places, std::span<const Trial> trials) {
  using namespace localisation;
  const Layout layout{places};
  std::vector<Cause> causes;
  add_failed_causes(layout, failure_evidence(trials, trials.size()), causes);
  add_slow_causes(layout, speed_evidence(places, trials), false, causes);
  return causes;
}

std::vector<Cause> localise_with_retests(std::span<const Place> places, std::span<const Trial> trials,
                                         std::size_t first_retest) {
  using namespace localisation;
  const Layout layout{places};
  first_retest = std::min(first_retest, trials.size());
  const auto first_causes = localise(places, trials.first(first_retest));
  const Footprints footprints{layout, first_causes, trials};
  auto causes = revise_failed_causes(layout, trials, first_retest, first_causes, footprints);
  if (std::ranges::any_of(first_causes, &Cause::slow)) {
    const auto references = which_are_references(footprints, trials.subspan(first_retest));
    if (!references.empty())
      add_slow_causes(layout, speed_evidence(places, trials, references), true, causes);
  }
  return causes;
}

}  // namespace mndiag::localisation
