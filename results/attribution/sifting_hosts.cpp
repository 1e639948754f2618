// Which lines of the hosts' logs have to do with the attempt, and how surely.
#include <algorithm>
#include <cmath>

#include "results/attribution/job_errors.hpp"

namespace mndiag::attribution {
namespace {

constexpr double clock_slack_s = 120;       // Between any two hosts.
constexpr double wide_slack_s = 600;        // For a host at which the job's output points.
constexpr double max_fault_delay = 900;     // From a fault to the first line about it, timeouts apart.
constexpr double longest_silence_s = 3600;  // From a job's last dated line to a fault, when no end is known.
constexpr double start_up_s = 1800;         // A job that lasts longer has opened its devices.
constexpr double boot_s = 300;

enum class Timing { before, survived, within, at_onset, after, undated, stale };

class HostSifter {
 public:
  explicit HostSifter(AttributionState& state) : state_(state), times_(state.times), job_errors_(state) {
    for (const LogEvent& logged : state.log_events) {
      if (logged.live() &&
          (logged.role == RuleRole::boot || logged.role == RuleRole::launch || !logged.rule->clears.empty()))
        marks_[logged.host].push_back(&logged);
      if (logged.is_cause() && !logged.from_job() && logged.rule->needs == Needs::nothing)
        last_fault_ = std::max(last_fault_, logged.time);
    }
    bound_window();
    for (const LogEvent& logged : state.log_events) {
      if (logged.is_cause() && logged.rule->needs == Needs::support && logged.time &&
          times_.last_progress > *logged.time + clock_slack_s && logged.time >= earliest_)
        survived_.emplace(logged.rule, logged.host, logged.event->device);
    }
  }

  void sift(LogEvent& logged) const {
    if (!state_.hosts.empty() && !logged.host.empty() && !state_.hosts.contains(logged.host) &&
        logged.peer.empty()) {
      return logged.set_aside(EventStanding::out_of_scope, "that host was not in the job");
    }
    const Timing timing = timing_of(logged);
    if (timing == Timing::after)
      return logged.set_aside(EventStanding::out_of_scope, "it is after the attempt");
    if (logged.is_cause() && is_excused(logged))
      return logged.set_aside(EventStanding::out_of_scope, "that process was not the job's");
    if (logged.is_cause() && logged.rule->domain == "network" && is_part_of_a_boot(logged))
      return logged.set_aside(EventStanding::out_of_scope, "the host was starting");
    if (logged.rule->needs == Needs::membership && passed_before_the_failure(logged))
      return logged.set_aside(EventStanding::survived, "it was over before the job failed");
    if (logged.is_cause()) return sift_cause(logged, timing);
    if (timing == Timing::before || timing == Timing::stale)
      logged.set_aside(EventStanding::out_of_scope, "it is before the attempt");
    if (timing == Timing::survived || state_.completed)
      logged.set_aside(EventStanding::survived, "the job went on afterwards");
  }

 private:
  void bound_window() {
    earliest_ = times_.since ? times_.since : times_.start ? std::optional(*times_.start - 30) : std::nullopt;
    latest_ = times_.until ? times_.until
              : times_.end ? std::optional(*times_.end + clock_slack_s)
                           : std::nullopt;
    const auto outcome = state_.given.outcome;
    const bool goes_on = outcome == JobOutcome::running || outcome == JobOutcome::hung;
    if (!latest_ && times_.last_output && !goes_on) {
      latest_ = *times_.last_output +
                (times_.onset || times_.cancelled || state_.completed ? clock_slack_s : longest_silence_s);
    }
    if (earliest_ || !times_.last_output) return;
    const bool begins_in_health = times_.first_output && !times_.output_begins_with_failure &&
                                  *times_.first_output < times_.onset.value_or(*times_.first_output + 1);
    earliest_ = begins_in_health ? *times_.first_output - clock_slack_s
                                 : times_.onset.value_or(*times_.last_output) - max_fault_delay;
  }

  [[nodiscard]] bool any_mark(const LogEvent& logged, const auto& fits) const {
    const auto marks = marks_.find(logged.host);
    return marks != marks_.end() && std::ranges::any_of(marks->second, [&](const LogEvent* mark) {
             return logged.precedes(*mark) && fits(*mark);
           });
  }

  // The host's own log is a better witness than its clock.
  [[nodiscard]] bool precedes_launch(const LogEvent& logged) const {
    const auto marks = marks_.find(logged.host);
    if (marks == marks_.end() || state_.job_id.empty()) return false;
    const auto first = std::ranges::find(marks->second, RuleRole::launch, &LogEvent::role);
    return first != marks->second.end() && logged.precedes(**first);
  }

  [[nodiscard]] bool is_excused(const LogEvent& logged) const {
    const auto marks = marks_.find(logged.host);
    return logged.event->pid && marks != marks_.end() && !job_errors_.same_process(logged) &&
           std::ranges::any_of(marks->second, [&](const LogEvent* mark) {
             return mark->role == RuleRole::harmless && mark->event->pid == logged.event->pid &&
                    std::ranges::count(mark->rule->clears, logged.rule->name) > 0;
           });
  }

