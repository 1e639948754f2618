// Step 2 from the hosts' faults to the job's errors, and from peers to the host that they name.
#include <algorithm>
#include <cmath>

#include "results/attribution/job_errors.hpp"

namespace mndiag::attribution {
namespace {

// How firmly a fault in a host's log is joined to the job's errors: by a process, by what it brings about, by
// peers that name its host, or by time alone.
class FaultTies {
 public:
  explicit FaultTies(const AttributionState& state) : state_(state), times_(state.times), errors_(state) {
    for (const LogEvent& logged : state.log_events) {
      if (logged.period == Period::survived)
        outlived_.emplace(logged.rule, logged.host, logged.event->device);
      if (logged.is_cause() && !logged.from_job() && logged.rule->needs == Needs::nothing)
        last_fault_ = std::max(last_fault_, logged.time);
    }
    const auto began = times_.start ? times_.start : times_.first_output;
    got_going_ = (began && times_.onset.value_or(times_.end.value_or(0)) > *began + threshold::start_up) ||
                 std::ranges::any_of(state.job_outputs,
                                     [](const LogSource* source) { return source->last_progress.line != 0; });
  }

  [[nodiscard]] Period period_of(const LogEvent& fault) const {
    const bool is_pointed_at =
        errors_.points_at(fault) || errors_.fits_only_there(fault) || errors_.felt_across_nvlink(fault);
    // A rank may have outlived its fault, unless something shows that the job waited for it.
    const bool is_of_a_rank = errors_.same_process(fault) &&
                              (fault.period != Period::survived || errors_.fits(fault) || times_.timed_out);
    // Only a fault that lasts can go unnoticed for long, and not by a watchdog.
    const bool is_latent = fault.rule->lasts
                               ? !times_.timed_out || errors_.fits(fault) || errors_.points_at(fault)
                               : !times_.onset_is_dated && errors_.fits(fault);
    if (fault.period == Period::early && is_latent) return Period::failure;
    return fault.clock_may_be_off && (is_pointed_at || is_of_a_rank) ? Period::undated : fault.period;
  }

  [[nodiscard]] Tie tie_of(const LogEvent& fault) const {
    const Rule& rule = *fault.rule;
    const bool fits = errors_.fits(fault);
    const bool is_named = errors_.points_at(fault);
    const bool is_grave = rule.needs == Needs::effect ||
                          (rule.needs == Needs::nothing && (rule.lasts || rule.blame == Blame::one));
    const Tie otherwise = is_named ? Tie::weak : is_grave ? Tie::alone : Tie::none;
    switch (fault.period) {
      case Period::failure: {
        const bool coincides =
            times_.onset && std::abs(*fault.time - *times_.onset) <= threshold::same_moment;
        const bool is_member =
            rule.needs == Needs::membership && (!state_.hosts.empty() || errors_.is_member(fault.host));
        if (errors_.same_process(fault) || rule.needs == Needs::nothing || rule.needs == Needs::effect ||
            fits || is_member || (is_named && coincides))
          return Tie::sure;
        return is_named || time_is_enough(fault, coincides) ? Tie::weak : Tie::none;
      }
      case Period::undated:
        return errors_.same_process(fault) || (fits && is_named) ? Tie::sure : fits ? Tie::likely : otherwise;
      case Period::stale:
      case Period::before: return tie_of_old(fault, otherwise);
      default: return Tie::none;
    }
  }

  [[nodiscard]] const JobErrors& errors() const { return errors_; }

 private:
  // For a kind of fault that healthy hosts log too.
  [[nodiscard]] bool time_is_enough(const LogEvent& fault, bool coincides) const {
    // Where the output covers a host, a rank that crashes there says so, or its launcher does.
    if (fault.rule->needs != Needs::support ||
        (fault.rule->domain == "application" && errors_.covers(fault.host)))
      return false;
    // A client takes minutes to complain of its server.
    const bool is_in_stall =
        times_.timed_out && fault.time > times_.onset && fault.rule->blame == Blame::none;
    return (coincides || is_in_stall) && !outlived_.contains({fault.rule, fault.host, fault.event->device});
  }

  // It must have left the device unusable.
  [[nodiscard]] Tie tie_of_old(const LogEvent& fault, Tie otherwise) const {
    const bool is_before = fault.period == Period::before;
    if (!is_before && errors_.same_process(fault)) return Tie::sure;
    if (!fault.rule->lasts || (is_before && got_going_)) return Tie::none;
    if (errors_.fits_only_there(fault)) return Tie::old;
    // With the hosts' logs alone, the question is what is wrong with the hosts.
    const bool has_job =
        state_.failed || state_.given.outcome || state_.record != nullptr || !state_.job_outputs.empty();
    const bool is_last = !fault.time || !(last_fault_ > *fault.time + threshold::long_quiet);
    return otherwise == Tie::weak || (!has_job && !is_before && is_last) ? otherwise : Tie::none;
  }

  const AttributionState& state_;
  const AttemptTimes& times_;
  JobErrors errors_;
  std::set<std::tuple<const Rule*, std::string, std::string>> outlived_;  // With the host and the device.
  std::optional<double> last_fault_;
  bool got_going_ = false;
};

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
  const FaultTies ties(state);
  for (LogEvent& logged : state.log_events) {
    if (!logged.counts()) continue;
    if (logged.from_job()) {
      if (logged.is_cause() && logged.rule->needs == Needs::support && !ties.errors().fits(logged))
        logged.leave_out(why_untied(logged));
      continue;
    }
    const bool is_in_attempt = logged.period == Period::failure || logged.period == Period::undated;
    if (logged.is_cause()) logged.period = ties.period_of(logged);
    logged.tie = logged.is_cause() ? ties.tie_of(logged) : is_in_attempt ? Tie::sure : Tie::none;
    if (!logged.counts()) logged.reason = why_untied(logged);
  }
  convict_restarted_host(state);
  for (const Rule& rule : state.rules.rules) {
    if (rule.convicts > 0) convict_named_peer(state, rule);
  }
  state.named_by_peers = named_by_peers(state, [](const LogEvent& logged) { return !logged.is_cause(); });
}

}  // namespace mndiag::attribution
