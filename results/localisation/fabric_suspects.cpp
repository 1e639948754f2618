#include "results/localisation/fabric_suspects.hpp"

#include <algorithm>
#include <cmath>

namespace mndiag::localisation {

FabricSuspects::FabricSuspects(const topology::Paths& paths, const FabricEvidence& evidence, double charge)
    : paths_(paths),
      graph_(paths.graph()),
      evidence_(evidence),
      charge_(charge),
      host_of_(graph_.map().nodes.size(), -1),
      sites_(paths.segments().size()),
      on_segment_(paths.segments().size()) {
  std::map<std::string_view, int> firsts;
  for (int node = 0; node < std::ssize(host_of_); ++node) {
    const FabricNode& own = graph_.map().nodes[node];
    if (graph_.level(node) > 1)
      tops_[{graph_.level(node), graph_.group(graph_.level(node), node)}].push_back(node);
    if (own.is_switch()) continue;
    if (const auto [first, is_new] = firsts.try_emplace(own.host, node); !is_new)
      host_of_[node] = host_of_[first->second] = first->second;
  }

  std::map<FabricSite, std::size_t> numbers;
  std::vector<bool> is_crossed(sites_.size());
  for (std::size_t position = 0; position < evidence.passages.size(); ++position) {
    const Passage& passage = evidence.passages[position];
    for (const Crossing crossing : passage.crossings) {
      is_crossed[crossing.segment] = true;
      if (evidence.observations[position].deficit < passage.least_deficit) continue;
      for (const FabricSite site : sites_of(crossing.segment)) {
        if (numbers.try_emplace(site, suspects_.size()).second) suspects_.push_back({site});
      }
    }
  }
  for (int segment = 0; !suspects_.empty() && segment < std::ssize(sites_); ++segment) {
    for (const FabricSite site : is_crossed[segment] ? sites_of(segment) : std::vector<FabricSite>()) {
      if (const auto found = numbers.find(site); found != numbers.end())
        on_segment_[segment].push_back(found->second);
    }
  }
  for (std::uint32_t position = 0; position < evidence.passages.size(); ++position) add_members(position);
  // A part that has only contended trials is held to its shares.
  for (Suspect& suspect : suspects_) {
    if (std::ranges::any_of(suspect.members, &Member::is_firm)) continue;
    for (Member& member : suspect.members) member.headroom = member.headroom_by_share;
  }
}

// A contended trial's share of a single cable depends on what holds the others up, so only the whole cable
// surely bounds it.
void FabricSuspects::add_members(std::uint32_t position) {
  constexpr std::size_t cables_in_a_trunk = 32;
  const Passage& passage = evidence_.passages[position];
  for (const Crossing crossing : passage.crossings) {
    const topology::Segment& segment = paths_.segments()[crossing.segment];
    const bool is_firm = !passage.is_contended || segment.is_hidden;
    const auto above_normal = [&](double limit) {
      return static_cast<float>(std::max(0.0, limit - passage.normal_rate));
    };
    const float by_share = above_normal(crossing.limit);
    const float headroom = is_firm ? by_share : above_normal(std::log(segment.capacity));
    for (const std::size_t number : on_segment_[crossing.segment]) {
      Suspect& suspect = suspects_[number];
      if (suspect.members.empty() || suspect.members.back().position != position)
        suspect.members.push_back({position, headroom, by_share});
      Member& member = suspect.members.back();
      member.headroom = std::min(member.headroom, headroom);
      member.headroom_by_share = std::min(member.headroom_by_share, by_share);
      member.is_firm |= is_firm;
      member.ways |= crossing.ways;
      if (!segment.is_hidden || suspect.site.kind == FabricSite::whole_switch) continue;
      member.is_hidden = true;
      suspect.choices =
          std::max(suspect.choices, suspect.site.kind == FabricSite::group_top ? top_of(suspect.site).size()
                                    : segment.cables.size() == 1               ? cables_in_a_trunk
                                                                               : segment.cables.size());
    }
  }
}

std::vector<FabricSite> FabricSuspects::sites_of_cable(int cable) const {
  const int lower = graph_.lower_end(cable);
  const int upper = graph_.upper_end(cable);
  std::vector<FabricSite> sites;
  if (graph_.level(lower) == 0 || graph_.links(lower).size() > 1) sites.push_back({FabricSite::cable, cable});
  if (host_of_[lower] >= 0) sites.push_back({FabricSite::host, host_of_[lower]});
  for (const int end : {lower, upper}) {
    const int level = graph_.level(end);
    if (level == 0) continue;
    sites.push_back({FabricSite::whole_switch, end});
    const bool leads_up = level <= graph_.level(graph_.map().cables[cable].other_end(end));
    if (leads_up) sites.push_back({FabricSite::uplinks, end});
    if (level == 1 || tops_.at({level, graph_.group(level, end)}).size() == 1) continue;
    sites.push_back({FabricSite::group_top, graph_.group(level, end), level});
    if (leads_up) sites.push_back({FabricSite::group_uplinks, graph_.group(level, end), level});
  }
  std::ranges::sort(sites);
  sites.erase(std::unique(sites.begin(), sites.end()), sites.end());
  return sites;
}

// Those that have all its cables.
const std::vector<FabricSite>& FabricSuspects::sites_of(int segment) const {
  auto& sites = sites_[segment];
  if (sites) return *sites;
  for (const int cable : paths_.segments()[segment].cables) {
    const std::vector<FabricSite> own = sites_of_cable(cable);
    if (!sites) sites = own;
    std::erase_if(*sites, [&](FabricSite site) { return !std::ranges::binary_search(own, site); });
  }
  return *sites;
}

const std::vector<int>& FabricSuspects::top_of(const FabricSite& group) const {
  return tops_.at({group.level, group.number});
}

std::vector<std::size_t> FabricSuspects::on_path_of(std::uint32_t position) const {
  std::vector<std::size_t> found;
  for (const Crossing crossing : evidence_.passages[position].crossings)
    found.insert(found.end(), on_segment_[crossing.segment].begin(), on_segment_[crossing.segment].end());
  return found;
}

std::vector<bool> FabricSuspects::trials_through(std::size_t suspect) const {
  std::vector<bool> passes(evidence_.passages.size());
  for (const Member member : suspects_[suspect].members) passes[member.position] = true;
  return passes;
}

// When all of a switch's uplinks are at fault, the part is the switch.
std::vector<FabricPart> FabricSuspects::parts_of(std::size_t suspect, bool is_partial) const {
  const FabricSite& site = suspects_[suspect].site;
  if (site.kind == FabricSite::host) return {{Scope::host, site.number}};
  if (site.kind == FabricSite::cable) {
    return {graph_.map().cables[site.number].is_trunk
                ? FabricPart{Scope::switch_, graph_.lower_end(site.number), true}
                : FabricPart{Scope::cable, site.number}};
  }
  const bool only_uplinks = site.kind == FabricSite::uplinks || site.kind == FabricSite::group_uplinks;
  std::vector<FabricPart> parts;
  for (const int node : site.kind >= FabricSite::group_top ? top_of(site) : std::vector{site.number})
    parts.push_back({Scope::switch_, node, only_uplinks});
  if (!is_partial || site.kind != FabricSite::uplinks) return parts;
  std::vector<FabricPart> cables;
  for (const int cable : cables_of(parts.front())) {
    if (graph_.map().cables[cable].is_trunk) return parts;
    cables.push_back({Scope::cable, cable});
  }
  return cables;
}

std::vector<int> FabricSuspects::cables_of(const FabricPart& part) const {
  if (part.scope == Scope::cable) return {part.number};
  std::vector<int> cables;
  for (int node = 0; part.scope == Scope::host && node < std::ssize(host_of_); ++node) {
    if (host_of_[node] == part.number && graph_.cable_of(node) >= 0) cables.push_back(graph_.cable_of(node));
  }
  for (const auto link : part.only_uplinks ? graph_.uplinks(part.number) : graph_.links(part.number))
    cables.push_back(link.cable);
  for (const int adapter : part.only_uplinks ? std::vector<int>() : graph_.adapters_on(part.number))
    cables.push_back(graph_.cable_of(adapter));
  return cables;
}

}  // namespace mndiag::localisation
