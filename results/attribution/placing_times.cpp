// Brings the logs' times to one axis: UTC where any zone is known, and otherwise their common wall clock.
#include <algorithm>
#include <cmath>

#include "results/attribution/attribution_state.hpp"

namespace mndiag::attribution {
namespace {

class Timeline {
 public:
  explicit Timeline(const AttributionState& state) : state_(state) {
    choose_reference();
    learn_zones();
    fit_record();
    fit_output();
  }

  [[nodiscard]] bool is_utc() const { return !offsets_.empty() && zone_is_certain_; }
  [[nodiscard]] double local_offset() const { return record_offset_; }

  [[nodiscard]] std::optional<double> user_time(const std::optional<UserTime>& time) const {
    if (!time) return std::nullopt;
    return static_cast<double>(time->seconds) - (time->zoned ? 0 : record_offset_);
  }

  [[nodiscard]] std::optional<double> record_time(const Stamp& stamp) const {
    return at_offset(stamp, record_offset_);
  }
  [[nodiscard]] std::optional<double> output_time(const Stamp& stamp) const {
    return at_offset(stamp, output_offset_);
  }

  void date(LogEvent& logged) const {
    const Event& event = *logged.event;
    const auto clock = clocks_.find(logged.host);
    const HostClock own = clock == clocks_.end() ? HostClock{} : clock->second;
    logged.time_is_utc = event.stamp.utc_offset_s.has_value();
    if (state_.job_outputs.contains(event.source)) {
      // Slurm stamps its own lines as it does its accounts.
      const bool as_record = state_.record != nullptr && !event.job.empty();
      logged.time = as_record ? record_time(event.stamp) : output_time(event.stamp);
    } else if (event.stamp.wall) {
      logged.time = *at_offset(event.stamp, own.utc_offset_s.value_or(record_offset_)) - own.skew_s;
      logged.time_is_utc = logged.time_is_utc || own.utc_offset_s;
    } else if (event.stamp.uptime && own.boot_time) {
      logged.time = *own.boot_time + *event.stamp.uptime - own.skew_s;
      logged.time_is_utc = true;
    }
  }

 private:
  [[nodiscard]] std::optional<double> at_offset(const Stamp& stamp, double offset) const {
    if (!stamp.wall) return std::nullopt;
    return wall_time_near(stamp, reference_) - (stamp.utc_offset_s ? *stamp.utc_offset_s : offset);
  }

  // The time to which dates without a year are taken to be close.
  void choose_reference() {
    std::optional<double> in_output;
    std::optional<double> anywhere;
    const auto consider = [&](const LogSource* source, const Stamp& stamp) {
      auto& latest = state_.job_outputs.contains(source) ? in_output : anywhere;
      if (stamp.has_year) latest = std::max(latest, stamp.wall);
    };
    for (const LogSource* source : state_.sources) consider(source, source->last_with_year);
    for (const LogEvent& logged : state_.log_events) consider(logged.event->source, logged.event->stamp);
    const double half_a_year_ago = static_cast<double>(std::time(nullptr)) - 180 * threshold::day;
    reference_ = in_output.value_or(anywhere.value_or(half_a_year_ago));
    if (state_.record != nullptr)
      reference_ = state_.record->end.wall.value_or(state_.record->start.wall.value_or(reference_));
    for (const auto& time : {state_.given.scope.since, state_.given.scope.until}) {
      if (time) reference_ = static_cast<double>(time->seconds);
    }
    // Now move to where the logs end, so that no turn of the year can fall among them.
    const auto merit = [&](const LogSource* source) {
      return std::pair(source->last_dated.line != 0, state_.job_outputs.contains(source));
    };
    const auto best = std::ranges::max_element(state_.sources, {}, merit);
    const bool is_known =
        in_output || state_.record != nullptr || state_.given.scope.since || state_.given.scope.until;
    if (best != state_.sources.end() && (*best)->last_dated.line != 0 &&
        (!is_known || state_.job_outputs.contains(*best)))
      reference_ = wall_time_near((*best)->last_dated.stamp, reference_);
  }

  void learn_zones() {
    std::map<int, int> votes;
    for (const LogSource* source : state_.sources) {
      const auto offset = source->last_dated.stamp.utc_offset_s;
      if (offset) ++votes[*offset];
    }
    for (const auto& [host, clock] : state_.given.clocks) {
      clocks_[state_.names.canonical(host)] = clock;
      if (clock.utc_offset_s) votes[*clock.utc_offset_s] += static_cast<int>(state_.sources.size());
    }
    const auto& scope = state_.given.scope;
    if (votes.empty() && ((scope.since && scope.since->zoned) || (scope.until && scope.until->zoned)))
      votes[local_utc_offset(reference_)] = 1;
    for (const auto& [offset, count] : votes) offsets_.push_back(offset);
    std::ranges::stable_sort(offsets_, std::greater{}, [&](int offset) { return votes[offset]; });
    zone_is_certain_ = !state_.given.clocks.empty();
    record_offset_ = offsets_.empty() ? 0 : offsets_.front();
  }

