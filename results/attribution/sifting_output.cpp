// Which lines of the job's output belong to this attempt's end, and how it ended.
#include <algorithm>
#include <limits>
#include <span>

#include "results/attribution/attribution_state.hpp"

namespace mndiag::attribution {
namespace {

constexpr double output_slack_s = 300;
// A rank's buffered progress may be printed after its peer's traceback, but not much of it.
constexpr std::uint64_t lines_that_prove_survival = 200;
constexpr std::uint64_t steps_that_prove_survival = 3;
constexpr double longest_grace_s = 600;  // From a scheduler's first signal to its cancellation.

using SourceEvents = std::span<LogEvent>;

std::vector<SourceEvents> by_source(std::vector<LogEvent>& log_events) {
  std::vector<SourceEvents> groups;
  for (auto first = log_events.begin(); first != log_events.end();) {
    const auto end = std::find_if(first, log_events.end(), [&](const LogEvent& logged) {
      return logged.event->source != first->event->source;
    });
    groups.emplace_back(first, end);
    first = end;
  }
  return groups;
}

bool is_job_trouble(const LogEvent& logged) {
  return logged.live() && logged.from_job() && (logged.is_trouble() || logged.role == RuleRole::completion);
}
bool is_launchers_verdict(const LogEvent& logged) {
  return logged.is_failure() && (!logged.event->tasks.empty() || logged.event->exit);
}

std::uint64_t progress_after(const LogEvent& logged) {
  return logged.event->source->stretches - logged.event->stretch;
}

void drop_other_jobs(AttributionState& state) {
  // In their own output, the tasks of an array have numbers that sacct does not show.
  if (state.job_id.empty() || state.job_id.find_first_of("_+") != std::string::npos) return;
  std::set<std::pair<std::string, int>> foreign;
  for (LogEvent& logged : state.log_events) {
    if (logged.event->job.empty() || logged.event->job == state.job_id) continue;
    logged.set_aside(EventStanding::out_of_scope, "it is about another job");
    if (logged.event->pid) foreign.emplace(logged.host, *logged.event->pid);
  }
  for (LogEvent& logged : state.log_events) {
    if (logged.event->pid && foreign.contains({logged.host, *logged.event->pid}))
      logged.set_aside(EventStanding::out_of_scope, "it is about another job");
  }
}

// A line without a date lies between those that have one.
void drop_outside_window(SourceEvents log_events, const AttemptTimes& times) {
  constexpr double never = std::numeric_limits<double>::infinity();
  const double earliest = times.since.value_or(times.start.value_or(-never) - 60);
  const double latest = times.until.value_or(times.end.value_or(never) + output_slack_s);
  bool after = false;
  for (LogEvent& logged : log_events) {
    if (logged.time) after = *logged.time > latest + 1;
    if (after && is_job_trouble(logged))
      logged.set_aside(EventStanding::out_of_scope, "it is after the attempt");
  }
  bool before = false;
  for (auto logged = log_events.rbegin(); logged != log_events.rend(); ++logged) {
    if (logged->time) before = *logged->time < earliest - 1;
    if (before && is_job_trouble(*logged))
      logged->set_aside(EventStanding::out_of_scope, "it is before the attempt");
  }
}

// The line after which the job, having failed or been requeued, was started again.
std::uint64_t last_restart(SourceEvents log_events, std::optional<double> progress_time) {
  std::uint64_t line = 0;
  for (const LogEvent& logged : log_events) {
    // Other ranks may print what they had buffered after one has exited.
    const bool ends_an_attempt = logged.is_cancellation() || (is_launchers_verdict(logged) && logged.time &&
                                                              progress_time > *logged.time + 5);
    if (logged.live() && (logged.role == RuleRole::restart ||
                          (ends_an_attempt && progress_after(logged) >= steps_that_prove_survival)))
      line = logged.event->line;
  }
  return line;
}

// A script may print that it is done whatever became of its tasks.
std::uint64_t last_completion(SourceEvents log_events, std::uint64_t progress_line) {
  std::uint64_t line = 0;
  bool task_failed = false;
  for (LogEvent& logged : log_events) {
    if (!logged.live()) continue;
    task_failed = task_failed || (is_launchers_verdict(logged) && logged.event->line > progress_line);
    if (logged.role != RuleRole::completion) continue;
    if (task_failed) logged.set_aside(EventStanding::consequence, "a task had failed");
    if (!task_failed) line = logged.event->line;
  }
  return line;
}

void drop_what_was_survived(const AttributionState& state, SourceEvents log_events) {
  const LogSource* source = log_events.front().event->source;
  const auto dated = state.progress_times.find(source);
  const auto progress_time =
      dated == state.progress_times.end() ? std::nullopt : std::optional(dated->second);
  const bool progress_counts = !state.times.until || !progress_time || *progress_time <= *state.times.until;
  const std::uint64_t progress_line = progress_counts ? source->last_progress.line : 0;
  const std::uint64_t restart = progress_counts ? last_restart(log_events, progress_time) : 0;
  for (LogEvent& logged : log_events) {
    const bool names_a_process = logged.live() && logged.from_job() && logged.event->pid;
    if ((is_job_trouble(logged) || names_a_process) && logged.event->line <= restart)
      logged.set_aside(EventStanding::out_of_scope, "it belongs to an earlier attempt");
  }
  const std::uint64_t completion = last_completion(log_events, progress_line);
  for (LogEvent& logged : log_events) {
    const std::uint64_t line = logged.event->line;
    if (!is_job_trouble(logged)) continue;
    if (line < completion) {
      logged.set_aside(EventStanding::survived, "the job completed afterwards");
    } else if ((logged.time && progress_counts && state.times.last_progress > *logged.time + 120) ||
               progress_line > line + lines_that_prove_survival) {
      logged.set_aside(EventStanding::survived, "the job made progress long afterwards");
    } else if (progress_line > line && !logged.is_cancellation() && !is_launchers_verdict(logged)) {
      logged.support = Support::weak;
    }
  }
}

// What was followed by progress still counts if that rank is known to have exited with an error.
void settle_doubts(AttributionState& state) {
  std::set<int> ranks;
  std::set<std::string> hosts;
  std::set<int> ranks_that_failed_later;
  bool firm_failure = state.record != nullptr && state.record->state == "FAILED";
  bool timed_out = false;
  for (const LogEvent& logged : state.log_events) {
    if (!logged.live() || !logged.is_failure() || !logged.firm()) continue;
    firm_failure = true;
    timed_out = timed_out || logged.event->timeout_s > 0;
    if (logged.event->exit > 0 && logged.event->rank) ranks.insert(*logged.event->rank);
    if (logged.event->exit > 0 && !logged.host.empty()) hosts.insert(logged.host);
    if (!logged.peer.empty()) hosts.insert(logged.peer);
    if (!logged.event->exit && logged.event->rank) ranks_that_failed_later.insert(*logged.event->rank);
  }
  for (LogEvent& logged : state.log_events) {
    if (!logged.live() || logged.firm()) continue;
    const auto rank = logged.event->rank;
    const bool exited = (rank && ranks.contains(*rank)) || hosts.contains(logged.host);
    // Python puts a rank before a traceback only when nothing caught the exception.
    const bool uncaught = rank && !ranks_that_failed_later.contains(*rank);
    // A progress bar draws itself once more as its process dies.
    const bool last_gasp = logged.is_cause() && progress_after(logged) < steps_that_prove_survival;
    const bool holds =
        logged.rule->yields ? uncaught || (!rank && (exited || (last_gasp && !timed_out))) : last_gasp;
    if (firm_failure && holds) logged.support = Support::full;
    if (!logged.firm()) logged.set_aside(EventStanding::survived, "the job made progress afterwards");
  }
}

bool failed_before(const LogEvent& failure, const LogEvent& cancellation) {
  if (!failure.live() || !failure.is_failure()) return false;
  const bool above =
      failure.event->source == cancellation.event->source && failure.event->line < cancellation.event->line;
  const bool is_dated = failure.time && cancellation.time;
  if (is_dated && *failure.time < *cancellation.time - 60) return true;
  // Signals arrive before Slurm's line does, so only a plain cancellation gives way to what is just above it.
  return cancellation.rule->yields && above && (failure.is_cause() || !failure.rule->yields);
}

// The job's first dated trouble, if that is only that it was told to stop.
const LogEvent* first_signal(const AttributionState& state) {
  const LogEvent* first = nullptr;
  for (const LogEvent& logged : state.log_events) {
    if (logged.live() && logged.is_failure() && logged.time &&
        (first == nullptr || logged.time < first->time))
      first = &logged;
  }
  return first != nullptr && !first->is_cause() && first->rule->yields ? first : nullptr;
}

// A time limit or a preemption may be announced by a signal.
const LogEvent* beginning_of(const LogEvent& cancellation, const LogEvent* signal) {
  const bool announced = signal != nullptr && !cancellation.rule->yields &&
                         cancellation.time > signal->time &&
                         *cancellation.time < *signal->time + longest_grace_s;
  return announced ? signal : &cancellation;
}

void drop_what_a_cancellation_did(AttributionState& state) {
  const LogEvent* signal = first_signal(state);
  bool was_at_work = false;
  const std::string slurm_state = state.record != nullptr ? state.record->state : "";
  const bool slurm_says_otherwise = slurm_state == "FAILED" || slurm_state == "OUT_OF_MEMORY" ||
                                    slurm_state == "NODE_FAIL" || slurm_state == "COMPLETED";
  std::map<const LogSource*, const LogEvent*> first_in;
  std::map<std::pair<const LogSource*, const Rule*>, bool> too_late;
  for (LogEvent& logged : state.log_events) {
    if (!logged.live() || !logged.is_cancellation()) continue;
    const LogEvent& beginning = *beginning_of(logged, signal);
    const auto [known, is_new] = too_late.try_emplace({logged.event->source, logged.rule});
    if (is_new) {
      known->second = (logged.rule->yields && slurm_says_otherwise) ||
                      std::ranges::any_of(state.log_events, [&](const LogEvent& other) {
                        return failed_before(other, beginning);
                      });
    }
    if (known->second) {
      logged.set_aside(EventStanding::consequence, "the job had failed already");
      continue;
    }
    first_in.emplace(beginning.event->source, &beginning);
    if (!beginning.time) continue;
    state.times.cancelled = std::min(*beginning.time, state.times.cancelled.value_or(*beginning.time));
    was_at_work = was_at_work || (!logged.rule->yields && state.times.last_progress > *beginning.time - 120);
  }
  for (LogEvent& logged : state.log_events) {
    if (first_in.empty() || !logged.live() || !logged.is_failure()) continue;
    const auto first = first_in.find(logged.event->source);
    // Only a cause that can be shown to have come first stands against a cancellation, or the
    // loss of a host, for which Slurm requeues a job.
    const bool earlier =
        first != first_in.end()
            ? logged.event->line < first->second->event->line
            : !logged.rule->yields && !logged.time && (!was_at_work || logged.rule->sub_domain == "hardware");
    if (!logged.is_cause() ||
        !(earlier || (logged.rule->domain == "host" && logged.rule->sub_domain == "hardware")))
      logged.set_aside(EventStanding::consequence, "the job was being cancelled");
  }
}

// An error that is common in the wake of another says nothing new about a process that had one already.
void drop_second_errors(AttributionState& state) {
  std::set<std::pair<const LogSource*, int>> troubled;
  std::set<std::pair<const LogSource*, std::optional<int>>> troubled_tasks;
  std::set<const LogSource*> timed_out;
  for (LogEvent& logged : state.log_events) {
    if (!logged.live() || !logged.is_failure()) continue;
    const Event& event = *logged.event;
    const bool second = event.rank
                            ? troubled.contains({event.source, *event.rank})
                            : timed_out.contains(event.source) ||
                                  (event.chained && troubled_tasks.contains({event.source, event.task}));
    if (logged.is_cause() && logged.rule->yields && second)
      logged.set_aside(EventStanding::consequence, "that process had failed already");
    if (event.rank && !event.exit) troubled.emplace(event.source, *event.rank);
    if (!event.rank && !logged.is_cause()) troubled_tasks.emplace(event.source, event.task);
    if (event.timeout_s > 0 && !event.rank) timed_out.insert(event.source);
  }
}

// What had gone wrong elsewhere by the time of a log's first exception.
class EarlierTrouble {
 public:
  void note(const LogEvent& logged) {
    if (logged.host.empty()) return;
    if (!logged.peer.empty() && logged.peer != logged.host && !is_address(logged.peer))
      bystanders_.insert(logged.host);
    if (logged.event->timeout_s > 0) bystanders_.insert(logged.host);
    if (is_launchers_verdict(logged)) ended_.insert(logged.host);
  }