  // Links go down and up when a host that the job has lost starts again.
  [[nodiscard]] bool is_part_of_a_boot(const LogEvent& logged) const {
    const auto marks = marks_.find(logged.host);
    return times_.onset && marks != marks_.end() &&
           std::ranges::any_of(marks->second, [&](const LogEvent* mark) {
             return mark->role == RuleRole::boot && mark->time > times_.onset && mark->precedes(logged);
           });
  }

  [[nodiscard]] bool passed_before_the_failure(const LogEvent& logged) const {
    return any_mark(logged, [&](const LogEvent& mark) {
      return mark.time && mark.time < times_.onset && !mark.event->pid &&
             mark.event->device == logged.event->device &&
             std::ranges::count(mark.rule->clears, logged.rule->name) > 0;
    });
  }

  [[nodiscard]] bool was_repaired(const LogEvent& logged) const {
    return any_mark(logged, [&](const LogEvent& mark) {
      if (mark.role == RuleRole::harmless && mark.event->pid) return false;
      if (mark.time && latest_ && *mark.time > times_.onset.value_or(*latest_)) return false;
      const bool same_device = mark.event->device.empty() || mark.event->device == logged.event->device;
      return mark.role == RuleRole::boot ||
             (same_device && std::ranges::count(mark.rule->clears, logged.rule->name) > 0);
    });
  }

  [[nodiscard]] Timing timing_without_window(const LogEvent& logged) const {
    if (logged.time) {
      const Stamp& stamp = logged.event->stamp;
      const Stamp& last = logged.event->source->last_dated.stamp;
      const bool log_goes_on =
          stamp.wall && last.wall && wall_time_near(last, *stamp.wall) > *stamp.wall + longest_silence_s;
      return log_goes_on || last_fault_ > *logged.time + longest_silence_s ? Timing::stale : Timing::undated;
    }
    const auto uptime = logged.event->stamp.uptime;
    if (!uptime) return Timing::undated;
    const bool at_boot = *uptime < boot_s && logged.rule->domain == "network";
    const double idle_s = logged.event->source->last_uptime.value_or(0) - *uptime;
    return at_boot || idle_s > longest_silence_s || idle_s < -boot_s ? Timing::stale : Timing::undated;
  }

  [[nodiscard]] Timing timing_at(const LogEvent& logged, double time, double slack) const {
    const bool is_fault = logged.is_cause();
    if (latest_ && time > *latest_ + (times_.until ? 1 : slack)) return Timing::after;
    // The kernels of a rank that is being killed often fault.
    const double lead_s = logged.rule->domain == "application" ? clock_slack_s : 2;
    if (is_fault && times_.cancelled && time > *times_.cancelled - lead_s) return Timing::after;
    if (earliest_ && time < *earliest_ - (times_.since ? 1 : slack)) return Timing::before;
    if (times_.last_progress > time + clock_slack_s + slack) return Timing::survived;
    const auto onset = times_.onset ? times_.onset : times_.cancelled;
    if (onset && std::abs(time - *onset) <= clock_slack_s) return Timing::at_onset;
    // Only a fault that lasts can go unnoticed for long, and not by a watchdog.
    const bool may_be_latent =
        logged.rule->lasts ? !times_.timed_out || job_errors_.fits(logged) || job_errors_.points_at(logged)
                           : times_.onset_is_end && job_errors_.fits(logged);
    if (!may_be_latent && onset && time < *onset - max_fault_delay - slack) return Timing::survived;
    return Timing::within;
  }

  // A stamp without a zone may be whole hours off.
  [[nodiscard]] bool at_onset_in_another_zone(const LogEvent& logged) const {
    const auto onset = times_.onset ? times_.onset : times_.end;
    if (!onset || (logged.time_is_utc && times_.is_utc)) return false;
    const double gap = *logged.time - *onset;
    return std::abs(gap) < 15 * 3600 && std::abs(std::remainder(gap, 1800)) < 90;
  }

