// Step 1 for the hosts' lines: where each lies in the attempt's course, and whether its clock leaves doubt.
#include <algorithm>
#include <cmath>

#include "results/attribution/attribution_state.hpp"

namespace mndiag::attribution {
namespace {

class HostCourse {
 public:
  explicit HostCourse(const AttributionState& state) : state_(state), times_(state.times) {
    for (const LogEvent& logged : state.log_events) {
      if (logged.counts() &&
          (logged.role == RuleRole::boot || logged.role == RuleRole::launch || !logged.rule->clears.empty()))
        marks_[logged.host].push_back(&logged);
      if (logged.is_cause() && !logged.from_job() && logged.rule->needs == Needs::nothing)
        last_fault_ = std::max(last_fault_, logged.time);
      if (logged.counts() && logged.from_job() && logged.event->pid)
        processes_.emplace(logged.host, logged.event->pid);
    }
    bound_window();
  }

  [[nodiscard]] std::pair<Period, std::string_view> period_of(const LogEvent& logged) const {
    if (!state_.hosts.empty() && !logged.host.empty() && !state_.hosts.contains(logged.host) &&
        logged.peer.empty())
      return {Period::outside, "that host was not in the job"};
    Period period = is_dated(logged) ? period_at(logged, 0) : period_without_dates(logged);
    if (logged.steps_below() >= threshold::buffered_steps) period = std::max(period, Period::survived);
    if (precedes_launch(logged)) period = Period::before;
    if (period == Period::outside) return {period, "it is after the attempt"};
    for (const LogEvent* mark : marks_of(logged)) {
      if (const auto reason = voids(*mark, logged, period); !reason.empty()) return {Period::outside, reason};
    }
    return {period, ""};
  }

  // Whether a clock that is minutes off, or in another zone, would bring the fault to the failure. The user's
  // bounds allow no such slack.
  [[nodiscard]] bool may_be_misdated(const LogEvent& logged) const {
    if (!logged.is_cause() || !is_dated(logged) || precedes_launch(logged) || logged.time < times_.since ||
        (times_.until && logged.time > times_.until))
      return false;
    if (!state_.hosts.empty() && !state_.hosts.contains(logged.host)) return false;
    const double gap = *logged.time - times_.onset.value_or(times_.end.value_or(0));
    const bool is_in_another_zone =
        !(logged.time_is_utc && times_.is_utc) && std::abs(gap) < threshold::widest_zones &&
        std::abs(std::remainder(gap, threshold::zone_step)) < threshold::same_moment;
    const bool is_of_a_rank =
        processes_.contains({logged.host, logged.event->pid}) || processes_.contains({"", logged.event->pid});
    const bool is_near =
        period_at(logged, threshold::bad_clock) == Period::failure || is_in_another_zone ||
        (is_of_a_rank && std::abs(*logged.time - latest_.value_or(*logged.time)) < threshold::day);
    return is_near && std::ranges::all_of(marks_of(logged), [&](const LogEvent* mark) {
             return voids(*mark, logged, Period::before).empty();
           });
  }

 private:
  void bound_window() {
    if (!earliest_ && times_.start) earliest_ = *times_.start - 2 * threshold::clock_error;
    if (!latest_ && times_.end) latest_ = *times_.end + threshold::same_moment;
    if (!times_.last_output) return;
    const bool goes_on =
        state_.given.outcome == JobOutcome::running || state_.given.outcome == JobOutcome::hung;
    if (!latest_ && !goes_on)
      latest_ = *times_.last_output +
                (times_.onset || state_.completed ? threshold::same_moment : threshold::long_quiet);
    const bool begins_in_health = times_.first_output && !times_.output_begins_with_failure &&
                                  (!times_.onset || times_.first_output < times_.onset);
    if (!earliest_)
      earliest_ = begins_in_health ? *times_.first_output - threshold::same_moment
                                   : times_.onset.value_or(*times_.last_output) - threshold::fault_delay;
  }

  [[nodiscard]] bool is_dated(const LogEvent& logged) const { return logged.time && (earliest_ || latest_); }

