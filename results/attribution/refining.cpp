// What can be told only from several events together.
#include <algorithm>
#include <utility>

#include "results/attribution/attribution_state.hpp"

namespace mndiag::attribution {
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

Accusers accusers_of(const AttributionState& state, const auto& counts) {
  Accusers accusers;
  for (const LogEvent& logged : state.log_events) {
    if (logged.live() && logged.is_trouble() && !logged.peer.empty() && logged.peer != logged.host &&
        counts(logged))
      accusers[logged.peer].insert(logged.host);
  }
  return accusers;
}

void convict_named_peer(AttributionState& state, const Rule& rule) {
  const Accusers accusers = accusers_of(
      state, [&](const LogEvent& logged) { return logged.rule == &rule && !logged.host.empty(); });
  const auto named = most_named(accusers);
  if (named.size() != 1 || std::ssize(accusers.at(*named.begin())) < rule.convicts) return;
  const std::string& peer = *named.begin();
  if (!state.hosts.empty() && !state.hosts.contains(peer) && !is_address(peer)) return;
  const auto first = std::ranges::find_if(state.log_events, [&](const LogEvent& logged) {
    return logged.live() && logged.rule == &rule && logged.peer == peer;
  });
  first->role = RuleRole::cause;
  first->support = Support::weak;  // What the peer logged itself says more.
  first->host = is_address(peer) ? "" : peer;
  first->reason = "several hosts name this peer, and no other";
}

// The one host that its peers lost, which said nothing itself and booted soon afterwards.
void convict_restarted_host(AttributionState& state) {
  const auto onset = state.times.onset;
  if (!onset || state.named_by_peers.size() != 1) return;
  const std::string& host = *state.named_by_peers.begin();
  const auto spoke = [&](const LogEvent& logged) {
    return logged.live() && logged.is_failure() && logged.host == host;
  };
  const auto boot = std::ranges::find_if(state.log_events, [&](const LogEvent& logged) {
    return logged.role == RuleRole::boot && !logged.rule->domain.empty() && logged.host == host &&
           logged.time > onset && *logged.time < *onset + longest_reboot_s;
  });
  if (boot == state.log_events.end() || std::ranges::any_of(state.log_events, spoke)) return;
  boot->role = RuleRole::cause;
  boot->support = Support::weak;
  boot->reason = "its peers lost this host just before";
}

using Place = std::tuple<const Rule*, std::string, std::string, std::string>;
Place place_of(const LogEvent& logged) {
  return {logged.rule, logged.host, logged.event->device, logged.event->detail};
}

void check_needs(AttributionState& state) {
  std::map<Place, std::set<double>> values;
  std::map<std::pair<const Rule*, std::string>, std::set<std::string>> hosts_with_device;
  std::set<std::string> unreached;
  for (const LogEvent& logged : state.log_events) {
    const Event& event = *logged.event;
    if (logged.rule->needs == Needs::rise && event.least_value)
      values[place_of(logged)].insert({*event.least_value, *event.greatest_value});
    if (logged.rule->needs == Needs::oddity)
      hosts_with_device[{logged.rule, event.device}].insert(logged.host);
    // Between the processes of one host, such an address does work.
    if (logged.live() && logged.is_failure() && logged.peer != logged.host) unreached.insert(event.peer);
  }
  for (LogEvent& logged : state.log_events) {
    if (!logged.is_cause() || (!logged.live() && logged.standing != EventStanding::unsupported)) continue;
    const Needs needs = logged.rule->needs;
    if (needs == Needs::rise && values[place_of(logged)].size() < 2)
      logged.set_aside(EventStanding::survived, "the counter was not seen to rise");
    if (needs == Needs::oddity && hosts_with_device[{logged.rule, logged.event->device}].size() > 1)
      logged.set_aside(EventStanding::survived, "it is the same on other hosts");
    if (needs == Needs::address && !unreached.contains(logged.event->address))
      logged.set_aside(EventStanding::survived, "no peer failed to reach that address");
  }
}

// A bug moves from GPU to GPU with the job; a fault of the hardware stays.
void find_recurring(AttributionState& state, const Rule& rule) {
  std::map<Place, std::set<double>> times;
  std::set<std::tuple<std::string, std::string>> devices;
  std::set<std::string> details;
  for (const LogEvent& logged : state.log_events) {
    if (logged.rule != &rule) continue;
    devices.emplace(logged.host, logged.event->device);
    if (!logged.event->detail.empty()) details.insert(logged.event->detail);
    if (const auto time = logged.time ? logged.time : logged.event->stamp.uptime)
      times[place_of(logged)].insert(*time);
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
  for (LogEvent& logged : state.log_events) {
    if (logged.rule == &rule && logged.live()) logged.rule = state.rules.named(rule.recurring);
  }
}

bool lists(const std::vector<std::string>& names, const Rule& rule) {
  return std::ranges::count(names, rule.name) > 0;
}

bool could_explain(const LogEvent& cause, const LogEvent& effect) {
  if (cause.time && effect.time && std::abs(*cause.time - *effect.time) > 2 * incident_gap_s) return false;
  if (cause.support == Support::stale ||
      (cause.support == Support::strong_but_stale && effect.support > cause.support))
    return false;
  if (cause.host == effect.host && lists(cause.rule->explains, *effect.rule)) return true;
  return lists(cause.rule->explains_anywhere, *effect.rule) &&
         (cause.host == effect.host || effect.host.empty() || !cause.is_cause() ||
          (cause.time && effect.time));
}

void drop_what_is_explained(AttributionState& state) {
  // One for each rule, host and burst is enough, and keeps the pairs few.
  std::map<std::tuple<const Rule*, std::string, std::int64_t>, LogEvent*> explainers;
  for (LogEvent& logged : state.log_events) {
    if (!logged.live() || !logged.is_trouble() ||
        (logged.rule->explains.empty() && logged.rule->explains_anywhere.empty()))
      continue;
    explainers.emplace(std::tuple(logged.rule, logged.host,
                                  static_cast<std::int64_t>(logged.time.value_or(0) / incident_gap_s)),
                       &logged);
  }
  std::map<std::string, std::vector<LogEvent*>> by_effect;
  for (const auto& [key, logged] : explainers) {
    for (const auto& name : logged->rule->explains) by_effect[name + " " + logged->host].push_back(logged);
    for (const auto& name : logged->rule->explains_anywhere) by_effect[name].push_back(logged);
  }
  std::set<const LogEvent*> with_effect;
  for (LogEvent& effect : state.log_events) {
    if (!effect.live() || !effect.is_cause()) continue;
    for (const auto& key : {effect.rule->name + " " + effect.host, effect.rule->name}) {
      const auto& causes = by_effect[key];
      const auto cause =
          std::ranges::find_if(causes, [&](const LogEvent* each) { return could_explain(*each, effect); });
      if (cause == causes.end()) continue;
      effect.set_aside(EventStanding::consequence, "a fault that brings it about was logged with it");
      (*cause)->support = std::max((*cause)->support, effect.support);
      with_effect.insert(*cause);
    }
  }
  for (LogEvent& logged : state.log_events) {
    if (logged.live() && logged.rule->needs == Needs::effect && !with_effect.contains(&logged))
      logged.set_aside(EventStanding::survived, "none of its effects followed");
  }
}

}  // namespace

void weigh_peers(AttributionState& state) {
  state.named_by_peers =
      most_named(accusers_of(state, [](const LogEvent& logged) { return logged.from_job(); }));
}

void refine(AttributionState& state) {
  check_needs(state);
  convict_restarted_host(state);
  for (const Rule& rule : state.rules.rules) {
    if (rule.convicts > 0) convict_named_peer(state, rule);
    if (!rule.recurring.empty()) find_recurring(state, rule);
  }
  drop_what_is_explained(state);
  state.named_by_peers =
      most_named(accusers_of(state, [](const LogEvent& logged) { return !logged.is_cause(); }));
}

}  // namespace mndiag::attribution
