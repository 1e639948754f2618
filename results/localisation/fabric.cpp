#include "results/localisation/fabric.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "results/localisation/fabric_merging.hpp"

namespace mndiag::localisation {
namespace {

// Noise in a large fabric has many chances, so a cause must gain this much more to be reported than to be
// retested.
constexpr double charge_to_report = 8;

using Found = FabricExplanation;

// The whole of a switch and its uplinks have one name. The narrower is what the trials show.
void add_part(std::vector<FabricPart>& parts, FabricPart part) {
  const auto same = std::ranges::find_if(parts, [&](const FabricPart& known) {
    return known.scope == part.scope && known.number == part.number;
  });
  if (same == parts.end()) return parts.push_back(part);
  same->only_uplinks |= part.only_uplinks;
}

class FabricSearch {
 public:
  FabricSearch(topology::Paths& paths, std::span<const FabricTrial> trials, double least_loss, double charge)
      : graph_(paths.graph()),
        paths_(paths),
        trials_(trials),
        evidence_(paths, trials, least_loss),
        explained_(evidence_.passages.size()) {
    cover(charge_to_report);
    std::vector<bool> not_by_hashing(explained_.size());
    for (const Found& one : found_) {
      if (may_be_hashing(one)) continue;
      for (const auto position : one.explained) not_by_hashing[position] = true;
    }
    evidence_.grade_again(explained_, not_by_hashing);
    cover(charge);
  }

  std::vector<FabricCause> causes() {
    std::erase_if(found_, [&](const Found& one) { return is_refuted(one); });
    add_strays();
    std::vector<FabricCause> causes;

    for (Found& one : found_) causes.push_back(concluded(std::move(one)));
    return causes;
  }

  [[nodiscard]] topology::Doubts doubts() const {
    std::set<int> cables;
    std::set<topology::AdapterPair> pairs;
    std::set<int> full_levels;
    std::set<int> dead;
    for (const Found& one : found_) {
      // A pair that passes it would cost another launch, and tell nothing new.
      if (2 * failures_of(one) > one.explained.size() &&
          (one.cause.candidates.size() == 1 || one.cause.is_partial)) {
        dead.insert(one.cause.cables.begin(), one.cause.cables.end());
        continue;
      }
      cables.insert(one.cause.cables.begin(), one.cause.cables.end());
      for (const auto position : one.explained) {
        const Passage& passage = evidence_.passages[position];
        if (!has_failed(position)) pairs.insert(passage.pair);
        if (passage.hashed_with > 1) full_levels.insert(passage.level);
      }
    }
    for (std::uint32_t position = 0; position < explained_.size(); ++position) {
      if (is_stray(position) && !has_failed(position)) pairs.insert(evidence_.passages[position].pair);
    }
    if (!dead.empty()) doubt_what_failures_hid(cables, full_levels);
    std::erase_if(cables, [&](int cable) { return dead.contains(cable); });
    return {{cables.begin(), cables.end()},
            {pairs.begin(), pairs.end()},
            {full_levels.begin(), full_levels.end()},
            {dead.begin(), dead.end()}};
  }

 private:
  // Collisions spare a host's cable, and a transfer that has its way to itself.
  [[nodiscard]] bool may_be_hashing(const Found& one) const {
    constexpr std::ptrdiff_t enough = 3;
    const auto crawled_alone = [&](auto position) {
      return !evidence_.passages[position].is_contended &&
             evidence_.observations[position].deficit > beyond_any_noise;
    };
    return std::ranges::count_if(one.explained, crawled_alone) < enough &&
           std::ranges::none_of(one.cause.cables,
                                [&](int cable) { return graph_.level(graph_.lower_end(cable)) == 0; });
  }

