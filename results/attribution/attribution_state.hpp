// The engine's working state, and its stages in the order in which they run. README.md gives the
// reasoning.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "results/attribution/analysis.hpp"
#include "results/attribution/host_names.hpp"
#include "results/attribution/matching/event.hpp"
#include "results/model/topology.hpp"

namespace mndiag::attribution {

// What an Analysis was told, other than the logs.
struct GivenFacts {
  AttemptScope scope;
  std::optional<JobOutcome> outcome;
  std::map<std::string, HostClock> clocks;
  std::set<std::pair<std::string, std::string>> addresses;  // With their hosts.
};

enum class EventStanding {
  live,
  consequence,  // It belongs to the attempt, but cannot be its cause.
  survived,     // The job went on afterwards.
  unsupported,  // It could be a cause, but nothing ties it to the job.
  out_of_scope,
};

// How well the job's own output bears out a line of a host's log.
enum class Support { none, stale, weak, strong_but_stale, strong, full };

// An event, placed on a host and in time.
struct LogEvent {
  const Event* event = nullptr;
  const Rule* rule = nullptr;  // The event's, unless a refinement chose another.
  RuleRole role = RuleRole::context;
  std::string host;  // Empty when unknown.
  std::string peer;
  std::optional<double> time;  // On the axis that all logs are brought to.
  bool time_is_utc = false;
  EventStanding standing = EventStanding::live;
  std::string_view reason;
  Support support = Support::full;

  [[nodiscard]] bool live() const { return standing == EventStanding::live; }
  [[nodiscard]] bool from_job() const { return rule->origin == RuleOrigin::job; }
  [[nodiscard]] bool is_cause() const { return role == RuleRole::cause; }
  [[nodiscard]] bool is_trouble() const { return is_cause() || role == RuleRole::symptom; }
  [[nodiscard]] bool is_cancellation() const { return is_cause() && rule->domain == "scheduler"; }
  // A line of the job's that a job does not survive.
  [[nodiscard]] bool is_failure() const {
    return from_job() && is_trouble() && rule->fatal && !is_cancellation();
  }
  [[nodiscard]] bool firm() const { return support >= Support::strong_but_stale; }
  // By their times if both have one, and otherwise only within a source.
  [[nodiscard]] bool precedes(const LogEvent& other) const {
    if (time && other.time && *time != *other.time) return *time < *other.time;
    return event->source == other.event->source && event->line < other.event->line;
  }

  void set_aside(EventStanding as, std::string_view why) {
    standing = as;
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
  std::optional<double>
      onset;  // When the failure began: its first dated line, less any timeout that ran out.
  std::optional<double> cancelled;
  bool onset_is_end = false;  // No line of the failure has a date, so it may have begun much earlier.
  bool timed_out = false;     // Then the job is known to have worked until the onset.
  bool output_begins_with_failure = false;  // As an excerpt does, so that `first_output` bounds nothing.
  bool is_utc = false;  // Otherwise the zone is a guess, and times are shown as the wall clock read.
  double local_offset_s = 0;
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
  HostNames names;
  std::set<std::string> hosts;  // The attempt's, if the user or the scheduler said.
  std::map<const LogSource*, std::string> source_hosts;
  std::map<const LogSource*, double> progress_times;
  AttemptTimes times;

  bool failed = false;
  bool completed = false;
  std::set<std::string> named_by_peers;
  std::vector<std::string> notices;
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
void sift_job_output(AttributionState& state);
void weigh_peers(AttributionState& state);
void sift_host_logs(AttributionState& state);
void refine(AttributionState& state);
Conclusion conclude(AttributionState& state);
Attribution report_on(const AttributionState& state, const Conclusion& conclusion);
void name_shared_switch(const AttributionState& state, const Topology& map, Attribution& result);

}  // namespace mndiag::attribution