  [[nodiscard]] Timing timing_of(const LogEvent& logged) const {
    if (precedes_launch(logged)) return Timing::before;
    if (!logged.time || (!earliest_ && !latest_)) return timing_without_window(logged);
    const Timing timing = timing_at(logged, *logged.time, 0);
    if (timing == Timing::within || timing == Timing::at_onset || !logged.is_cause()) return timing;
    if (timing == Timing::after && times_.cancelled && !state_.failed && !logged.rule->lasts) return timing;
    const bool pointed = job_errors_.points_at(logged) || job_errors_.fits_only_there(logged) ||
                         job_errors_.felt_across_nvlink(logged);
    // A rank may have outlived its fault, unless something shows that the job waited for it.
    const bool same_process =
        job_errors_.same_process(logged) &&
        (timing != Timing::survived || pointed || job_errors_.fits(logged) || times_.timed_out);
    if (!same_process && !pointed) return timing;
    // The job's output points here, so the host's clock is given the benefit of the doubt, as if there were
    // none.
    const Timing skewed = timing_at(logged, *logged.time, wide_slack_s);
    const bool bounded_by_user =
        (times_.since && timing == Timing::before) || (times_.until && timing == Timing::after);
    const bool may_be_skew =
        skewed == Timing::within || at_onset_in_another_zone(logged) ||
        (same_process && std::abs(*logged.time - latest_.value_or(*logged.time)) < 86'400);
    return may_be_skew && !bounded_by_user && !was_repaired(logged) ? Timing::undated : timing;
  }

  [[nodiscard]] bool job_got_going() const {
    const auto began = times_.start ? times_.start : times_.first_output;
    const auto ended = times_.onset ? times_.onset : times_.end;
    return (began && ended && *ended - *began > start_up_s) ||
           std::ranges::any_of(state_.job_outputs,
                               [](const LogSource* source) { return source->last_progress.line != 0; });
  }

  [[nodiscard]] Support support_for(const LogEvent& logged, Timing timing) const {
    const bool pointed = job_errors_.points_at(logged);
    const bool fits = job_errors_.fits(logged);
    const bool needs_none = logged.rule->needs == Needs::nothing || logged.rule->needs == Needs::effect;
    if (job_errors_.same_process(logged)) return Support::full;
    if (timing == Timing::before || timing == Timing::stale)
      return job_errors_.fits_only_there(logged) ? Support::strong_but_stale
             : pointed                           ? Support::stale
                                                 : Support::none;
    if (timing == Timing::undated)
      return fits ? (pointed ? Support::full : Support::strong) : pointed ? Support::weak : Support::none;
    if (needs_none || fits || (pointed && timing == Timing::at_onset)) return Support::full;
    if (logged.rule->needs == Needs::membership &&
        (!state_.hosts.empty() || job_errors_.is_member(logged.host)))
      return Support::full;
    return pointed || coincides(logged, timing) ? Support::weak : Support::none;
  }

  // Whether its time alone ties a fault to the job.
  [[nodiscard]] bool coincides(const LogEvent& logged, Timing timing) const {
    if (times_.cancelled || logged.rule->needs != Needs::support) return false;
    // Where the output covers a host, a rank that crashes there says so, or its launcher does.
    if (logged.rule->domain == "application" && job_errors_.covers(logged.host)) return false;
    if (survived_.contains({logged.rule, logged.host, logged.event->device})) return false;
    // A client takes minutes to complain of its server.
    const bool during_stall =
        times_.timed_out && logged.time > times_.onset && logged.rule->blame == Blame::none;
    return timing == Timing::at_onset || during_stall;
  }

  void sift_cause(LogEvent& logged, Timing timing) const {
    const bool is_old = timing == Timing::before || timing == Timing::stale;
    logged.support = support_for(logged, timing);
    if (timing == Timing::survived)
      return logged.set_aside(EventStanding::survived, "the job went on afterwards");
    if (is_old && !(timing == Timing::stale && job_errors_.same_process(logged))) {
      if (!logged.rule->lasts)
        return logged.set_aside(EventStanding::out_of_scope, "it is before the attempt");
      if (was_repaired(logged))
        return logged.set_aside(
            EventStanding::out_of_scope,
            "it is before the attempt, and the host was rebooted or the device recovered");
      if (timing == Timing::before && job_got_going())
        return logged.set_aside(EventStanding::out_of_scope, "it is before the attempt, which then ran");
      // With the hosts' logs alone, the question is what is wrong with the hosts.
      const bool has_job =
          state_.failed || state_.given.outcome || state_.record != nullptr || !state_.job_outputs.empty();
      const bool is_last = !logged.time || !(last_fault_ > *logged.time + longest_silence_s);
      if (logged.support == Support::none && (has_job || timing == Timing::before || !is_last))
        return logged.set_aside(EventStanding::out_of_scope,
                                "it is old, and nothing in the job's output points at it");
    }
    if (state_.completed) return logged.set_aside(EventStanding::survived, "the job completed");
    const bool stands_alone =
        logged.rule->needs == Needs::nothing && (logged.rule->lasts || logged.rule->blame == Blame::one);
    if (logged.support == Support::none && !stands_alone && logged.rule->needs != Needs::effect) {
      logged.set_aside(EventStanding::unsupported, "nothing in the job's output points at it");
    }
  }

  const AttributionState& state_;
  const AttemptTimes& times_;
  JobErrors job_errors_;
  std::map<std::string, std::vector<const LogEvent*>> marks_;
  std::set<std::tuple<const Rule*, std::string, std::string>> survived_;  // With the host and the device.
  std::optional<double> last_fault_;
  std::optional<double> earliest_;
  std::optional<double> latest_;
};

}  // namespace

void sift_host_logs(AttributionState& state) {
  const HostSifter sifter(state);
  const auto is_hosts = [](const LogEvent& logged) {
    return logged.live() && !logged.from_job() && (logged.is_trouble() || logged.role == RuleRole::harmless);
  };
  for (LogEvent& logged : state.log_events) {
    if (is_hosts(logged)) sifter.sift(logged);
  }
}

}  // namespace mndiag::attribution
