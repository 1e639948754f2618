#include "results/localisation/suspects.hpp"

#include <algorithm>
#include <unordered_map>

namespace mndiag::localisation {
namespace {

// A part without one trial this odd is not worth weighing.
constexpr double suspicious_oddness = 2.5;

struct SiteHash {
  std::size_t operator()(const Site& site) const {
    return (static_cast<std::size_t>(site.unit) * 1'000'003 + static_cast<std::size_t>(site.other + 1)) * 3 +
           static_cast<std::size_t>(site.tier);
  }
};

// Calls `visit(site, side)` for each site on the transfer's path, leaving out those that repeat another.
template <typename Visit>
void walk_path(const Layout& layout, const Observation& seen, Visit visit) {
  for (const Tier tier : {Tier::device, Tier::host, Tier::rack}) {
    const int source = layout.unit_of(tier, seen.from);
    const int target = layout.unit_of(tier, seen.to);
    const bool has_source = !layout.is_redundant(tier, seen.from);
    const bool has_target = !layout.is_redundant(tier, seen.to);
    if (has_source) visit(Site{tier, source}, source == target ? inside : outward);
    if (source == target) continue;
    if (has_target) visit(Site{tier, target}, inward);
    if (has_source || has_target) {
      visit(Site{tier, std::min(source, target), std::max(source, target)},
            source < target ? outward : inward);
    }
  }
}

}  // namespace

Suspects::Suspects(const Layout& layout, const GradedTrials& evidence) : layout_(layout) {
  std::unordered_map<Site, std::array<Positions, side_count>, SiteHash> sites;
  for (const Observation& seen : evidence) {
    if (seen.oddness < suspicious_oddness) continue;
    walk_path(layout, seen, [&](Site site, Side) { sites.try_emplace(site); });
  }
  if (sites.empty()) return;
  for (std::uint32_t position = 0; position < evidence.size(); ++position) {
    walk_path(layout, evidence[position], [&](Site site, Side side) {
      if (const auto found = sites.find(site); found != sites.end()) found->second[side].push_back(position);
    });
  }
  suspects_.reserve(sites.size());
  for (auto& [site, sides] : sites) {
    suspects_.push_back({site, layout.ranks_of(site.tier, site.unit).size(), std::move(sides)});
  }
  std::ranges::sort(suspects_, {}, &Suspect::site);
}

std::vector<std::size_t> Suspects::on_path_of(const Observation& seen) const {
  std::vector<std::size_t> found;
  walk_path(layout_, seen, [&](Site site, Side) {
    const auto suspect = std::ranges::lower_bound(suspects_, site, {}, &Suspect::site);
    if (suspect != suspects_.end() && suspect->site == site) found.push_back(suspect - suspects_.begin());
  });
  return found;
}

}  // namespace mndiag::localisation
