#include "results/localisation/fit.hpp"

#include <algorithm>
#include <iterator>
#include <set>

#include "results/localisation/baseline.hpp"

namespace mndiag::localisation {
namespace {

constexpr double group_charge = 2;
// A trial this many spreads better than the part's typical one speaks against the fault.
constexpr double contradicting_distance = 4.5;
// Noise alone does that now and then, so a part is cleared only if more than this share do.
constexpr double tolerated_contradictions = 0.01;

// How odd a side must be, as a share of the oddest. Retests check both ways across, but seldom the inside.
constexpr double least_share_across = 0.5;
constexpr double least_share_inside = 0.8;

struct SideFit {
  Fit fit;
  double total_oddness = 0;
  bool measured = false;

  bool affected() const { return !fit.explained.empty(); }
  bool normal() const { return measured && !affected(); }
  double level() const { return affected() ? total_oddness / static_cast<double>(fit.explained.size()) : 0; }
};

// Trials that another cause has taken still count against this one: a second fault would not speed them up.
bool is_steadily_odd(const Positions& open, std::span<const std::uint32_t> group,
                     const GradedTrials& evidence) {
  std::vector<double> oddness;
  std::vector<double> deficits;
  for (const auto position : open) {
    oddness.push_back(evidence[position].oddness);
    deficits.push_back(evidence[position].deficit);
  }
  if (median(std::move(deficits)) < least_deficit) return false;
  const double limit = median(std::move(oddness)) - contradicting_distance;
  const auto contradictions =
      std::ranges::count_if(group, [&](auto position) { return evidence[position].oddness < limit; });
  return static_cast<double>(contradictions) <= tolerated_contradictions * static_cast<double>(group.size());
}

// Returns whether the fault shows in the group.
bool add_group(SideFit& side, const Positions& open, std::span<const std::uint32_t> group,
               const GradedTrials& evidence) {
  double total = 0;
  for (const auto position : open) total += evidence[position].oddness;
  const double gain = total * total / (2 * static_cast<double>(open.size()));
  if (total <= 0 || gain <= group_charge || !is_steadily_odd(open, group, evidence)) return false;
  double level = total / static_cast<double>(open.size());
  if (evidence[open.front()].retest && side.affected()) level = std::min(level, side.level());
  side.total_oddness += total;
  side.fit.gain += gain;
  side.fit.net_gain += gain - group_charge;
  // A faint fault must not hide a severe one among its trials, nor take that one's retests.
  const double oddest = level + contradicting_distance;
  std::ranges::copy_if(open, std::back_inserter(side.fit.explained),
                       [&](auto position) { return evidence[position].oddness <= oddest; });
  return true;
}

SideFit fit_side(const Positions& positions, const GradedTrials& evidence, const std::vector<bool>& taken) {
  SideFit side;
  bool retested = false;
  bool reproduced = false;
  const auto alike = [&](auto a, auto b) { return same_group(evidence[a], evidence[b]); };
  for_each_run(std::span{positions}, alike, [&](std::span<const std::uint32_t> group) {
    Positions open;
    std::ranges::copy_if(group, std::back_inserter(open), [&](auto position) { return !taken[position]; });
    if (open.empty()) return;
    side.measured = true;
    const bool shows = add_group(side, open, group, evidence);
    if (!evidence[group.front()].retest) return;
    retested = true;
    reproduced = reproduced || shows;
  });
  // Retests repeat the test case in which the fault showed, so normal ones clear the side in every group.
  return retested && !reproduced ? SideFit{.measured = true} : side;
}

// Beside a clear fault on one side, a faint one on another is noise.
void drop_faint_sides(std::array<SideFit, side_count>& sides) {
  const double strongest = std::ranges::max_element(sides, {}, &SideFit::level)->level();
  for (const Side side : {outward, inward, inside}) {
    const double least = strongest * (side == inside ? least_share_inside : least_share_across);
    if (sides[side].level() < least) sides[side] = {.measured = sides[side].measured};
  }
}

std::size_t count_first_pairs(const Positions& positions, const GradedTrials& evidence) {
  std::set<Pair> pairs;
  for (const auto position : positions) {
    if (!evidence[position].retest) pairs.insert({evidence[position].from, evidence[position].to});
  }
  return pairs.size();
}

}  // namespace

Fit fit_suspect(const Suspect& suspect, const GradedTrials& evidence, const std::vector<bool>& taken) {
  std::array<SideFit, side_count> sides;
  std::ranges::transform(suspect.sides, sides.begin(),
                         [&](const Positions& positions) { return fit_side(positions, evidence, taken); });
  drop_faint_sides(sides);
  Fit whole;
  for (const SideFit& side : sides) {
    whole.gain += side.fit.gain;
    whole.net_gain += side.fit.net_gain;
    whole.explained.insert(whole.explained.end(), side.fit.explained.begin(), side.fit.explained.end());
  }
  if (suspect.site.is_link()) return whole;
  const bool at_boundary = sides[outward].affected() || sides[inward].affected();
  if (at_boundary && count_first_pairs(sides[inside].fit.explained, evidence) < suspect.ranks) {
    whole.doubtful_gain = sides[inside].fit.gain;
  }
  if (sides[outward].affected() && sides[inward].normal()) whole.direction = Direction::send;
  if (sides[inward].affected() && sides[outward].normal()) whole.direction = Direction::receive;
  return whole;
}

}  // namespace mndiag::localisation