  // A pair that failed measured no other cable on its way, and left the uplinks less than full.
  void doubt_what_failures_hid(std::set<int>& cables, std::set<int>& full_levels) const {
    constexpr int enough = 2;
    std::map<int, int> measured;
    for (std::uint32_t position = 0; position < explained_.size(); ++position) {
      const Passage& passage = evidence_.passages[position];
      for (const Crossing crossing : passage.crossings) {
        if (paths_.segments()[crossing.segment].is_hidden) {
          if (has_failed(position)) full_levels.insert(passage.level);
        } else {
          measured[crossing.segment] += has_failed(position) || passage.is_contended ? 0 : 1;
        }
      }
    }
    for (const auto& [cable, count] : measured) {
      if (count < enough) cables.insert(cable);
    }
  }

  // A fault among hidden routes is contradicted by nothing, so it gets only what the steady ones leave.
  void cover(double charge) {
    FabricSuspects suspects(paths_, evidence_, charge);
    found_.clear();
    explained_.assign(explained_.size(), false);
    add_cover(suspects);
    discount_erratic_uplinks(suspects);
    suspects.turn_to_hidden_routes(explained_);
    add_cover(suspects);
    merge_explanations(graph_, suspects, evidence_, found_);
  }

  // A lossy uplink leaves a transfer any rate at all, and some of those fit a steady fault of a sound part.
  // So a cause must stand without the trials that may have met it.
  void discount_erratic_uplinks(const FabricSuspects& suspects) {
    constexpr std::size_t most_tried = 4;
    std::vector<std::size_t> erratic = suspects.erratic_uplinks(std::vector<bool>(explained_.size()));
    erratic.resize(std::min(erratic.size(), most_tried));
    for (const std::size_t uplinks : erratic) {
      const std::vector<bool> passes = suspects.trials_through(uplinks);
      std::vector<Found> standing;
      std::vector<bool> explained(explained_.size());
      for (const Found& one : found_) {
        if (std::ranges::any_of(one.explained, [&](auto position) { return passes[position]; }) &&
            suspects.fit(one.suspect, passes).net_gain <= 0)
          continue;
        for (const auto position : one.explained) explained[position] = true;
        standing.push_back(one);
      }
      if (standing.size() == found_.size() ||
          std::ranges::count(suspects.erratic_uplinks(explained), uplinks) == 0)
        continue;
      found_ = std::move(standing);
      explained_ = std::move(explained);
    }
  }

  void add_cover(const FabricSuspects& suspects) {
    for (Rivals& rivals : find_cover(suspects, evidence_.observations)) {
      Fit& fit = rivals.front().fit;
      if (fit.explained.empty()) continue;
      Found one{{.is_partial = fit.share < 1}, std::move(fit.explained), rivals.front().suspect, fit.share};
      for (const Choice& choice : rivals) {
        for (const FabricPart part : suspects.parts_of(choice.suspect, choice.fit.share < 1))
          add_part(one.cause.candidates, part);
      }
      std::ranges::sort(one.cause.candidates);
      for (const FabricPart& part : one.cause.candidates)
        std::ranges::copy(suspects.cables_of(part), std::back_inserter(one.cause.cables));
      for (const auto position : one.explained) explained_[position] = true;
      found_.push_back(std::move(one));
    }
  }

  [[nodiscard]] bool has_failed(std::uint32_t position) const {
    return trials_[evidence_.observations[position].trial].failed;
  }
  [[nodiscard]] std::size_t failures_of(const Found& one) const {
    return std::ranges::count_if(one.explained, [&](auto position) { return has_failed(position); });
  }
  [[nodiscard]] bool is_stray(std::uint32_t position) const {
    return !explained_[position] && evidence_.passages[position].stands_out;
  }

  // A steady fault's normal retests have already cleared it. One that only some pairs meet must come back.
  [[nodiscard]] bool is_refuted(const Found& one) const {
    constexpr std::ptrdiff_t retests_to_confirm = 2;
    const auto is_retest = [&](auto position) { return evidence_.observations[position].retest; };
    return one.cause.is_partial && failures_of(one) == 0 &&
           std::ranges::any_of(trials_, &FabricTrial::retest) &&
           std::ranges::count_if(one.explained, is_retest) < retests_to_confirm;
  }

