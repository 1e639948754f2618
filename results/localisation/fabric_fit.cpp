// How well a part of a fabric explains the trials that nothing else has. Gains are as in fit.hpp.
#include <algorithm>
#include <cmath>
#include <set>

#include "results/localisation/fabric_suspects.hpp"

namespace mndiag::localisation {

// Transfers that something else holds down leave more of a shared bundle to the rest of their round. Returns
// by how much that lessens each one's deficit.
double FabricSuspects::relief_in(std::span<const Member> round, double loss) const {
  double left_over = 0;
  double shares = 0;
  for (const Member member : round) {
    const Observation& seen = evidence_.observations[member.position];
    if (!member.is_hidden || !evidence_.passages[member.position].is_contended) continue;
    const double deficit = loss - member.headroom;
    if (seen.deficit > std::max(deficit, 0.0) + beyond_noise * seen.spread) {
      left_over += std::exp(-deficit) - std::exp(-seen.deficit);
    } else {
      shares += std::exp(-deficit);
    }
  }
  return shares > 0 && loss < deficit_of_a_failure ? std::log1p(left_over / shares) : 0;
}

// The part has lost a share of its capacity, so each trial slows down by what its headroom does not absorb.
// Trials that another cause has taken still count against this one: a second fault would not speed them up.
Fit FabricSuspects::fit_loss(const Suspect& suspect, double loss, const std::vector<bool>& taken) const {
  constexpr double tolerated_contradictions = 0.01;
  Fit fit;
  double beyond_headroom = 0;
  std::size_t predicted = 0;
  std::size_t contradictions = 0;
  const auto weigh = [&](Member member, double relief) {
    const Observation& seen = evidence_.observations[member.position];
    const double least = evidence_.passages[member.position].least_deficit;
    const double deficit = loss >= deficit_of_a_failure ? loss : loss - member.headroom - relief;
    const bool is_within_reach = !taken[member.position] && seen.oddness <= loss / seen.spread + beyond_noise;
    if (deficit >= least) {
      const double expected = std::min(deficit / seen.spread, clearly_odd);
      ++predicted;
      const bool is_total = loss >= deficit_of_a_failure;
      const bool failed = seen.deficit >= deficit_of_a_failure;
      contradictions += seen.oddness < expected - beyond_noise || (is_total && !failed) ? 1 : 0;
      if (!is_within_reach) return;
      // What only slows transfers seldom stops one.
      fit.gain += (seen.oddness - expected / 2) * expected * (failed && !is_total ? 0.25 : 1);
      fit.explained.push_back(member.position);
    } else if (is_within_reach && loss >= least && seen.oddness >= beyond_noise &&
               seen.deficit < loss + beyond_noise * seen.spread) {
      // A cable that drops packets slows a transfer whatever its load.
      beyond_headroom += seen.oddness * seen.oddness / 2;
      fit.explained.push_back(member.position);
    }
  };
  const auto same_round = [&](Member one, Member other) {
    return evidence_.passages[one.position].round == evidence_.passages[other.position].round;
  };
  for_each_run(std::span{suspect.members}, same_round, [&](std::span<const Member> round) {
    const double relief = suspect.choices > 1 ? relief_in(round, loss) : 0;
    for (const Member member : round) weigh(member, relief);
  });
  if (predicted == 0 || fit.gain < 0 ||
      static_cast<double>(contradictions) > tolerated_contradictions * static_cast<double>(predicted))
    return {};
  // Sound transfers over TCP run at either of two rates, and the slower half must not carry a cause.
  const auto is_slow = [&](auto position) {
    return evidence_.observations[position].deficit >= evidence_.least_reported();
  };
  if (2 * std::ranges::count_if(fit.explained, is_slow) < std::ssize(fit.explained)) return {};
  fit.gain += beyond_headroom;
  return fit;
}

// Tries the loss that the most exposed trials show, those that the clearly odd ones show, and a total one.
Fit FabricSuspects::fit_steady(const Suspect& suspect, const std::vector<bool>& taken) const {
  const float least_headroom = std::ranges::min(suspect.members, {}, &Member::headroom).headroom;
  std::vector<double> exposed;
  std::vector<double> odd;
  for (const Member member : suspect.members) {
    const Observation& seen = evidence_.observations[member.position];
    if (taken[member.position] && seen.oddness < beyond_noise) continue;
    const double loss = seen.deficit >= deficit_of_a_failure ? seen.deficit : seen.deficit + member.headroom;
    if (member.headroom <= least_headroom + 0.05F) exposed.push_back(loss);
    if (seen.oddness >= beyond_noise) odd.push_back(loss);
  }
  std::vector<double> losses;
  if (!exposed.empty()) losses.push_back(median(std::move(exposed)));
  if (!losses.empty() && suspect.choices > 1) {
    if (const double relief = relief_in(suspect.members, losses.front()); relief > 0)
      losses.push_back(losses.front() + relief);
  }
  if (!odd.empty()) losses.insert(losses.end(), {std::ranges::min(odd), median(odd)});
  if (!odd.empty() && std::ranges::max(odd) >= deficit_of_a_failure) losses.push_back(deficit_of_a_failure);
  std::ranges::sort(losses);
  losses.erase(std::unique(losses.begin(), losses.end()), losses.end());
  Fit best;
  for (const double loss : losses) {
    if (Fit fit = fit_loss(suspect, loss, taken); fit.gain > best.gain) best = std::move(fit);
  }
  return best;
}

// A cable between switches may drop packets in one direction only, and TCP gets past that at times. So of the
// `normal` trials only those speak against it that went the way of all the `odd` ones, between a pair that
// never crawled.
std::size_t FabricSuspects::pairs_spared(const Suspect& cable, const Positions& odd,
                                         std::span<const Member> normal) const {
  std::set<topology::AdapterPair> crawled;
  Ways common = up_and_down;
  for (const Member member : cable.members) {
    if (!std::ranges::binary_search(odd, member.position)) continue;
    crawled.insert(evidence_.passages[member.position].pair);
    common &= member.ways;
  }
  const auto spared_along = [&](Ways ways) -> std::size_t {
    return std::ranges::count_if(normal, [&](Member member) {
      return (member.ways & ways) != 0 && !crawled.contains(evidence_.passages[member.position].pair);
    });
  };
  return common == up_and_down ? std::min(spared_along(0b01), spared_along(0b10))
                               : spared_along(common == 0 ? up_and_down : common);
}

// One of the cables or switches among which a hidden route chooses is at fault, and some pairs meet it. Or a
// cable that is surely crossed drops packets, which most transfers suffer from, though not each.
Fit FabricSuspects::fit_partial(const Suspect& suspect, const std::vector<bool>& taken) const {
  constexpr double least_odd_pairs_of_a_cable = 3;
  const bool is_hidden = suspect.choices > 1;
  Fit fit;
  std::vector<double> deficits;
  double odd = 0;
  for (const Member member : suspect.members) {
    const Passage& passage = evidence_.passages[member.position];
    if (member.is_hidden != is_hidden || !passage.stands_out || taken[member.position] ||
        (explained_ && (*explained_)[member.position]))
      continue;
    const Observation& seen = evidence_.observations[member.position];
    fit.explained.push_back(member.position);
    fit.gain += seen.oddness * seen.oddness / 2;
    deficits.push_back(seen.deficit);
    odd += passage.is_repeat ? 0 : 1;
  }
  if (fit.explained.empty()) return {};
  // Only a trial in which it would have shown speaks against it.
  const double typical = median(std::move(deficits));
  std::vector<Member> unharmed;
  std::ranges::copy_if(suspect.members, std::back_inserter(unharmed), [&](Member member) {
    const Passage& passage = evidence_.passages[member.position];
    const double deficit = evidence_.observations[member.position].deficit;
    const bool has_only_collided = is_hidden && !passage.stands_out && deficit < typical / 3;
    return member.is_hidden == is_hidden && !passage.is_repeat &&
           (deficit < passage.least_deficit || has_only_collided) &&
           (!passage.is_contended || typical > passage.bad_luck + beyond_any_noise / 2);
  });
  const auto normal =
      static_cast<double>(explained_ ? unharmed.size() : pairs_spared(suspect, fit.explained, unharmed));
  if (!is_hidden && (odd < least_odd_pairs_of_a_cable || odd < normal)) return {};
  fit.share = std::clamp(std::max(odd, 1.0) / (std::max(odd, 1.0) + normal),
                         is_hidden ? 1 / static_cast<double>(suspect.choices) : 0, 0.9);
  fit.gain += odd * std::log(fit.share) + normal * std::log(1 - fit.share);
  return fit;
}

std::vector<std::size_t> FabricSuspects::erratic_uplinks(const std::vector<bool>& explained) const {
  constexpr std::size_t fewest_of_each = 2;
  std::vector<std::size_t> erratic;
  std::vector<std::size_t> crawling(suspects_.size());
  for (std::size_t number = 0; number < suspects_.size(); ++number) {
    const Suspect& suspect = suspects_[number];
    if (suspect.site.kind != FabricSite::uplinks || suspect.choices == 1) continue;
    std::vector<double> losses;
    for (const Member member : suspect.members) {
      const double deficit = evidence_.observations[member.position].deficit;
      if (evidence_.passages[member.position].stands_out && !explained[member.position] &&
          deficit > beyond_any_noise && deficit < deficit_of_a_failure)
        losses.push_back(deficit + member.headroom);
    }
    crawling[number] = losses.size();
    if (losses.size() < fewest_of_each) continue;
    const double loss = median(std::move(losses));
    const std::size_t spared = std::ranges::count_if(suspect.members, [&](Member member) {
      const double expected = loss - member.headroom;
      return expected > beyond_any_noise && evidence_.observations[member.position].deficit < expected / 4;
    });
    if (spared >= fewest_of_each) erratic.push_back(number);
  }
  std::ranges::stable_sort(erratic, std::greater(), [&](std::size_t number) { return crawling[number]; });
  return erratic;
}

Fit FabricSuspects::fit(std::size_t suspect, const std::vector<bool>& taken) const {
  const Suspect& own = suspects_[suspect];
  Fit best = explained_ ? Fit{} : fit_steady(own, taken);
  // Only at a host may a lossy cable be mistaken for a fault among hidden routes.
  const bool is_cable = own.choices == 1 && own.site.kind == FabricSite::cable;
  const bool is_at_host = is_cable && graph_.level(graph_.lower_end(own.site.number)) == 0;
  if (explained_ ? own.choices > 1 || is_at_host : is_cable && !is_at_host) {
    // Some one loss may fit a few of a lossy cable's trials. A steady fault's own loss fits them all.
    constexpr double far_better = 1.5;
    if (Fit partial = fit_partial(own, taken); best.gain == 0 || partial.gain > far_better * best.gain)
      best = std::move(partial);
  }
  best.net_gain = best.gain - charge_;
  return best;
}

}  // namespace mndiag::localisation
