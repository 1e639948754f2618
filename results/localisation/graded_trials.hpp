// Grades trials on one scale, so that failures and slowness are explained by the same search.
#pragma once

#include <span>
#include <vector>

#include "results/localisation/localise.hpp"

namespace mndiag::localisation {

// Beyond this many spreads a trial is simply odd: one wild value counts no more than one failure.
inline constexpr double clearly_odd = 6;

struct Observation {
  std::size_t trial = 0;  // Its position in the input.
  int from = 0;
  int to = 0;
  int group = 0;
  bool retest = false;
  bool reference = false;
  bool over_network = false;
  double deficit = 0;  // log(normal rate / rate). One for a failure.
  double spread = 0;   // Of the normal rates of its group.
  double oddness = 0;  // The deficit in spreads, within ±clearly_odd.
};

// Sorted by group and then by pair, whatever the order of the trials.
using GradedTrials = std::vector<Observation>;

// Failed trials are clearly odd and all others are normal. Empty if none failed.
GradedTrials failure_evidence(std::span<const Trial> trials, std::size_t first_retest);

// The trials that have a rate, each against the baseline of its group.
// `references` has an entry for each of the last trials, the retests: whether it passes no suspect.
GradedTrials speed_evidence(std::span<const Place> places, std::span<const Trial> trials,
                            const std::vector<bool>& references = {});

// Calls `visit` with each longest run of neighbours that are `alike`.
template <typename Item, typename Alike, typename Visit>
void for_each_run(std::span<Item> items, Alike alike, Visit visit) {
  while (!items.empty()) {
    std::size_t length = 1;
    while (length < items.size() && alike(items.front(), items[length])) ++length;
    visit(items.first(length));
    items = items.subspan(length);
  }
}

inline bool same_group(const Observation& a, const Observation& b) {
  return a.group == b.group && a.retest == b.retest;
}

}  // namespace mndiag::localisation
