// The engine's working state, and its stages in the order in which they run. README.md gives the
// reasoning.
#pragma once

#include <cmath>
#include <deque>
#include <limits>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "results/attribution/analysis.hpp"
#include "results/attribution/hangs/stuck_ranks.hpp"
#include "results/attribution/host_names.hpp"
#include "results/attribution/matching/event.hpp"
#include "results/attribution/thresholds.hpp"
#include "results/model/topology.hpp"

namespace mndiag::attribution {

// What an Analysis was told, other than the logs.
struct GivenFacts {
  AttemptScope scope;
  std::optional<JobOutcome> outcome;
  std::map<std::string, HostClock> clocks;
  RankDumps dumps;
  std::set<std::pair<std::string, std::string>> addresses;  // With their hosts.
};

// When an event's trouble began, as far as its stamp, its clock and the lines around it tell.
struct Interval {
  double earliest = -std::numeric_limits<double>::infinity();
  double latest = std::numeric_limits<double>::infinity();

  [[nodiscard]] bool surely_precedes(const Interval& other) const { return latest < other.earliest; }
};

// Where an event lies in the attempt's course.
enum class Period {
  failure,
  early,  // In the attempt, but long before the failure.
  undated,
  stale,     // Undated, and its log goes on long after it.
  survived,  // The job went on, or had succeeded.
  before,
  outside,  // After the attempt, or of another job.
};

// How surely an event has to do with the job's end.
enum class Tie {
  none,
  alone,  // Grave, though nothing in the job's output bears it out.
  weak,   // Peers name its host, or it coincides.
  old,    // From before the attempt, and the job's errors fit it.
  likely,
  sure,
};

// An event, placed on a host and in time: a node of the graph.
struct LogEvent {
  const Event* event = nullptr;
  const Rule* rule = nullptr;  // The event's, unless it recurs.
  RuleRole role = RuleRole::context;
  std::string host;  // Empty when unknown.
  std::string peer;
  std::string mentioned;       // A host that the message names.
  std::optional<double> time;  // On the axis that all logs are brought to.
  bool time_is_utc = false;
  bool is_hang = false;  // From a dump or a RAS report.

  Interval when;
  Period period = Period::failure;
  bool was_outlived = false;      // The job went on after the same fault of that device.
  bool clock_may_be_off = false;  // If it is, the event belongs to the failure.
  Tie tie = Tie::sure;
  const LogEvent* explained_by = nullptr;
  std::string_view reason;  // For its period, its tie or its edge.

  [[nodiscard]] bool counts() const { return tie != Tie::none; }
  [[nodiscard]] bool is_open() const { return counts() && explained_by == nullptr; }
  [[nodiscard]] bool is_firm() const { return tie >= Tie::old; }
  [[nodiscard]] bool from_job() const { return rule->origin == RuleOrigin::job; }
  [[nodiscard]] bool is_cause() const { return role == RuleRole::cause; }
  [[nodiscard]] bool is_trouble() const { return is_cause() || role == RuleRole::symptom; }
  [[nodiscard]] bool is_cancellation() const { return is_cause() && rule->domain == "scheduler"; }
  // A line of the job's that a job does not survive.
  [[nodiscard]] bool is_failure() const {
    return from_job() && is_trouble() && rule->fatal && !is_cancellation();
  }
  // The word of a launcher, or of the process itself, that it has ended.
  [[nodiscard]] bool is_exit() const {
    return is_failure() && (rule->exits || !event->tasks.empty() || event->exit);
  }
  [[nodiscard]] std::optional<double> moment() const { return time ? time : event->stamp.uptime; }
  [[nodiscard]] std::uint64_t steps_below() const {
    return event->source->last_progress.line > event->line ? event->source->stretches - event->stretch : 0;
  }
  [[nodiscard]] bool is_above(const LogEvent& other) const {
    return event->source == other.event->source && event->line < other.event->line;
  }
  // By their times if both have one, and otherwise only within a source.
  [[nodiscard]] bool precedes(const LogEvent& other) const {
    return time && other.time && *time != *other.time ? *time < *other.time : is_above(other);
  }
  [[nodiscard]] const LogEvent& root() const {
    return explained_by != nullptr ? explained_by->root() : *this;
  }

