// Step 1 for the job's own lines: when each began, and whether it belongs to the attempt's end.
#include <algorithm>
#include <functional>
#include <utility>

#include "results/attribution/attribution_state.hpp"

namespace mndiag::attribution {
namespace {

constexpr double never = std::numeric_limits<double>::infinity();

// A line without a date lies between those that have one.
void bound(std::span<LogEvent> events, std::optional<double> progress_time) {
  const std::uint64_t progress_line = events.front().event->source->last_progress.line;
  Interval around;
  for (LogEvent& logged : events) {
    if (progress_time && progress_line < logged.event->line)
      around.earliest = std::max(around.earliest, *progress_time);
    logged.when.earliest = around.earliest = logged.time.value_or(around.earliest);
  }
  for (auto logged = events.rbegin(); logged != events.rend(); ++logged) {
    logged->when.latest = around.latest = logged->time.value_or(around.latest);
    const double error = logged->time ? threshold::clock_error : 0;
    const double delay = logged->event->timeout_s;
    logged->when = {logged->when.earliest - delay - error, logged->when.latest - delay + error};
  }
}

// What one file of the job's output shows of the job's course. Its events are to be placed in their order.
class OutputCourse {
 public:
  OutputCourse(const AttributionState& state, std::span<LogEvent> events, std::optional<double> progress_time)
      : state_(state), source_(*events.front().event->source), progress_time_(progress_time) {
    if (!times_.until || progress_time_ <= times_.until) progress_line_ = source_.last_progress.line;
    for (const LogEvent& logged : events) {
      if (is_outside(logged)) continue;
      if (ends_an_attempt(logged)) restart_line_ = logged.event->line;
      if (logged.is_failure() && !logged.is_exit() && logged.event->rank)
        last_error_[*logged.event->rank] = logged.event->line;
      timed_out_ |= logged.is_failure() && logged.event->timeout_s > 0;
    }
    find_completion(events);
  }

  std::pair<Period, std::string_view> period_of(const LogEvent& logged) {
    const std::uint64_t line = logged.event->line;
    if (is_outside(logged)) return {Period::outside, "it is after the attempt, or about another job"};
    if (logged.when.latest + logged.event->timeout_s <
        times_.since.value_or(times_.start.value_or(-never) - threshold::clock_error))
      return {Period::before, "it is before the attempt"};
    if (line <= restart_line_) return {Period::before, "it belongs to an earlier attempt"};
    if (logged.role == RuleRole::completion && &logged != completion_)
      return {Period::survived, "it does not stand for the whole job"};
    if (!logged.is_trouble()) return {Period::failure, ""};
    if (completion_ != nullptr && line < completion_->event->line)
      return {Period::survived, "the job completed afterwards"};
    if (is_teardown(logged)) return {Period::survived, "the job had succeeded already"};
    if (went_on_after(logged)) return {Period::survived, "the job made progress afterwards"};
    rank_failed_ |= logged.is_failure() && logged.event->rank;
    return {Period::failure, ""};
  }

  [[nodiscard]] std::uint64_t steps_after(const LogEvent& logged) const {
    return progress_line_ != 0 ? logged.steps_below() : 0;
  }

 private:
  [[nodiscard]] bool is_outside(const LogEvent& logged) const {
    const double latest = times_.until.value_or(times_.end.value_or(never) + threshold::late_line);
    return logged.period == Period::outside || logged.when.earliest + logged.event->timeout_s > latest;
  }

  [[nodiscard]] bool ends_an_attempt(const LogEvent& logged) const {
    const bool is_over =
        logged.is_cancellation() || (logged.is_exit() && logged.time && progress_time_ > logged.when.latest);
    return logged.role == RuleRole::restart || (is_over && steps_after(logged) >= threshold::buffered_steps);
  }

  // A script goes on to its next step, and says that it is done, whatever became of the last one. Only a
  // helper's bare exit, before the work began, is no failure.
  void find_completion(std::span<LogEvent> events) {
    bool has_error = false;
    bool has_ended = false;
    bool lost_a_rank = false;
    for (const LogEvent& logged : events) {
      if (is_outside(logged) || logged.event->line <= restart_line_) continue;
      if (logged.role == RuleRole::start) completion_ = nullptr;
      if (logged.role == RuleRole::start) has_ended &= std::exchange(has_error, true);
      if (logged.role == RuleRole::completion && !has_ended && (!lost_a_rank || logged.rule->is_final) &&
          (completion_ == nullptr || !completion_->rule->is_final))
        completion_ = &logged;
      if (!logged.is_failure() || steps_after(logged) > 0) continue;
      has_ended |= logged.is_exit();
      lost_a_rank |= progress_line_ != 0 && (logged.event->rank || logged.event->timeout_s > 0);
      has_error |= logged.event->tasks.empty();
    }
  }

  // Ranks that have done their work often crash as they part. A new error of their own is something else.
  bool is_teardown(const LogEvent& logged) {
    if (completion_ == nullptr || state_.is_said_to_have_failed()) return false;
    if (completion_->rule->is_final) return true;
    const bool is_new_error = logged.event->timeout_s > 0 ||
                              (logged.is_cause() && logged.rule->precedence != threshold::crash_precedence);
    has_new_error_ |= is_new_error;
    return !has_new_error_ && progress_line_ != 0 && progress_line_ < completion_->event->line;
  }

