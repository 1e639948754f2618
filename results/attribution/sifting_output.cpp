// Which lines of the job's output belong to this attempt's end, and how it ended.
#include <algorithm>
#include <limits>
#include <span>

#include "results/attribution/inquiry.hpp"

namespace mndiag {
namespace {

constexpr double output_slack_s = 300;
// A rank's buffered progress may be printed after its peer's traceback, but not much of it.
constexpr std::uint64_t lines_that_prove_survival = 200;
constexpr std::uint64_t steps_that_prove_survival = 3;
constexpr double longest_grace_s = 600;  // From a scheduler's first signal to its cancellation.

using SourceClues = std::span<Clue>;

std::vector<SourceClues> by_source(std::vector<Clue>& clues) {
  std::vector<SourceClues> groups;
  for (auto first = clues.begin(); first != clues.end();) {
    const auto end = std::find_if(
        first, clues.end(), [&](const Clue& clue) { return clue.event->source != first->event->source; });
    groups.emplace_back(first, end);
    first = end;
  }
  return groups;
}

bool is_job_trouble(const Clue& clue) {
  return clue.live() && clue.from_job() && (clue.is_trouble() || clue.role == RuleRole::completion);
}
bool is_launchers_verdict(const Clue& clue) {
  return clue.is_failure() && (!clue.event->tasks.empty() || clue.event->exit);
}

std::uint64_t progress_after(const Clue& clue) { return clue.event->source->stretches - clue.event->stretch; }

void drop_other_jobs(Inquiry& inquiry) {
  // In their own output, the tasks of an array have numbers that sacct does not show.
  if (inquiry.job_id.empty() || inquiry.job_id.find_first_of("_+") != std::string::npos) return;
  std::set<std::pair<std::string, int>> foreign;
  for (Clue& clue : inquiry.clues) {
    if (clue.event->job.empty() || clue.event->job == inquiry.job_id) continue;
    clue.set_aside(ClueStanding::out_of_scope, "it is about another job");
    if (clue.event->pid) foreign.emplace(clue.host, *clue.event->pid);
  }
  for (Clue& clue : inquiry.clues) {
    if (clue.event->pid && foreign.contains({clue.host, *clue.event->pid}))
      clue.set_aside(ClueStanding::out_of_scope, "it is about another job");
  }
}

// A line without a date lies between those that have one.
void drop_outside_window(SourceClues clues, const AttemptTimes& times) {
  constexpr double never = std::numeric_limits<double>::infinity();
  const double earliest = times.since.value_or(times.start.value_or(-never) - 60);
  const double latest = times.until.value_or(times.end.value_or(never) + output_slack_s);
  bool after = false;
  for (Clue& clue : clues) {
    if (clue.time) after = *clue.time > latest + 1;
    if (after && is_job_trouble(clue)) clue.set_aside(ClueStanding::out_of_scope, "it is after the attempt");
  }
  bool before = false;
  for (auto clue = clues.rbegin(); clue != clues.rend(); ++clue) {
    if (clue->time) before = *clue->time < earliest - 1;
    if (before && is_job_trouble(*clue))
      clue->set_aside(ClueStanding::out_of_scope, "it is before the attempt");
  }
}

// The line after which the job, having failed or been requeued, was started again.
std::uint64_t last_restart(SourceClues clues, std::optional<double> progress_time) {
  std::uint64_t line = 0;
  for (const Clue& clue : clues) {
    // Other ranks may print what they had buffered after one has exited.
    const bool ends_an_attempt =
        clue.is_cancellation() || (is_launchers_verdict(clue) && clue.time && progress_time > *clue.time + 5);
    if (clue.live() && (clue.role == RuleRole::restart ||
                        (ends_an_attempt && progress_after(clue) >= steps_that_prove_survival)))
      line = clue.event->line;
  }
  return line;
}

// A script may print that it is done whatever became of its tasks.
std::uint64_t last_completion(SourceClues clues, std::uint64_t progress_line) {
  std::uint64_t line = 0;
  bool task_failed = false;
  for (Clue& clue : clues) {
    if (!clue.live()) continue;
    task_failed = task_failed || (is_launchers_verdict(clue) && clue.event->line > progress_line);
    if (clue.role != RuleRole::completion) continue;
    if (task_failed) clue.set_aside(ClueStanding::consequence, "a task had failed");
    if (!task_failed) line = clue.event->line;
  }
  return line;
}

void drop_what_was_survived(const Inquiry& inquiry, SourceClues clues) {
  const LogSource* source = clues.front().event->source;
  const auto dated = inquiry.progress_times.find(source);
  const auto progress_time =
      dated == inquiry.progress_times.end() ? std::nullopt : std::optional(dated->second);
  const bool progress_counts =
      !inquiry.times.until || !progress_time || *progress_time <= *inquiry.times.until;
  const std::uint64_t progress_line = progress_counts ? source->last_progress.line : 0;
  const std::uint64_t restart = progress_counts ? last_restart(clues, progress_time) : 0;
  for (Clue& clue : clues) {
    const bool names_a_process = clue.live() && clue.from_job() && clue.event->pid;
    if ((is_job_trouble(clue) || names_a_process) && clue.event->line <= restart)
      clue.set_aside(ClueStanding::out_of_scope, "it belongs to an earlier attempt");
  }
  const std::uint64_t completion = last_completion(clues, progress_line);
  for (Clue& clue : clues) {
    const std::uint64_t line = clue.event->line;
    if (!is_job_trouble(clue)) continue;
    if (line < completion) {
      clue.set_aside(ClueStanding::survived, "the job completed afterwards");
    } else if ((clue.time && progress_counts && inquiry.times.last_progress > *clue.time + 120) ||
               progress_line > line + lines_that_prove_survival) {
      clue.set_aside(ClueStanding::survived, "the job made progress long afterwards");
    } else if (progress_line > line && !clue.is_cancellation() && !is_launchers_verdict(clue)) {
      clue.support = Support::weak;
    }
  }
}

// What was followed by progress still counts if that rank is known to have exited with an error.
void settle_doubts(Inquiry& inquiry) {
  std::set<int> ranks;
  std::set<std::string> hosts;
  std::set<int> ranks_that_failed_later;
  bool firm_failure = inquiry.record != nullptr && inquiry.record->state == "FAILED";
  bool timed_out = false;
  for (const Clue& clue : inquiry.clues) {
    if (!clue.live() || !clue.is_failure() || !clue.firm()) continue;
    firm_failure = true;
    timed_out = timed_out || clue.event->timeout_s > 0;
    if (clue.event->exit > 0 && clue.event->rank) ranks.insert(*clue.event->rank);
    if (clue.event->exit > 0 && !clue.host.empty()) hosts.insert(clue.host);
    if (!clue.peer.empty()) hosts.insert(clue.peer);
    if (!clue.event->exit && clue.event->rank) ranks_that_failed_later.insert(*clue.event->rank);
  }
  for (Clue& clue : inquiry.clues) {
    if (!clue.live() || clue.firm()) continue;
    const auto rank = clue.event->rank;
    const bool exited = (rank && ranks.contains(*rank)) || hosts.contains(clue.host);
    // Python puts a rank before a traceback only when nothing caught the exception.
    const bool uncaught = rank && !ranks_that_failed_later.contains(*rank);
    // A progress bar draws itself once more as its process dies.
    const bool last_gasp = clue.is_cause() && progress_after(clue) < steps_that_prove_survival;
    const bool holds =
        clue.rule->yields ? uncaught || (!rank && (exited || (last_gasp && !timed_out))) : last_gasp;
    if (firm_failure && holds) clue.support = Support::full;
    if (!clue.firm()) clue.set_aside(ClueStanding::survived, "the job made progress afterwards");
  }
}

bool failed_before(const Clue& failure, const Clue& cancellation) {
  if (!failure.live() || !failure.is_failure()) return false;
  const bool above =
      failure.event->source == cancellation.event->source && failure.event->line < cancellation.event->line;
  const bool is_dated = failure.time && cancellation.time;
  if (is_dated && *failure.time < *cancellation.time - 60) return true;
  // Signals arrive before Slurm's line does, so only a plain cancellation gives way to what is just above it.
  return cancellation.rule->yields && above && (failure.is_cause() || !failure.rule->yields);
}

// The job's first dated trouble, if that is only that it was told to stop.
const Clue* first_signal(const Inquiry& inquiry) {
  const Clue* first = nullptr;
  for (const Clue& clue : inquiry.clues) {
    if (clue.live() && clue.is_failure() && clue.time && (first == nullptr || clue.time < first->time))
      first = &clue;
  }
  return first != nullptr && !first->is_cause() && first->rule->yields ? first : nullptr;
}

// A time limit or a preemption may be announced by a signal.
const Clue* beginning_of(const Clue& cancellation, const Clue* signal) {
  const bool announced = signal != nullptr && !cancellation.rule->yields &&
                         cancellation.time > signal->time &&
                         *cancellation.time < *signal->time + longest_grace_s;
  return announced ? signal : &cancellation;
}

void drop_what_a_cancellation_did(Inquiry& inquiry) {
  const Clue* signal = first_signal(inquiry);
  bool was_at_work = false;
  const std::string state = inquiry.record != nullptr ? inquiry.record->state : "";
  const bool slurm_says_otherwise =
      state == "FAILED" || state == "OUT_OF_MEMORY" || state == "NODE_FAIL" || state == "COMPLETED";
  std::map<const LogSource*, const Clue*> first_in;
  std::map<std::pair<const LogSource*, const Rule*>, bool> too_late;
  for (Clue& clue : inquiry.clues) {
    if (!clue.live() || !clue.is_cancellation()) continue;
    const Clue& beginning = *beginning_of(clue, signal);
    const auto [known, is_new] = too_late.try_emplace({clue.event->source, clue.rule});
    if (is_new) {
      known->second = (clue.rule->yields && slurm_says_otherwise) ||
                      std::ranges::any_of(inquiry.clues,
                                          [&](const Clue& other) { return failed_before(other, beginning); });
    }
    if (known->second) {
      clue.set_aside(ClueStanding::consequence, "the job had failed already");
      continue;
    }
    first_in.emplace(beginning.event->source, &beginning);
    if (!beginning.time) continue;
    inquiry.times.cancelled = std::min(*beginning.time, inquiry.times.cancelled.value_or(*beginning.time));
    was_at_work = was_at_work || (!clue.rule->yields && inquiry.times.last_progress > *beginning.time - 120);
  }
  for (Clue& clue : inquiry.clues) {
    if (first_in.empty() || !clue.live() || !clue.is_failure()) continue;
    const auto first = first_in.find(clue.event->source);
    // Only a cause that can be shown to have come first stands against a cancellation, or the
    // loss of a host, for which Slurm requeues a job.
    const bool earlier = first != first_in.end() ? clue.event->line < first->second->event->line
                                                 : !clue.rule->yields && !clue.time &&
                                                       (!was_at_work || clue.rule->sub_domain == "hardware");
    if (!clue.is_cause() ||
        !(earlier || (clue.rule->domain == "host" && clue.rule->sub_domain == "hardware")))
      clue.set_aside(ClueStanding::consequence, "the job was being cancelled");
  }
}

// An error that is common in the wake of another says nothing new about a process that had one already.
void drop_second_errors(Inquiry& inquiry) {
  std::set<std::pair<const LogSource*, int>> troubled;
  std::set<std::pair<const LogSource*, std::optional<int>>> troubled_tasks;
  std::set<const LogSource*> timed_out;
  for (Clue& clue : inquiry.clues) {
    if (!clue.live() || !clue.is_failure()) continue;
    const Event& event = *clue.event;
    const bool second = event.rank
                            ? troubled.contains({event.source, *event.rank})
                            : timed_out.contains(event.source) ||
                                  (event.chained && troubled_tasks.contains({event.source, event.task}));
    if (clue.is_cause() && clue.rule->yields && second)
      clue.set_aside(ClueStanding::consequence, "that process had failed already");
    if (event.rank && !event.exit) troubled.emplace(event.source, *event.rank);
    if (!event.rank && !clue.is_cause()) troubled_tasks.emplace(event.source, event.task);
    if (event.timeout_s > 0 && !event.rank) timed_out.insert(event.source);
  }
}

// What had gone wrong elsewhere by the time of a log's first exception.
class EarlierTrouble {
 public:
  void note(const Clue& clue) {
    if (clue.host.empty()) return;
    if (!clue.peer.empty() && clue.peer != clue.host && !is_address(clue.peer)) onlookers_.insert(clue.host);
    if (clue.event->timeout_s > 0) onlookers_.insert(clue.host);
    if (is_launchers_verdict(clue)) ended_.insert(clue.host);
  }

