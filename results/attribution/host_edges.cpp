// Step 2 from the hosts' faults to the job's errors, and from peers to the host that they name.
#include <algorithm>

#include "results/attribution/job_errors.hpp"

namespace mndiag::attribution {
namespace {

// For a kind of fault that healthy hosts log too.
bool time_is_enough(const AttemptTimes& times, const JobErrors& errors, const LogEvent& fault) {
  // Where the output covers a host, a rank that crashes there says so, or its launcher does.
  if (fault.rule->domain == "application" && errors.speakers.contains(fault.host)) return false;
  // A client takes minutes to complain of its server.
  const bool is_in_stall = times.timed_out && fault.time > times.onset && fault.rule->blame == Blame::none;
  return fault.rule->needs == Needs::support && (times.coincides(*fault.time) || is_in_stall);
}

// The job's errors may show that a fault was there all along, or that its host's clock is off.
Period period_given(const Bearing& bearing, const AttemptTimes& times, const LogEvent& fault) {
  // Only a fault that lasts can go unnoticed for long, and not by a watchdog.
  const bool is_latent = fault.rule->lasts ? !times.timed_out || bearing.fits || bearing.points_at
                                           : !times.onset_is_dated && bearing.fits;
  // A rank may have outlived its fault, unless something shows that the job waited for it.
  const bool is_of_a_rank =
      bearing.same_process && (fault.period != Period::survived || bearing.fits || times.timed_out);
  if (fault.period == Period::early && is_latent) return Period::failure;
  return fault.clock_may_be_off && (bearing.points_at || bearing.fits_only_there || is_of_a_rank)
             ? Period::undated
             : fault.period;
}

// How firmly a fault is joined to the job's errors: by a process, by what it brings about, by peers that name
// its host, or by time alone.
Tie tie_of(const AttributionState& state, const JobErrors& errors, const Bearing& bearing,
           const LogEvent& fault) {
  const Rule& rule = *fault.rule;
  const bool is_grave = rule.needs == Needs::effect ||
                        (rule.needs == Needs::nothing && (rule.lasts || rule.blame == Blame::one));
  const Tie otherwise = bearing.points_at ? Tie::weak : is_grave ? Tie::alone : Tie::none;
  const bool is_member =
      rule.needs == Needs::membership && (!state.hosts.empty() || errors.members.contains(fault.host));
  // With the hosts' logs alone, the question is what is wrong with the hosts.
  const bool has_job =
      state.failed || state.given.outcome || state.record != nullptr || !state.job_outputs.empty();
  const bool is_stale = fault.period == Period::stale;
  switch (fault.period) {
    case Period::failure:
      if (bearing.same_process || bearing.fits || is_member || rule.needs == Needs::nothing ||
          rule.needs == Needs::effect)
        return Tie::sure;
      if (bearing.points_at) return state.times.coincides(*fault.time) ? Tie::sure : Tie::weak;
      return !fault.was_outlived && time_is_enough(state.times, errors, fault) ? Tie::weak : Tie::none;
    case Period::undated:
      if (bearing.same_process || (bearing.fits && bearing.points_at)) return Tie::sure;
      return bearing.fits ? Tie::likely : otherwise;
    case Period::stale:
    case Period::before:  // It must have left the device unusable.
      if (is_stale && bearing.same_process) return Tie::sure;
      if (!rule.lasts || (!is_stale && state.times.got_going)) return Tie::none;
      if (bearing.fits_only_there) return Tie::old;
      return bearing.points_at || (is_stale && !has_job) ? otherwise : Tie::none;
    default: return Tie::none;
  }
}

std::string_view why_untied(const LogEvent& logged) {
  switch (logged.period) {
    case Period::outside: return logged.reason;
    case Period::early:
    case Period::survived: return "the job went on afterwards";
    case Period::stale:
    case Period::before: return "it is before the attempt, and nothing shows that it lasted";
    default: return "nothing in the job's output points at it";
  }
}

// Enough hosts name one peer, and no other. What that host logged itself says more.
void convict_named_peer(AttributionState& state, const Rule& rule) {
  const auto is_accusation = [&](const LogEvent& logged) {
    return logged.rule == &rule && !logged.host.empty();
  };
  const auto named = named_by_peers(state, is_accusation);
  if (named.size() != 1 || std::ssize(accusers_of(state, is_accusation).at(*named.begin())) < rule.convicts)
    return;
  const std::string& peer = *named.begin();
  if (!state.hosts.empty() && !state.hosts.contains(peer) && !is_address(peer)) return;
  LogEvent& first = *std::ranges::find_if(state.log_events, [&](const LogEvent& logged) {
    return logged.is_open() && logged.rule == &rule && logged.peer == peer;
  });
  first.role = RuleRole::cause;
  first.tie = Tie::weak;
  first.host = is_address(peer) ? "" : peer;
  first.reason = "several hosts name this peer, and no other";
}

// The one host that its peers lost, which said nothing itself and booted soon afterwards.
void convict_restarted_host(AttributionState& state) {
  const auto onset = state.times.onset;
  if (!onset || state.named_by_peers.size() != 1) return;
  const std::string& host = *state.named_by_peers.begin();
  const auto spoke = [&](const LogEvent& logged) {
    return logged.is_open() && logged.is_failure() && logged.host == host;
  };
  const auto boot = std::ranges::find_if(state.log_events, [&](const LogEvent& logged) {
    return logged.role == RuleRole::boot && !logged.rule->domain.empty() && logged.host == host &&
           logged.time > onset && *logged.time < *onset + threshold::fault_delay;
  });
  if (boot == state.log_events.end() || std::ranges::any_of(state.log_events, spoke)) return;
  boot->role = RuleRole::cause;
  boot->tie = Tie::weak;
  boot->reason = "its peers lost this host just before";
}

}  // namespace

void draw_edges_from_hosts(AttributionState& state) {
  const JobErrors errors(state);
  for (LogEvent& logged : state.log_events) {
    if (!logged.counts() || (logged.from_job() && logged.rule->needs != Needs::support)) continue;
    const Bearing bearing = logged.is_cause() ? errors.bearing_on(logged) : Bearing{};
    if (logged.is_cause() && !logged.from_job()) {
      logged.period = period_given(bearing, state.times, logged);
      logged.tie = tie_of(state, errors, bearing, logged);
    } else if (logged.is_cause() ? !bearing.fits
                                 : logged.period != Period::failure && logged.period != Period::undated) {
      logged.tie = Tie::none;
    }
    if (!logged.counts()) logged.reason = why_untied(logged);
  }
  convict_restarted_host(state);
  for (const Rule& rule : state.rules.rules) {
    if (rule.convicts > 0) convict_named_peer(state, rule);
  }
  state.named_by_peers = named_by_peers(state, [](const LogEvent& logged) { return !logged.is_cause(); });
}

}  // namespace mndiag::attribution