  // The ranks' output is buffered, so a few steps after an error may be older than it.
  [[nodiscard]] bool went_on_after(const LogEvent& logged) const {
    const Event& event = *logged.event;
    const std::uint64_t steps = steps_after(logged);
    const bool is_comparable = logged.time && (progress_line_ == 0 || steps > 0);
    if (is_comparable && times_.last_progress > *logged.time + threshold::same_moment) return true;
    if (steps == 0 || logged.is_cancellation()) return false;
    if (progress_line_ > event.line + threshold::buffered_lines) return true;
    if (logged.is_exit() && rank_failed_) return false;
    // Python puts a rank before a traceback only when nothing caught the exception.
    const bool is_exception = logged.is_cause() && logged.rule->follows == Follows::error;
    if (is_exception && event.rank)
      return last_error_.contains(*event.rank) && last_error_.at(*event.rank) > progress_line_;
    return steps >= threshold::buffered_steps || (is_exception && timed_out_);
  }

  const AttributionState& state_;
  const AttemptTimes& times_ = state_.times;
  const LogSource& source_;
  std::optional<double> progress_time_;
  std::uint64_t progress_line_ = 0;
  std::uint64_t restart_line_ = 0;
  const LogEvent* completion_ = nullptr;
  std::map<int, std::uint64_t> last_error_;  // Each rank's line.
  bool timed_out_ = false;
  bool rank_failed_ = false;
  bool has_new_error_ = false;
};

void mark_other_jobs(AttributionState& state) {
  // In their own output, the tasks of an array have numbers that sacct does not show.
  if (state.job_id.empty() || state.job_id.find_first_of("_+") != std::string::npos) return;
  const auto is_foreign = [&](const LogEvent& logged) {
    return !logged.event->job.empty() && logged.event->job != state.job_id;
  };
  std::set<std::pair<std::string, std::optional<int>>> processes;
  for (const LogEvent& logged : state.log_events) {
    if (is_foreign(logged) && logged.event->pid) processes.emplace(logged.host, logged.event->pid);
  }
  for (LogEvent& logged : state.log_events) {
    if (is_foreign(logged) || processes.contains({logged.host, logged.event->pid}))
      logged.leave_out("it is about another job", Period::outside);
  }
}

// Slurm's word and a watcher's stand against the output's, unless a script has hidden its step's failure.
bool has_completed(const AttributionState& state) {
  const auto any = [&](const auto& is_such) {
    return std::ranges::any_of(state.log_events, [&](const LogEvent& logged) {
      return logged.counts() && std::invoke(is_such, logged);
    });
  };
  if (state.given.outcome) return state.given.outcome == JobOutcome::completed;
  if (state.slurm_state() == "COMPLETED")
    return !state.failed || !(state.a_step_failed || any(&LogEvent::is_exit));
  return !state.failed && !any(&LogEvent::is_cancellation) &&
         any([](const LogEvent& logged) { return logged.role == RuleRole::completion; });
}

void find_onset(AttributionState& state) {
  AttemptTimes& times = state.times;
  for (const LogEvent& logged : state.log_events) {
    if (!logged.counts() || !(logged.is_failure() || logged.is_cancellation())) continue;
    const Event& event = *logged.event;
    times.timed_out |= event.timeout_s > 0 && logged.rule->delay_s == 0;
    times.output_begins_with_failure |= event.line <= event.source->first_dated.line;
    times.onset_is_dated |= logged.time && logged.is_failure();
    const double latest = logged.time
                              ? *logged.time - event.timeout_s
                              : std::min(logged.when.latest, times.end.value_or(never) - event.timeout_s);
    if (latest < times.onset.value_or(never)) times.onset = latest;
  }
  if (!times.onset && state.failed) times.onset = times.end;
  const auto began = times.start ? times.start : times.first_output;
  times.got_going |= began && times.onset.value_or(times.end.value_or(0)) > *began + threshold::start_up;
}

}  // namespace

void date_job_events(AttributionState& state) {
  mark_other_jobs(state);
  state.failed = state.is_said_to_have_failed();

  std::vector<LogEvent*> doubtful;
  for (const auto events : state.by_source()) {
    const auto progress_time = state.progress_times[events.front().event->source];
    bound(events, progress_time);
    OutputCourse course(state, events, progress_time);
    for (LogEvent& logged : events) {
      if (!logged.from_job() || !logged.counts()) continue;
      const auto [period, reason] = course.period_of(logged);
      if (period != Period::failure) logged.leave_out(reason, period);

      if (!logged.counts() || !logged.is_failure()) continue;
      const bool is_proof = course.steps_after(logged) == 0 || logged.is_exit();
      state.failed |= is_proof;
      if (!is_proof) doubtful.push_back(&logged);
    }
  }
  // An error with steps below it counts only in a job that something else shows to have failed.
  for (LogEvent* logged : doubtful) {
    if (!state.failed) logged->leave_out("the job made progress afterwards");
  }
  state.completed = has_completed(state);
  state.failed &= !state.completed;
  for (LogEvent& logged : state.log_events) {
    if (state.completed && logged.counts() && logged.is_trouble()) logged.leave_out("the job completed");
  }
  find_onset(state);
}

}  // namespace mndiag::attribution