  // That host had lost a peer or waited for one, or the tasks of another had ended.
  [[nodiscard]] bool excuses(const std::string& host) const {
    return !host.empty() && (bystanders_.contains(host) || (!ended_.empty() && !ended_.contains(host)));
  }

 private:
  std::set<std::string> bystanders_;
  std::set<std::string> ended_;
};

// A rank may report the loss of a peer with an exception of any type.
void drop_exceptions_of_bystanders(SourceEvents log_events, const std::set<std::string>& named_by_peers) {
  EarlierTrouble earlier;
  for (LogEvent& logged : log_events) {
    if (!logged.live() || !logged.from_job() || !logged.is_trouble() || logged.is_cancellation()) continue;
    if (!logged.is_cause()) {
      earlier.note(logged);
      continue;
    }
    const bool is_exception = logged.rule->yields && logged.rule->at_start;
    if (!is_exception || !earlier.excuses(logged.host) || named_by_peers.contains(logged.host)) return;
    logged.set_aside(EventStanding::consequence, "the job had failed elsewhere already");
  }
}

void find_onset(AttributionState& state) {
  AttemptTimes& times = state.times;
  double undated_timeout_s = 0;
  for (const LogEvent& logged : state.log_events) {
    if (!logged.live() || !logged.is_failure()) continue;
    const Event& event = *logged.event;
    state.failed = true;
    times.timed_out = times.timed_out || event.timeout_s > 0;
    if (event.line <= event.source->first_dated.line) times.output_begins_with_failure = true;
    if (logged.time)
      times.onset = std::min(*logged.time - event.timeout_s, times.onset.value_or(*logged.time));
    if (!logged.time) undated_timeout_s = std::max(undated_timeout_s, event.timeout_s);
  }
  // A timeout without a date ran out shortly before whatever has one.
  times.onset_is_end = !times.onset && state.failed && !times.cancelled;
  if (times.onset_is_end) times.onset = times.end;
  if (times.onset) *times.onset -= undated_timeout_s;
}

void find_ending(AttributionState& state) {
  const bool says_completed = std::ranges::any_of(state.log_events, [](const LogEvent& logged) {
    return logged.live() && logged.role == RuleRole::completion;
  });
  const std::string slurm_state = state.record != nullptr ? state.record->state : "";
  const bool task_failed = std::ranges::any_of(
      state.log_events, [](const LogEvent& logged) { return logged.live() && is_launchers_verdict(logged); });
  state.failed = state.failed || slurm_state == "FAILED" || state.given.outcome == JobOutcome::failed;
  state.completed = state.given.outcome          ? state.given.outcome == JobOutcome::completed
                    : slurm_state == "COMPLETED" ? !(state.failed && (state.a_step_failed || task_failed))
                                                 : says_completed && !state.failed && !state.times.cancelled;
  if (!state.completed) return;
  state.failed = false;
  for (LogEvent& logged : state.log_events) {
    if (logged.live() && logged.from_job() && logged.is_trouble())
      logged.set_aside(EventStanding::survived, "the job completed");
  }
}

}  // namespace

void sift_job_output(AttributionState& state) {
  drop_other_jobs(state);
  for (const SourceEvents log_events : by_source(state.log_events)) {
    drop_outside_window(log_events, state.times);
    drop_what_was_survived(state, log_events);
  }
  settle_doubts(state);
  drop_what_a_cancellation_did(state);
  drop_second_errors(state);
  weigh_peers(state);
  for (const SourceEvents log_events : by_source(state.log_events))
    drop_exceptions_of_bystanders(log_events, state.named_by_peers);
  find_onset(state);
  find_ending(state);
}

}  // namespace mndiag::attribution