  [[nodiscard]] Period period_at(const LogEvent& logged, double slack) const {
    const Interval when{*logged.time - slack, *logged.time + slack};
    if (latest_ && when.earliest > *latest_ + 1) return Period::outside;
    if (earliest_ && when.latest < *earliest_ - 1) return Period::before;
    if (times_.last_progress > when.latest + threshold::same_moment) return Period::survived;
    return times_.onset > when.latest + threshold::fault_delay ? Period::early : Period::failure;
  }

  [[nodiscard]] Period period_without_dates(const LogEvent& logged) const {
    const Stamp& stamp = logged.event->stamp;
    const LogSource& source = *logged.event->source;
    if (logged.time && last_fault_ > *logged.time + threshold::long_quiet) return Period::before;
    double quiet = source.last_uptime && stamp.uptime ? *source.last_uptime - *stamp.uptime : 0;
    if (stamp.wall && source.last_dated.stamp.wall)
      quiet = std::max(0.0, wall_time_near(source.last_dated.stamp, *stamp.wall) - *stamp.wall);
    const bool is_at_boot = !logged.time && stamp.uptime && stamp.uptime < threshold::late_line &&
                            logged.rule->domain == "network";
    // An uptime above the log's last is of an earlier boot.
    const bool is_old = is_at_boot || quiet > threshold::long_quiet || quiet < -threshold::late_line;
    return is_old ? Period::stale : Period::undated;
  }

  [[nodiscard]] std::span<const LogEvent* const> marks_of(const LogEvent& logged) const {
    const auto marks = marks_.find(logged.host);
    return marks == marks_.end() ? std::span<const LogEvent* const>() : marks->second;
  }

  // The host's own log is a better witness than its clock.
  [[nodiscard]] bool precedes_launch(const LogEvent& logged) const {
    const auto marks = marks_of(logged);
    const auto launch = std::ranges::find(marks, RuleRole::launch, &LogEvent::role);
    return !state_.job_id.empty() && launch != marks.end() && logged.precedes(**launch);
  }

  // Why another line of its host makes a fault none of the job's; empty if it does not.
  [[nodiscard]] std::string_view voids(const LogEvent& mark, const LogEvent& fault, Period period) const {
    const bool is_boot = mark.role == RuleRole::boot;
    const bool clears = std::ranges::count(mark.rule->clears, fault.rule->name) > 0;
    if (!fault.is_cause()) return "";
    if (mark.role == RuleRole::harmless && mark.event->pid) {
      const bool is_other = clears && mark.event->pid == fault.event->pid &&
                            !processes_.contains({fault.host, fault.event->pid});
      return is_other ? "that process was not the job's" : "";
    }
    if (is_boot && fault.rule->domain == "network" && times_.onset && mark.time > times_.onset &&
        mark.precedes(fault))
      return "the host was starting";
    const bool mends =
        fault.precedes(mark) && !(latest_ && mark.time > times_.onset.value_or(*latest_)) &&
        (is_boot || (clears && (mark.event->device.empty() || mark.event->device == fault.event->device)));
    const bool is_old = period == Period::before || period == Period::stale;
    const bool has_passed =
        fault.rule->needs == Needs::membership && clears && mark.time && mark.time < times_.onset;
    return mends && (is_old || has_passed) ? "it was over before the job failed" : "";
  }

  const AttributionState& state_;
  const AttemptTimes& times_;
  std::map<std::string, std::vector<const LogEvent*>> marks_;
  std::set<std::pair<std::string, std::optional<int>>> processes_;
  std::optional<double> last_fault_;
  std::optional<double> earliest_ = times_.since;
  std::optional<double> latest_ = times_.until;
};

}  // namespace

void date_host_events(AttributionState& state) {
  const HostCourse course(state);
  std::set<std::tuple<const Rule*, std::string, std::string>> outlived;
  for (LogEvent& logged : state.log_events) {
    if (logged.from_job() || !logged.counts() || !(logged.is_trouble() || logged.role == RuleRole::harmless))
      continue;
    std::tie(logged.period, logged.reason) = course.period_of(logged);
    logged.clock_may_be_off = logged.period != Period::failure && course.may_be_misdated(logged);
    if (logged.period == Period::survived) outlived.emplace(logged.rule, logged.host, logged.event->device);
    logged.was_outlived = outlived.contains({logged.rule, logged.host, logged.event->device});
  }
}

}  // namespace mndiag::attribution