  // What stands out and fits no part: each failure, and each pair that was slow whenever it was tried.
  void add_strays() {
    std::map<topology::AdapterPair, Positions> slow;
    Found failed;
    for (std::uint32_t position = 0; position < explained_.size(); ++position) {
      if (is_stray(position))
        (has_failed(position) ? failed.explained : slow[evidence_.passages[position].pair])
            .push_back(position);
    }
    const bool was_retested = std::ranges::any_of(trials_, &FabricTrial::retest);
    std::erase_if(slow, [&](const auto& entry) { return was_retested && entry.second.size() < 2; });
    for (std::uint32_t position = 0; !slow.empty() && position < explained_.size(); ++position) {
      const Observation& seen = evidence_.observations[position];
      if (seen.retest && !evidence_.passages[position].is_contended &&
          seen.deficit < evidence_.passages[position].least_deficit)
        slow.erase(evidence_.passages[position].pair);
    }
    Found lagging;
    for (const auto& [pair, positions] : slow)
      lagging.explained.insert(lagging.explained.end(), positions.begin(), positions.end());
    for (Found* strays : {&failed, &lagging}) {
      if (!strays->explained.empty()) found_.push_back(std::move(*strays));
    }
  }

  [[nodiscard]] FabricCause concluded(Found one) const {
    FabricCause cause = std::move(one.cause);
    cause.slow = failures_of(one) == 0;
    std::vector<double> deficits;
    std::size_t by_design = 0;
    for (const auto position : one.explained) {
      cause.trials.push_back(evidence_.observations[position].trial);
      deficits.push_back(evidence_.observations[position].deficit);
      by_design += evidence_.passages[position].is_by_design ? 1 : 0;
    }
    std::ranges::sort(cause.trials);
    cause.is_by_design = 2 * by_design > deficits.size();
    if (cause.slow) cause.ratio = std::exp(-median(std::move(deficits)));
    return cause;
  }

  const topology::Graph& graph_;
  const topology::Paths& paths_;
  std::span<const FabricTrial> trials_;
  FabricEvidence evidence_;

  std::vector<bool> explained_;
  std::vector<Found> found_;
};

}  // namespace

std::vector<FabricCause> localise_in_fabric(topology::Paths& paths, std::span<const FabricTrial> trials,
                                            double least_loss) {
  return FabricSearch(paths, trials, least_loss, charge_to_report).causes();
}

std::vector<topology::Hop> FabricTrial::hops(topology::Paths& paths) const {
  std::vector<topology::Hop> both_ways;
  for (std::size_t stripe = 0; stripe < std::max(one.size(), other.size()); ++stripe) {
    paths.trace(one[stripe % one.size()], other[stripe % other.size()], both_ways);
    paths.trace(other[stripe % other.size()], one[stripe % one.size()], both_ways);
  }
  return both_ways;
}

std::vector<int> cables_not_crossed(topology::Paths& paths, std::span<const FabricTrial> trials) {
  const std::vector<Cable>& cables = paths.graph().map().cables;
  std::vector<bool> is_seen;
  std::vector<bool> is_crossed(cables.size());
  for (const FabricTrial& trial : trials) {
    for (const topology::Hop hop : trial.hops(paths)) {
      is_seen.resize(paths.segments().size());
      if (is_seen[hop.segment]) continue;
      is_seen[hop.segment] = true;
      for (const int cable : paths.segments()[hop.segment].cables) is_crossed[cable] = true;
    }
  }
  std::vector<int> left;
  for (int cable = 0; cable < std::ssize(cables); ++cable) {
    if (!is_crossed[cable] && !cables[cable].is_missing) left.push_back(cable);
  }
  return left;
}

topology::Doubts doubts_in_fabric(topology::Paths& paths, std::span<const FabricTrial> trials,
                                  double least_loss) {
  return FabricSearch(paths, trials, least_loss, 0).doubts();
}

}  // namespace mndiag::localisation
