// Which hosts the roots make responsible, and which are only suspects.
#include <algorithm>

#include "results/attribution/attribution_state.hpp"

namespace mndiag::attribution {
namespace {

// For an error whose own line does not say where it happened.
std::string host_by_elimination(const AttributionState& state, const LogEvent& cause) {
  std::set<std::string> exited;
  std::set<std::string> victims;
  bool had_unplaced_victims = false;
  for (const LogEvent& logged : state.log_events) {
    if (!logged.from_job() || !logged.counts()) continue;
    const Event& event = *logged.event;
    const bool is_other_rank = event.rank && event.rank != cause.event->rank;
    had_unplaced_victims |= logged.host.empty() && logged.is_failure() && !logged.is_cause() &&
                            is_other_rank && event.timeout_s == 0;
    if (logged.host.empty()) continue;
    if (event.timeout_s > 0 || (!logged.peer.empty() && logged.peer != logged.host))
      victims.insert(logged.host);
    if (event.exit > 0 && !(is_other_rank && cause.event->rank)) exited.insert(logged.host);
  }
  const auto is_sole = [&](const std::set<std::string>& hosts) {
    return hosts.size() == 1 && !victims.contains(*hosts.begin());
  };
  const auto& named = state.named_by_peers;
  if (is_sole(named) && cause.rule->domain != "launch" && !is_address(*named.begin())) return *named.begin();
  return is_sole(exited) && !cause.rule->hearsay && !cause.event->relayed && !had_unplaced_victims
             ? *exited.begin()
             : "";
}

void blame_for_cause(const AttributionState& state, Conclusion& conclusion) {
  std::set<std::string> hosts;
  std::set<std::pair<std::optional<int>, std::optional<int>>> unplaced;
  for (const LogEvent* logged : conclusion.causes) {
    const Event& event = *logged->event;
    if (!logged->host.empty()) hosts.insert(logged->host);
    if (logged->host.empty() && (event.rank || event.task))
      unplaced.emplace(event.rank, event.rank ? std::nullopt : event.task);
  }
  const LogEvent& cause = *conclusion.causes.front();
  const Blame blame = cause.rule->blame;
  const bool many_unlabelled = !cause.event->rank && !cause.event->task && cause.event->count > 2;
  if (hosts.empty() && unplaced.size() <= 1 && !many_unlabelled && blame != Blame::none &&
      cause.peer.empty()) {
    if (const auto host = host_by_elimination(state, cause); !host.empty()) hosts.insert(host);
    unplaced.clear();
  }
  const bool is_sole = hosts.size() == 1 && (unplaced.empty() || blame == Blame::one);
  const bool is_passed_on = !cause.mentioned.empty() && !hosts.contains(cause.mentioned);
  const bool is_doubtful =
      is_sole && (is_passed_on || (blame == Blame::named && hosts != state.named_by_peers));
  if (!is_doubtful && (blame == Blame::each || (blame != Blame::none && is_sole))) conclusion.nodes = hosts;

  auto& suspects = conclusion.suspects;
  const bool may_be_local =
      blame != Blame::none || (cause.from_job() && cause.rule->sub_domain == "hardware");
  if (is_doubtful || cause.is_hang || (may_be_local && cause.rule->sub_domain != "application"))
    suspects = hosts;
  if (hosts.empty() && !cause.peer.empty())
    suspects = {cause.peer};
  else if (is_doubtful || (hosts.empty() && !cause.is_cancellation()))
    suspects.insert(state.named_by_peers.begin(), state.named_by_peers.end());
  if (conclusion.causes.size() == 1) suspects.insert(cause.mentioned);
}

std::set<std::string> suspects_without_cause(const AttributionState& state) {
  std::set<std::string> suspects = state.named_by_peers;
  std::set<std::string> mentioned;
  std::map<double, std::set<std::string>> by_place;
  for (const LogEvent& logged : state.log_events) {
    const bool is_untied = logged.is_cause() && !logged.from_job() && !logged.counts() &&
                           (logged.period == Period::failure || logged.period == Period::undated);
    const bool is_local =
        logged.counts() && logged.is_trouble() && std::ranges::count(logged.rule->supports, "gpu") > 0;
    if (is_untied || is_local) suspects.insert(logged.host);
    if (logged.counts() && logged.is_failure() && logged.event->least_value)
      by_place[*logged.event->least_value].insert(logged.host);
    if (logged.counts() && logged.host.empty()) mentioned.insert(logged.mentioned);
  }
  // The ranks that time out were waiting, perhaps for one that had enqueued less.
  if (by_place.size() > 1 && by_place.begin()->second.size() == 1)
    suspects.insert(*by_place.begin()->second.begin());
  mentioned.erase("");
  if (mentioned.size() == 1) suspects.merge(mentioned);
  return suspects;
}

}  // namespace

void assign_blame(const AttributionState& state, Conclusion& conclusion) {
  for (const LogEvent* rival : conclusion.rivals) conclusion.suspects.insert(rival->host);
  if (conclusion.rivals.empty() && !conclusion.causes.empty()) blame_for_cause(state, conclusion);
  if (conclusion.causes.empty() && (state.failed || state.has_stalled()))
    conclusion.suspects = suspects_without_cause(state);
  if (!state.completed && (conclusion.causes.empty() || conclusion.causes.front()->is_hang))
    conclusion.suspects.insert(state.hang_suspects.begin(), state.hang_suspects.end());
  std::erase_if(conclusion.suspects,
                [&](const std::string& host) { return host.empty() || conclusion.nodes.contains(host); });
}

}  // namespace mndiag::attribution