  [[nodiscard]] std::vector<double> plausible_offsets() const {
    std::vector<double> offsets{record_offset_, 0};
    offsets.insert(offsets.end(), offsets_.begin(), offsets_.end());
    return offsets;
  }

  // The first offset that brings a time close to a fault that is dated with a zone.
  [[nodiscard]] double offset_near_a_fault(const Stamp& stamp) const {
    for (const double offset : plausible_offsets()) {
      const double time = *at_offset(stamp, offset);
      const bool near = std::ranges::any_of(state_.log_events, [&](const LogEvent& logged) {
        if (!logged.is_trouble() || !logged.event->stamp.utc_offset_s) return false;
        const double before = time - *at_offset(logged.event->stamp, 0);
        return before > -threshold::late_line && before < threshold::fault_delay + threshold::late_line;
      });
      if (near) return offset;
    }
    return record_offset_;
  }

  void fit_record() {
    const Stamp last =
        state_.record != nullptr && state_.record->end.wall ? state_.record->end : last_output();
    if (last.wall && state_.given.clocks.empty()) record_offset_ = offset_near_a_fault(last);
  }

  [[nodiscard]] Stamp last_output() const {
    Stamp last;
    const auto consider = [&](const Stamp& stamp) {
      if (!stamp.utc_offset_s && at_offset(stamp, 0) > at_offset(last, 0)) last = stamp;
    };
    for (const LogSource* source : state_.job_outputs) consider(source->last_dated.stamp);
    for (const LogEvent& logged : state_.log_events) {
      if (logged.event->job.empty() && state_.job_outputs.contains(logged.event->source))
        consider(logged.event->stamp);
    }
    return last;
  }

  // A container's clock is often in another zone than its host's.
  void fit_output() {
    output_offset_ = record_offset_;
    const Stamp last = last_output();
    if (!last.wall) return;
    const auto& scope = state_.given.scope;
    const auto start = state_.record != nullptr ? record_time(state_.record->start) : std::nullopt;
    const auto end = state_.record != nullptr ? record_time(state_.record->end) : std::nullopt;
    const auto since = start ? start : user_time(scope.since);
    const auto until = end ? end : user_time(scope.until);
    auto offsets = plausible_offsets();
    if (end) {
      const double gap = *at_offset(last, record_offset_) - *end;
      const double zones = std::round(gap / threshold::zone_step) * threshold::zone_step;
      if (std::abs(gap - zones) < threshold::burst && std::abs(zones) < threshold::widest_zones)
        offsets.push_back(record_offset_ + zones);
    }
    const auto fits = std::ranges::find_if(offsets, [&](double offset) {
      const double time = *at_offset(last, offset);
      return time >= since.value_or(time) - threshold::late_line &&
             time <= until.value_or(time) + threshold::late_line;
    });
    if (fits != offsets.end()) output_offset_ = *fits;
  }

  const AttributionState& state_;
  double reference_ = 0;
  std::map<std::string, HostClock> clocks_;
  std::vector<int> offsets_;  // The commonest first.
  bool zone_is_certain_ = false;
  double record_offset_ = 0;  // Of sacct's times, the user's, and those of a host whose zone is unknown.
  double output_offset_ = 0;
};

void lower_to(std::optional<double>& bound, std::optional<double> time) {
  if (time && (!bound || *time < *bound)) bound = time;
}

}  // namespace

void place_in_time(AttributionState& state) {
  const Timeline timeline(state);
  AttemptTimes& times = state.times;
  times.is_utc = timeline.is_utc();
  times.local_offset_s = timeline.local_offset();
  times.since = timeline.user_time(state.given.scope.since);
  times.until = timeline.user_time(state.given.scope.until);
  if (const JobRow* record = state.record) {
    times.start = timeline.record_time(record->start);
    times.end = timeline.record_time(record->end);
    if (!times.start && times.end && record->elapsed_s) times.start = *times.end - *record->elapsed_s;
    if (!times.end && times.start && record->elapsed_s && record->state != "RUNNING")
      times.end = *times.start + *record->elapsed_s;
  }
  for (const LogSource* source : state.job_outputs) {
    lower_to(times.first_output, timeline.output_time(source->first_dated.stamp));
    times.last_output = std::max(times.last_output, timeline.output_time(source->last_dated.stamp));
    times.got_going |= source->last_progress.line != 0;
    const auto progress = timeline.output_time(source->last_progress.stamp);
    state.progress_times[source] = progress;
    if (!times.until || progress <= times.until)
      times.last_progress = std::max(times.last_progress, progress);
  }
  for (LogEvent& logged : state.log_events) {
    timeline.date(logged);
    if (logged.is_failure() || (logged.from_job() && state.job_outputs.contains(logged.event->source)))
      times.last_output = std::max(times.last_output, logged.time);
  }
}

}  // namespace mndiag::attribution