  // Draws an edge, unless it has one already or this would close a circle.
  void follows_from(const LogEvent& cause, std::string_view why) {
    if (explained_by != nullptr || &cause.root() == this) return;
    explained_by = &cause;
    reason = why;
  }
  void leave_out(std::string_view why, Period as = Period::survived) {
    period = as;
    tie = Tie::none;
    reason = why;
  }
};

// The times that bound the attempt, on the events' axis.
struct AttemptTimes {
  std::optional<double> since;  // These two are the user's, and allow no slack.
  std::optional<double> until;
  std::optional<double> start;  // These two are the scheduler's.
  std::optional<double> end;
  std::optional<double> first_output;
  std::optional<double> last_output;
  std::optional<double> last_progress;
  std::optional<double> onset;              // The latest at which the failure or the cancellation began.
  bool onset_is_dated = false;              // Otherwise it may have begun much earlier.
  bool timed_out = false;                   // Then the job is known to have worked until the onset.
  bool output_begins_with_failure = false;  // As an excerpt does, so that `first_output` bounds nothing.
  bool is_utc = false;  // Otherwise the zone is a guess, and times are shown as the wall clock read.
  double local_offset_s = 0;
  bool got_going = false;  // It made a step, or lasted long enough to have opened its devices.

  [[nodiscard]] bool coincides(double time) const {
    return onset && std::abs(time - *onset) <= threshold::same_moment;
  }
};

struct AttributionState {
  const CompiledRules& rules;
  const GivenFacts& given;
  std::vector<const LogSource*> sources;  // By name.
  std::vector<LogEvent> log_events;       // By source and line.

  std::set<const LogSource*> job_outputs;
  std::string job_id;
  const JobRow* record = nullptr;  // sacct's row for the attempt.
  const LogSource* record_source = nullptr;
  bool a_step_failed = false;
  std::optional<Event> record_event;
  std::deque<Event> hang_events;
  HostNames names;
  std::set<std::string> hosts;  // The attempt's, if the user or the scheduler said.
  std::map<const LogSource*, std::string> source_hosts;
  std::map<int, std::string> rank_hosts;  // Empty where the logs disagree.
  std::map<const LogSource*, std::optional<double>> progress_times;
  AttemptTimes times;

  bool failed = false;
  bool completed = false;
  std::set<std::string> named_by_peers;
  std::set<int> waiting_ranks;
  std::set<std::string> hang_suspects;
  std::vector<std::string> notices;

  [[nodiscard]] std::string slurm_state() const { return record != nullptr ? record->state : ""; }
  [[nodiscard]] bool is_said_to_have_failed() const {
    return slurm_state() == "FAILED" || given.outcome == JobOutcome::failed;
  }
  [[nodiscard]] bool has_stalled() const { return times.timed_out || given.outcome == JobOutcome::hung; }
  // The events of each source.
  [[nodiscard]] std::vector<std::span<LogEvent>> by_source();
};

struct Conclusion {
  std::vector<const LogEvent*> causes;  // The first stands for them all, unless the result is ambiguous.
  std::vector<const LogEvent*> rivals;  // With an ambiguous result, one for each cause that fits.
  std::set<std::string> nodes;
  std::set<std::string> suspects;
};

void identify_attempt(AttributionState& state, const std::vector<const Event*>& events);
void place_on_hosts(AttributionState& state);
void place_in_time(AttributionState& state);
void add_hang_events(AttributionState& state);
// Step 1.
void date_job_events(AttributionState& state);
void date_host_events(AttributionState& state);
// Step 2.
void draw_edges_within_job(AttributionState& state);
void draw_edges_from_hosts(AttributionState& state);
void draw_edges_by_rules(AttributionState& state);
// Step 3.
Conclusion find_roots(AttributionState& state);
void assign_blame(const AttributionState& state, Conclusion& conclusion);

std::vector<ChainLink> chain_of(const AttributionState& state, const Conclusion& conclusion);
std::string message_of(const LogEvent& logged);
Attribution report_on(const AttributionState& state, const Conclusion& conclusion);
void name_shared_switch(const AttributionState& state, const Topology& map, Attribution& result);

}  // namespace mndiag::attribution
