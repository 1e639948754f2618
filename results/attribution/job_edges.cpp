// Step 2 among the job's own lines: cancellations, and errors in the wake of others.
#include <algorithm>

#include "results/attribution/attribution_state.hpp"
#include "results/attribution/job_errors.hpp"

namespace mndiag::attribution {
namespace {

// A time limit or a preemption may be announced by a signal: the job's first dated trouble.
const LogEvent* beginning_of(const AttributionState& state, const LogEvent& cancellation) {
  const LogEvent* first = nullptr;
  for (const LogEvent& logged : state.log_events) {
    if (logged.counts() && logged.is_failure() && logged.time &&
        (first == nullptr || logged.time < first->time))
      first = &logged;
  }
  const bool announces = first != nullptr && first->rule->follows == Follows::signal &&
                         cancellation.rule->follows != Follows::error && cancellation.time > first->time &&
                         cancellation.time < *first->time + threshold::grace;
  return announces ? first : &cancellation;
}

// The task that SIGKILL ended before a plain cancellation, if the log shows no sign of a signal above it. A
// job's cancellation begins with SIGTERM, and srun reports a step's before the tasks have ended.
const LogEvent* killed_before(const AttributionState& state, const LogEvent& cancellation) {
  if (cancellation.rule->follows != Follows::error) return nullptr;
  const LogEvent* first = nullptr;
  for (const LogEvent& logged : state.log_events) {
    if (logged.counts() && logged.rule->follows == Follows::signal &&
        logged.is_above(first != nullptr ? *first : cancellation))
      first = &logged;
  }
  return first != nullptr && first->event->by_sigkill ? first : nullptr;
}

// Signals arrive before the scheduler's line does, so being above it is not always enough.
bool came_first(const AttemptTimes& times, const LogEvent& trouble, const LogEvent& cancellation,
                const LogEvent& beginning) {
  if (trouble.rule->follows == Follows::signal) return false;
  if (trouble.when.surely_precedes(beginning.when)) return true;
  if (trouble.is_cause() && trouble.rule->domain == "host" && trouble.rule->sub_domain == "hardware")
    return true;  // Slurm then requeues.
  const bool is_seen = beginning.time && times.last_progress;
  const bool was_at_work = is_seen && *times.last_progress > *beginning.time - threshold::same_moment;
  if (trouble.event->source == beginning.event->source) {
    return trouble.is_above(beginning) &&
           (trouble.is_cause() || trouble.event->timeout_s > 0 || trouble.rule->domain == "network" ||
            cancellation.rule->follows == Follows::error || (is_seen && !was_at_work));
  }
  return trouble.is_cause() && !trouble.time && trouble.rule->follows != Follows::error &&
         (!was_at_work || trouble.rule->sub_domain == "hardware");
}

// Either the job had failed, and the cancellation only ended it, or the cancellation explains every error.
void weigh_cancellations(AttributionState& state) {
  const auto is_trouble = [](const LogEvent& logged) {
    return logged.is_open() && (logged.is_failure() || logged.is_hang);
  };
  // A plain cancellation is also how srun ends a step that has failed, which only that log or sacct shows.
  const auto kind_of = [](const LogEvent& logged) {
    return std::pair(logged.rule, logged.rule->follows == Follows::error ? logged.event->source : nullptr);
  };

  const bool is_denied = std::set<std::string>{"FAILED", "COMPLETED", "OUT_OF_MEMORY", "NODE_FAIL"}.contains(
      state.slurm_state());
  std::set<std::pair<const Rule*, const LogSource*>> seen;
  std::map<std::pair<const Rule*, const LogSource*>, const LogEvent*> earlier;
  for (const LogEvent& logged : state.log_events) {
    if (!logged.counts() || !logged.is_cancellation() ||
        !seen.emplace(logged.rule, logged.event->source).second)
      continue;
    const LogEvent& beginning = *beginning_of(state, logged);
    const LogEvent* killed = killed_before(state, logged);
    for (const LogEvent& other : state.log_events) {
      if (is_trouble(other) && (&other == killed || came_first(state.times, other, logged, beginning)))
        earlier.emplace(kind_of(logged), &other);
    }
  }
  const LogEvent* standing = nullptr;
  for (LogEvent& logged : state.log_events) {
    if (!logged.counts() || !logged.is_cancellation()) continue;
    if (earlier.contains(kind_of(logged)))
      logged.follows_from(*earlier[kind_of(logged)], "the job had failed already");
    if (logged.rule->follows == Follows::error && is_denied) logged.role = RuleRole::symptom;
    if (logged.is_open() && logged.is_cause() && (standing == nullptr || !standing->time)) standing = &logged;
  }
  if (standing == nullptr) return;
  state.failed = state.is_said_to_have_failed();
  for (LogEvent& logged : state.log_events) {
    // The kernels of a rank that is being killed often fault.
    const double lead = logged.rule->domain == "application" ? threshold::same_moment : 0;
    const bool is_later =
        !logged.from_job() && logged.is_trouble() && standing->time && logged.time >= *standing->time - lead;
    if (is_trouble(logged) || is_later) logged.follows_from(*standing, "the job was being cancelled");
  }
}

// An error that is common in the wake of another says nothing new once its process has had one, nor does an
// exception once its host has lost a peer, or another host's tasks have ended.
void follow_wakes(const AttributionState& state, std::span<LogEvent> events) {
  std::map<int, const LogEvent*> by_rank;
  std::map<std::optional<int>, const LogEvent*> by_task;
  std::map<std::string, const LogEvent*> bystanders;
  std::map<std::string, const LogEvent*> ended;
  const LogEvent* timeout = nullptr;
  bool has_cause = false;
  const auto in = [](const auto& earlier, const auto& key) {
    return earlier.contains(key) ? earlier.at(key) : nullptr;
  };
  for (LogEvent& logged : events) {
    if (!logged.is_open() || !logged.is_failure()) continue;
    const Event& event = *logged.event;
    if (logged.is_cause() && logged.rule->follows == Follows::error) {
      const LogEvent* own = event.rank           ? in(by_rank, *event.rank)
                            : timeout != nullptr ? timeout
                            : event.chained      ? in(by_task, event.task)
                                                 : nullptr;
      const LogEvent* near = in(bystanders, logged.host);
      if (near == nullptr && !ended.empty() && !ended.contains(logged.host)) near = ended.begin()->second;
      if (own != nullptr) logged.follows_from(*own, "that process had failed already");
      if (near != nullptr && !has_cause && logged.rule->at_start && !logged.host.empty() &&
          !state.named_by_peers.contains(logged.host))
        logged.follows_from(*near, "the job had failed elsewhere already");
    }
    has_cause |= logged.is_open() && logged.is_cause();
    if (event.rank && !event.exit) by_rank.emplace(*event.rank, &logged);
    if (!event.rank && !logged.is_cause()) by_task.emplace(event.task, &logged);
    if (!event.rank && event.timeout_s > 0 && logged.rule->delay_s == 0 && timeout == nullptr)
      timeout = &logged;
    if (logged.host.empty() || logged.is_cause()) continue;
    if (event.timeout_s > 0 ||
        (!logged.peer.empty() && logged.peer != logged.host && !is_address(logged.peer)))
      bystanders.emplace(logged.host, &logged);
    if (logged.is_exit()) ended.emplace(logged.host, &logged);
  }
}

void follow_stuck_rank(AttributionState& state) {
  const auto stuck = std::ranges::find_if(
      state.log_events, [](const LogEvent& logged) { return logged.is_open() && logged.is_hang; });
  for (LogEvent& logged : state.log_events) {
    const bool waited = logged.event->rank && state.waiting_ranks.contains(*logged.event->rank);
    if (stuck != state.log_events.end() && waited && logged.counts() &&
        logged.rule->follows == Follows::error)
      logged.follows_from(*stuck, "that rank was waiting for another");
  }
}

}  // namespace

void draw_edges_within_job(AttributionState& state) {
  weigh_cancellations(state);
  state.named_by_peers = named_by_peers(state, [](const LogEvent& logged) { return logged.from_job(); });
  for (const auto events : state.by_source()) follow_wakes(state, events);
  follow_stuck_rank(state);
}

}  // namespace mndiag::attribution
