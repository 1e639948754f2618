// What can be told only from several clues together.
#include <algorithm>
#include <utility>

#include "results/attribution/inquiry.hpp"

namespace mndiag {
namespace {

constexpr double incident_gap_s = 180;  // NVIDIA takes Xids closer than this for one burst.
constexpr int incidents_that_recur = 3;
constexpr double longest_reboot_s = 900;

using Accusers = std::map<std::string, std::set<std::string>>;

// A host that names another outlived it, and is no suspect, unless it is named more than any other or
// every host names one.
std::set<std::string> most_named(const Accusers& accusers) {
  std::size_t most = 0;
  std::set<std::string> speakers;
  for (const auto& [peer, hosts] : accusers) {
    most = std::max(most, hosts.size());
    speakers.insert(hosts.begin(), hosts.end());
  }
  std::set<std::string> silent;
  std::set<std::string> commonest;
  for (const auto& [peer, hosts] : accusers) {
    if (!speakers.contains(peer)) silent.insert(peer);
    if (hosts.size() == most) commonest.insert(peer);
  }
  if (commonest.size() == 1 && most > 1) silent.insert(*commonest.begin());
  return silent.empty() ? commonest : silent;
}

Accusers accusers_of(const Inquiry& inquiry, const auto& counts) {
  Accusers accusers;
  for (const Clue& clue : inquiry.clues) {
    if (clue.live() && clue.is_trouble() && !clue.peer.empty() && clue.peer != clue.host && counts(clue))
      accusers[clue.peer].insert(clue.host);
  }
  return accusers;
}

void convict_named_peer(Inquiry& inquiry, const Rule& rule) {
  const Accusers accusers =
      accusers_of(inquiry, [&](const Clue& clue) { return clue.rule == &rule && !clue.host.empty(); });
  const auto named = most_named(accusers);
  if (named.size() != 1 || std::ssize(accusers.at(*named.begin())) < rule.convicts) return;
  const std::string& peer = *named.begin();
  if (!inquiry.hosts.empty() && !inquiry.hosts.contains(peer) && !is_address(peer)) return;
  const auto first = std::ranges::find_if(inquiry.clues, [&](const Clue& clue) {
    return clue.live() && clue.rule == &rule && clue.peer == peer;
  });
  first->role = RuleRole::cause;
  first->support = Support::weak;  // What the peer logged itself says more.
  first->host = is_address(peer) ? "" : peer;
  first->reason = "several hosts name this peer, and no other";
}

// The one host that its peers lost, which said nothing itself and booted soon afterwards.
void convict_restarted_host(Inquiry& inquiry) {
  const auto onset = inquiry.times.onset;
  if (!onset || inquiry.named_by_peers.size() != 1) return;
  const std::string& host = *inquiry.named_by_peers.begin();
  const auto spoke = [&](const Clue& clue) { return clue.live() && clue.is_failure() && clue.host == host; };
  const auto boot = std::ranges::find_if(inquiry.clues, [&](const Clue& clue) {
    return clue.role == RuleRole::boot && !clue.rule->domain.empty() && clue.host == host &&
           clue.time > onset && *clue.time < *onset + longest_reboot_s;
  });
  if (boot == inquiry.clues.end() || std::ranges::any_of(inquiry.clues, spoke)) return;
  boot->role = RuleRole::cause;
  boot->support = Support::weak;
  boot->reason = "its peers lost this host just before";
}

using Place = std::tuple<const Rule*, std::string, std::string, std::string>;
Place place_of(const Clue& clue) { return {clue.rule, clue.host, clue.event->device, clue.event->detail}; }

void check_needs(Inquiry& inquiry) {
  std::map<Place, std::set<double>> values;
  std::map<std::pair<const Rule*, std::string>, std::set<std::string>> hosts_with_device;
  std::set<std::string> unreached;
  for (const Clue& clue : inquiry.clues) {
    const Event& event = *clue.event;
    if (clue.rule->needs == Needs::rise && event.least_value)
      values[place_of(clue)].insert({*event.least_value, *event.greatest_value});
    if (clue.rule->needs == Needs::oddity) hosts_with_device[{clue.rule, event.device}].insert(clue.host);
    // Between the processes of one host, such an address does work.
    if (clue.live() && clue.is_failure() && clue.peer != clue.host) unreached.insert(event.peer);
  }
  for (Clue& clue : inquiry.clues) {
    if (!clue.is_cause() || (!clue.live() && clue.standing != ClueStanding::unsupported)) continue;
    const Needs needs = clue.rule->needs;
    if (needs == Needs::rise && values[place_of(clue)].size() < 2)
      clue.set_aside(ClueStanding::survived, "the counter was not seen to rise");
    if (needs == Needs::oddity && hosts_with_device[{clue.rule, clue.event->device}].size() > 1)
      clue.set_aside(ClueStanding::survived, "it is the same on other hosts");
    if (needs == Needs::address && !unreached.contains(clue.event->address))
      clue.set_aside(ClueStanding::survived, "no peer failed to reach that address");
  }
}

// A bug moves from GPU to GPU with the job; a fault of the hardware stays.
void find_recurring(Inquiry& inquiry, const Rule& rule) {
  std::map<Place, std::set<double>> times;
  std::set<std::tuple<std::string, std::string>> devices;
  std::set<std::string> details;
  for (const Clue& clue : inquiry.clues) {
    if (clue.rule != &rule) continue;
    devices.emplace(clue.host, clue.event->device);
    if (!clue.event->detail.empty()) details.insert(clue.event->detail);
    if (const auto time = clue.time ? clue.time : clue.event->stamp.uptime)
      times[place_of(clue)].insert(*time);
  }
  const bool recurs = std::ranges::any_of(times, [](const auto& entry) {
    int incidents = 0;
    std::optional<double> last;
    for (const double time : entry.second) {
      if (!last || time - *last > incident_gap_s) ++incidents;
      last = time;
    }
    return incidents >= incidents_that_recur;
  });
  if (!recurs || devices.size() > 1 || details.size() > 1) return;
  for (Clue& clue : inquiry.clues) {
    if (clue.rule == &rule && clue.live()) clue.rule = inquiry.rules.named(rule.recurring);
  }
}

bool lists(const std::vector<std::string>& names, const Rule& rule) {
  return std::ranges::count(names, rule.name) > 0;
}

bool could_explain(const Clue& cause, const Clue& effect) {
  if (cause.time && effect.time && std::abs(*cause.time - *effect.time) > 2 * incident_gap_s) return false;
  if (cause.support == Support::stale ||
      (cause.support == Support::strong_but_stale && effect.support > cause.support))
    return false;
  if (cause.host == effect.host && lists(cause.rule->explains, *effect.rule)) return true;
  return lists(cause.rule->explains_anywhere, *effect.rule) &&
         (cause.host == effect.host || effect.host.empty() || !cause.is_cause() ||
          (cause.time && effect.time));
}

void drop_what_is_explained(Inquiry& inquiry) {
  // One for each rule, host and burst is enough, and keeps the pairs few.
  std::map<std::tuple<const Rule*, std::string, std::int64_t>, Clue*> explainers;
  for (Clue& clue : inquiry.clues) {
    if (!clue.live() || !clue.is_trouble() ||
        (clue.rule->explains.empty() && clue.rule->explains_anywhere.empty()))
      continue;
    explainers.emplace(
        std::tuple(clue.rule, clue.host, static_cast<std::int64_t>(clue.time.value_or(0) / incident_gap_s)),
        &clue);
  }
  std::map<std::string, std::vector<Clue*>> by_effect;
  for (const auto& [key, clue] : explainers) {
    for (const auto& name : clue->rule->explains) by_effect[name + " " + clue->host].push_back(clue);
    for (const auto& name : clue->rule->explains_anywhere) by_effect[name].push_back(clue);
  }
  std::set<const Clue*> with_effect;
  for (Clue& effect : inquiry.clues) {
    if (!effect.live() || !effect.is_cause()) continue;
    for (const auto& key : {effect.rule->name + " " + effect.host, effect.rule->name}) {
      const auto& causes = by_effect[key];
      const auto cause =
          std::ranges::find_if(causes, [&](const Clue* each) { return could_explain(*each, effect); });
      if (cause == causes.end()) continue;
      effect.set_aside(ClueStanding::consequence, "a fault that brings it about was logged with it");
      (*cause)->support = std::max((*cause)->support, effect.support);
      with_effect.insert(*cause);
    }
  }
  for (Clue& clue : inquiry.clues) {
    if (clue.live() && clue.rule->needs == Needs::effect && !with_effect.contains(&clue))
      clue.set_aside(ClueStanding::survived, "none of its effects followed");
  }
}

}  // namespace

void weigh_peers(Inquiry& inquiry) {
  inquiry.named_by_peers = most_named(accusers_of(inquiry, [](const Clue& clue) { return clue.from_job(); }));
}

void refine(Inquiry& inquiry) {
  check_needs(inquiry);
  convict_restarted_host(inquiry);
  for (const Rule& rule : inquiry.rules.rules) {
    if (rule.convicts > 0) convict_named_peer(inquiry, rule);
    if (!rule.recurring.empty()) find_recurring(inquiry, rule);
  }
  drop_what_is_explained(inquiry);
  inquiry.named_by_peers =
      most_named(accusers_of(inquiry, [](const Clue& clue) { return !clue.is_cause(); }));
}

}  // namespace mndiag
