#include "results/localisation/explain.hpp"

#include <algorithm>

#include "results/localisation/cover.hpp"

namespace mndiag::localisation {
namespace {

// Devices, hosts, racks and the links between them.
class UnitLineup final : public Lineup {
 public:
  UnitLineup(const Suspects& suspects, const GradedTrials& evidence)
      : suspects_(suspects), evidence_(evidence) {}

  [[nodiscard]] std::size_t size() const override { return suspects_.all().size(); }
  [[nodiscard]] Fit fit(std::size_t suspect, const std::vector<bool>& taken) const override {
    return fit_suspect(suspects_.all()[suspect], evidence_, taken);
  }
  [[nodiscard]] std::vector<std::size_t> on_path_of(std::uint32_t position) const override {
    return suspects_.on_path_of(evidence_[position]);
  }

 private:
  const Suspects& suspects_;
  const GradedTrials& evidence_;
};

int breadth_of(Scope scope) {
  if (scope == Scope::rack) return 2;
  return scope == Scope::host ? 1 : 0;
}

bool is_only_rack(const Layout& layout, const Site& site) {
  return site.tier == Tier::rack && layout.ranks_of(site.tier, site.unit).size() == layout.all_ranks().size();
}

Part name_part(const Layout& layout, const Site& site, const Fit& fit, const GradedTrials& evidence) {
  if (site.is_link()) return layout.part_between(site.tier, site.unit, site.other);
  Part part = layout.part_of(site.tier, site.unit, all_over_network(fit.explained, evidence));
  part.direction = fit.direction;
  return part;
}

// When nothing works between any hosts, no host is cleared and none stands out.
std::vector<Part> every_host(const Layout& layout, const Positions& explained, const GradedTrials& evidence) {
  std::vector<bool> involved(layout.all_ranks().size());
  for (const auto position : explained)
    involved[evidence[position].from] = involved[evidence[position].to] = true;
  const bool over_network = all_over_network(explained, evidence);
  std::vector<Part> hosts;
  for (const int rank : layout.all_ranks()) {
    const Tier tier = layout.is_redundant(Tier::host, rank) ? Tier::device : Tier::host;
    if (involved[rank]) add_candidate(hosts, layout.part_of(tier, layout.unit_of(tier, rank), over_network));
  }
  return hosts;
}

}  // namespace

bool all_over_network(const Positions& positions, const GradedTrials& evidence) {
  return std::ranges::all_of(positions, [&](auto position) { return evidence[position].over_network; });
}

void add_candidate(std::vector<Part>& candidates, Part part) {
  const auto place = std::ranges::lower_bound(candidates, part.ranks, {}, &Part::ranks);
  if (place == candidates.end() || place->ranks != part.ranks) {
    candidates.insert(place, std::move(part));
  } else if (breadth_of(part.scope) < breadth_of(place->scope)) {
    *place = std::move(part);
  }
}

std::vector<Explanation> explain(const Layout& layout, const GradedTrials& evidence) {
  const Suspects suspects{layout, evidence};
  std::vector<Explanation> explanations;
  for (Rivals& rivals : find_cover(UnitLineup(suspects, evidence), evidence)) {
    std::vector<Part> candidates;
    for (const Choice& choice : rivals) {
      const Site& site = suspects.all()[choice.suspect].site;
      if (!is_only_rack(layout, site))
        add_candidate(candidates, name_part(layout, site, choice.fit, evidence));
    }
    Positions& explained = rivals.front().fit.explained;
    if (explained.empty()) continue;
    if (candidates.empty()) candidates = every_host(layout, explained, evidence);
    explanations.push_back({std::move(candidates), std::move(explained)});
  }
  return explanations;
}

}  // namespace mndiag::localisation
