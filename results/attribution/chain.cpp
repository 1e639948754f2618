// The graph as a list for people: each root, with what it explains below it.
#include <algorithm>

#include "results/attribution/attribution_state.hpp"

namespace mndiag::attribution {
namespace {

// The events of one rule that follow from one link, for one reason.
struct Branch {
  ChainLink link;
  std::set<std::string> hosts;
  std::vector<const LogEvent*> events;
};

using Effects = std::map<const LogEvent*, std::vector<const LogEvent*>>;

void add_links(const std::vector<const LogEvent*>& events, const Effects& effects, int depth,
               std::vector<ChainLink>& chain) {
  constexpr std::size_t most_links = 200;
  std::map<std::pair<std::size_t, std::string_view>, Branch> branches;
  for (const LogEvent* logged : events) {
    Branch& branch = branches[{logged->rule->order, logged->reason}];
    if (branch.events.empty())
      branch.link = {depth, logged->rule->name,          message_of(*logged), std::string(logged->reason), {},
                     0,     logged->event->source->name, logged->event->line};
    branch.link.count += logged->event->count;
    if (!logged->host.empty()) branch.hosts.insert(logged->host);
    branch.events.push_back(logged);
  }
  for (auto& [key, branch] : branches) {
    if (chain.size() == most_links) return;
    branch.link.hosts.assign(branch.hosts.begin(), branch.hosts.end());
    chain.push_back(branch.link);
    std::vector<const LogEvent*> next;
    for (const LogEvent* logged : branch.events) {
      if (const auto own = effects.find(logged); own != effects.end())
        next.insert(next.end(), own->second.begin(), own->second.end());
    }
    add_links(next, effects, depth + 1, chain);
  }
}

}  // namespace

std::vector<ChainLink> chain_of(const AttributionState& state, const Conclusion& conclusion) {
  Effects effects;
  std::vector<const LogEvent*> unexplained;
  const std::set<const LogEvent*> causes(conclusion.causes.begin(), conclusion.causes.end());
  for (const LogEvent& logged : state.log_events) {
    if (!logged.counts() || !logged.is_trouble() || causes.contains(&logged)) continue;
    (logged.is_open() ? unexplained : effects[logged.explained_by]).push_back(&logged);
  }
  std::vector<ChainLink> chain;
  add_links(conclusion.causes, effects, 0, chain);
  add_links(unexplained, effects, 0, chain);
  return chain;
}

}  // namespace mndiag::attribution