  // That host had lost a peer or waited for one, or the tasks of another had ended.
  [[nodiscard]] bool excuses(const std::string& host) const {
    return !host.empty() && (onlookers_.contains(host) || (!ended_.empty() && !ended_.contains(host)));
  }

 private:
  std::set<std::string> onlookers_;
  std::set<std::string> ended_;
};

// A rank may report the loss of a peer with an exception of any type.
void drop_exceptions_of_onlookers(SourceClues clues, const std::set<std::string>& named_by_peers) {
  EarlierTrouble earlier;
  for (Clue& clue : clues) {
    if (!clue.live() || !clue.from_job() || !clue.is_trouble() || clue.is_cancellation()) continue;
    if (!clue.is_cause()) {
      earlier.note(clue);
      continue;
    }
    const bool is_exception = clue.rule->yields && clue.rule->at_start;
    if (!is_exception || !earlier.excuses(clue.host) || named_by_peers.contains(clue.host)) return;
    clue.set_aside(ClueStanding::consequence, "the job had failed elsewhere already");
  }
}

void find_onset(Inquiry& inquiry) {
  AttemptTimes& times = inquiry.times;
  double undated_timeout_s = 0;
  for (const Clue& clue : inquiry.clues) {
    if (!clue.live() || !clue.is_failure()) continue;
    const Event& event = *clue.event;
    inquiry.failed = true;
    times.timed_out = times.timed_out || event.timeout_s > 0;
    if (event.line <= event.source->first_dated.line) times.output_begins_with_failure = true;
    if (clue.time) times.onset = std::min(*clue.time - event.timeout_s, times.onset.value_or(*clue.time));
    if (!clue.time) undated_timeout_s = std::max(undated_timeout_s, event.timeout_s);
  }
  // A timeout without a date ran out shortly before whatever has one.
  times.onset_is_end = !times.onset && inquiry.failed && !times.cancelled;
  if (times.onset_is_end) times.onset = times.end;
  if (times.onset) *times.onset -= undated_timeout_s;
}

void find_ending(Inquiry& inquiry) {
  const bool says_completed = std::ranges::any_of(
      inquiry.clues, [](const Clue& clue) { return clue.live() && clue.role == RuleRole::completion; });
  const std::string state = inquiry.record != nullptr ? inquiry.record->state : "";
  const bool task_failed = std::ranges::any_of(
      inquiry.clues, [](const Clue& clue) { return clue.live() && is_launchers_verdict(clue); });
  inquiry.failed = inquiry.failed || state == "FAILED" || inquiry.given.outcome == JobOutcome::failed;
  inquiry.completed = inquiry.given.outcome  ? inquiry.given.outcome == JobOutcome::completed
                      : state == "COMPLETED" ? !(inquiry.failed && (inquiry.a_step_failed || task_failed))
                                             : says_completed && !inquiry.failed && !inquiry.times.cancelled;
  if (!inquiry.completed) return;
  inquiry.failed = false;
  for (Clue& clue : inquiry.clues) {
    if (clue.live() && clue.from_job() && clue.is_trouble())
      clue.set_aside(ClueStanding::survived, "the job completed");
  }
}

}  // namespace

void sift_job_output(Inquiry& inquiry) {
  drop_other_jobs(inquiry);
  for (const SourceClues clues : by_source(inquiry.clues)) {
    drop_outside_window(clues, inquiry.times);
    drop_what_was_survived(inquiry, clues);
  }
  settle_doubts(inquiry);
  drop_what_a_cancellation_did(inquiry);
  drop_second_errors(inquiry);
  weigh_peers(inquiry);
  for (const SourceClues clues : by_source(inquiry.clues))
    drop_exceptions_of_onlookers(clues, inquiry.named_by_peers);
  find_onset(inquiry);
  find_ending(inquiry);
}

}  // namespace mndiag
