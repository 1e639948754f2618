// Step 2 by what the rules say of each other: `needs`, `unlike`, `recurring` and `explains`.
#include <algorithm>
#include <cmath>
#include <utility>

#include "results/attribution/attribution_state.hpp"

namespace mndiag::attribution {
namespace {

using Place = std::tuple<const Rule*, std::string, std::string, std::string>;
Place place_of(const LogEvent& logged) {
  return {logged.rule, logged.host, logged.event->device, logged.event->detail};
}

// What a rule needs that only other lines can show.
void check_needs(AttributionState& state) {
  std::map<Place, std::set<double>> values;
  std::map<std::pair<const Rule*, std::string>, std::set<std::string>> hosts_with_device;
  std::map<std::string, std::set<std::string>> hosts_with_rule;
  std::set<std::string> unreached;
  for (const LogEvent& logged : state.log_events) {
    const Event& event = *logged.event;
    if (logged.rule->needs == Needs::rise && event.least_value)
      values[place_of(logged)].insert({*event.least_value, *event.greatest_value});
    if (logged.rule->needs == Needs::oddity)
      hosts_with_device[{logged.rule, event.device}].insert(logged.host);
    if (logged.counts() && logged.role == RuleRole::context)
      hosts_with_rule[logged.rule->name].insert(logged.host);
    // Between the processes of one host, such an address does work.
    if (logged.is_open() && logged.is_failure() && logged.peer != logged.host) unreached.insert(event.peer);
  }
  const auto unmet = [&](const LogEvent& logged) -> std::string_view {
    const Rule& rule = *logged.rule;
    const auto& others = hosts_with_rule[rule.unlike];
    if (!rule.unlike.empty() && (others.empty() || others.contains(logged.host)))
      return "no other host differs";
    if (!rule.unlike.empty() && !state.failed && !state.has_stalled()) return "the job did not fail";
    if (rule.needs == Needs::rise && values[place_of(logged)].size() < 2)
      return "the counter was not seen to rise";
    if (rule.needs == Needs::oddity && hosts_with_device[{&rule, logged.event->device}].size() > 1)
      return "it is the same on other hosts";
    if (rule.needs == Needs::address && !unreached.contains(logged.event->address))
      return "no peer failed to reach that address";
    return rule.needs == Needs::stall && !state.has_stalled() ? "nothing shows that the job had stalled" : "";
  };
  for (LogEvent& logged : state.log_events) {
    const std::string_view reason =
        logged.is_cause() && logged.period != Period::outside ? unmet(logged) : "";
    if (!reason.empty()) logged.leave_out(reason);
  }
}

// A bug moves from GPU to GPU with the job; a fault of the hardware stays.
void find_recurring(AttributionState& state, const Rule& rule) {
  std::map<Place, std::set<double>> times;
  std::set<std::pair<std::string, std::string>> devices;
  for (const LogEvent& logged : state.log_events) {
    if (logged.rule != &rule) continue;
    devices.emplace(logged.host, logged.event->device);
    if (logged.moment()) times[place_of(logged)].insert(*logged.moment());
  }
  // Other lines of a burst do not say where in the GPU it was.
  if (times.size() > 1)
    std::erase_if(times, [](const auto& place) { return std::get<3>(place.first).empty(); });
  if (devices.size() != 1 || times.size() != 1) return;
  int incidents = 0;
  double last = -threshold::day;
  for (const double time : times.begin()->second)
    incidents += time - std::exchange(last, time) > threshold::burst ? 1 : 0;
  if (incidents < threshold::recurrences) return;
  for (LogEvent& logged : state.log_events) {
    if (logged.rule == &rule && logged.counts()) logged.rule = state.rules.named(rule.recurring);
  }
}

bool could_explain(const LogEvent& cause, const LogEvent& effect) {
  const bool are_dated = cause.time && effect.time;
  if (are_dated && std::abs(*cause.time - *effect.time) > 2 * threshold::burst) return false;
  const bool is_old = cause.period == Period::before || cause.period == Period::stale;
  if (is_old && (cause.tie == Tie::weak || (cause.tie == Tie::old && effect.tie > Tie::old))) return false;
  return cause.host == effect.host || effect.host.empty() || !cause.is_cause() || are_dated;
}

void follow_explanations(AttributionState& state) {
  // One for each rule, host and burst is enough, and keeps the pairs few.
  std::set<std::tuple<const Rule*, std::string, std::int64_t>> seen;
  std::map<std::string, std::vector<LogEvent*>> by_effect;
  for (LogEvent& logged : state.log_events) {
    if (!logged.is_open() || !logged.is_trouble() ||
        (logged.rule->explains.empty() && logged.rule->explains_anywhere.empty()) ||
        !seen.emplace(logged.rule, logged.host,
                      static_cast<std::int64_t>(logged.time.value_or(0) / threshold::burst))
             .second)
      continue;
    for (const auto& name : logged.rule->explains) by_effect[name + " " + logged.host].push_back(&logged);
    for (const auto& name : logged.rule->explains_anywhere) by_effect[name].push_back(&logged);
  }
  std::set<const LogEvent*> with_effect;
  for (LogEvent& effect : state.log_events) {
    if (!effect.is_open() || !effect.is_cause()) continue;
    for (const auto& key : {effect.rule->name + " " + effect.host, effect.rule->name}) {
      const auto& causes = by_effect[key];
      const auto cause =
          std::ranges::find_if(causes, [&](const LogEvent* each) { return could_explain(*each, effect); });
      if (cause == causes.end()) continue;
      effect.follows_from(**cause, "that fault is known to bring this about");
      (*cause)->tie = std::max((*cause)->tie, effect.tie);
      with_effect.insert(*cause);
    }
  }
  for (LogEvent& logged : state.log_events) {
    if (logged.counts() && logged.rule->needs == Needs::effect && !with_effect.contains(&logged))
      logged.leave_out("none of its effects followed");
  }
}

}  // namespace

void draw_edges_by_rules(AttributionState& state) {
  check_needs(state);
  for (const Rule& rule : state.rules.rules) {
    if (!rule.recurring.empty()) find_recurring(state, rule);
  }
  follow_explanations(state);
}

}  // namespace mndiag::attribution
