// Which job, and which attempt of it, the logs are about.
#include <fmt/format.h>

#include <algorithm>

#include "results/attribution/attribution_state.hpp"
#include "results/model/failure.hpp"
#include "results/model/text.hpp"

namespace mndiag::attribution {
namespace {

struct PlacedRow {
  const LogSource* source;
  const JobRow* row;
};

// A row of sacct's, or a line of the controller's, is no output of the job.
bool is_job_output(const Event& event) {
  static const RE2 daemon(R"(Killing JobId=|job process pid=)");
  return event.rule->origin == RuleOrigin::job && event.source->header_hosts.empty() &&
         !RE2::PartialMatch(event.text, daemon);
}

std::string job_in_output(const AttributionState& state, const std::vector<const Event*>& events) {
  static const RE2 file_name(R"(slurm-(\d+(?:_\d+)?)\.\w+(?:\.\w+)?$)");
  const Event* latest = nullptr;
  const auto order = [](const Event& event) { return std::tuple(event.job.size(), event.job); };
  for (const Event* event : events) {
    if (event->job.empty() || !is_job_output(*event)) continue;
    if (latest == nullptr || order(*event) > order(*latest)) latest = event;
  }
  std::string id = latest != nullptr ? latest->job : "";
  for (const LogSource* source : state.sources) {
    if (id.empty() && state.job_outputs.contains(source)) RE2::PartialMatch(source->name, file_name, &id);
  }
  return id;
}

bool overlaps_scope(const JobRow& row, const AttemptScope& scope) {
  const auto wall = [](const UserTime& time) {
    const auto seconds = static_cast<double>(time.seconds);
    return seconds + (time.zoned ? local_utc_offset(seconds) : 0);
  };
  return !(scope.since && row.end.wall && *row.end.wall < wall(*scope.since)) &&
         !(scope.until && row.start.wall && *row.start.wall > wall(*scope.until));
}

// Of several jobs, the one that went wrong; of several attempts, the last that began.
std::optional<PlacedRow> choose_row(const AttributionState& state) {
  std::vector<PlacedRow> rows;
  for (const LogSource* source : state.sources) {
    for (const JobRow& row : source->job_rows) rows.push_back({source, &row});
  }
  const auto is_wanted = [&](const PlacedRow& placed) { return placed.row->job == state.job_id; };
  // The tasks of an array are 12_3 to sacct, and have a number of their own in their output.
  const bool any_wanted = std::ranges::any_of(rows, is_wanted);
  std::erase_if(rows, [&](const PlacedRow& placed) {
    return !state.job_id.empty() && !is_wanted(placed) &&
           (any_wanted || placed.row->job.find_first_of("_+") == std::string::npos);
  });
  if (rows.empty()) return std::nullopt;
  std::map<std::string, bool> went_wrong;
  for (const auto& [source, row] : rows) {
    went_wrong[row->job] |=
        row->step.empty() && row->state != "COMPLETED" && row->state != "RUNNING" && row->state != "PENDING";
  }
  return std::ranges::max(rows, {}, [&](const PlacedRow& placed) {
    const JobRow& row = *placed.row;
    return std::tuple(row.step.empty(), overlaps_scope(row, state.given.scope), row.state != "PENDING",
                      went_wrong[row.job], row.start.wall, row.end.wall, row.line);
  });
}

void adopt_record(AttributionState& state, const PlacedRow& placed) {
  const JobRow& record = *placed.row;
  state.record = &record;
  state.record_source = placed.source;
  if (state.job_id.empty() && record.job.find_first_of("_+") == std::string::npos) state.job_id = record.job;
  const JobRow* telling = &record;
  for (const JobRow& step : placed.source->job_rows) {
    if (step.job != record.job || step.line <= record.line || step.step == "extern") continue;
    if (step.step.empty()) break;
    state.a_step_failed = step.state != "COMPLETED";  // The last one counts.
    if (record.state == "FAILED" && (step.state == "OUT_OF_MEMORY" || step.state == "NODE_FAIL"))
      telling = &step;
  }
  static const RE2 by_root(R"(CANCELLED by 0\b)");
  const Rule* rule =
      state.rules.for_state(RE2::PartialMatch(telling->text, by_root) ? "CANCELLED BY 0" : telling->state);
  if (rule == nullptr) return;
  state.record_event = Event{.rule = rule,
                             .source = placed.source,
                             .line = telling->line,
                             .text = telling->text,
                             .stamp = telling->end,
                             .host = record.failed_node};
}

void notice_gaps_in_the_record(AttributionState& state) {
  const auto add = [&](std::string text) { state.notices.push_back(std::move(text)); };
  const JobRow* record = state.record;
  const bool has_own_row = record != nullptr && record->step.empty();
  for (const LogSource* source : state.sources) {
    if (source->unread_job_row != 0 && !has_own_row)
      add(
          fmt::format("{}:{}: this row of sacct's is not used, since it has no job id or state where the "
                      "header has them.",
                      source->name, source->unread_job_row));
  }
  if (record == nullptr) return;
  const std::string place = fmt::format("{}:{}", state.record_source->name, record->line);
  if (!record->unread_time.empty())
    add(
        fmt::format("{}: sacct's time {} is not used, since its form is unknown or ambiguous. Run sacct with "
                    "SLURM_TIME_FORMAT=standard, or give --since and --until.",
                    place, quote(record->unread_time)));
  if (!has_own_row && !record->nodes.empty() && state.given.scope.hosts.empty())
    add(
        fmt::format("{0}: sacct's list of hosts is not used, since {1}.{2} is a step, which may have had "
                    "fewer than the job. "
                    "Give the row of {1} itself.",
                    place, record->job, record->step));
}

void find_members(AttributionState& state) {
  auto hosts = state.given.scope.hosts;
  if (hosts.empty() && state.record != nullptr && state.record->step.empty()) {
    try {
      hosts = expand_node_list(state.record->nodes);
    } catch (const CannotProceed& error) {
      state.notices.push_back(fmt::format("sacct's list of hosts is not used: {}", error.what()));
    }
  }
  for (const auto& host : hosts) state.names.add_as_spelled(host);
  for (const auto& host : hosts) state.hosts.insert(state.names.canonical(host));
}

}  // namespace

std::vector<std::span<LogEvent>> AttributionState::by_source() {
  std::vector<std::span<LogEvent>> groups;
  for (auto first = log_events.begin(); first != log_events.end();) {
    const auto end = std::find_if(first, log_events.end(), [&](const LogEvent& logged) {
      return logged.event->source != first->event->source;
    });
    groups.emplace_back(first, end);
    first = end;
  }
  return groups;
}

void identify_attempt(AttributionState& state, const std::vector<const Event*>& events) {
  for (const LogSource* source : state.sources) {
    if (source->last_progress.line != 0) state.job_outputs.insert(source);
  }
  for (const Event* event : events) {
    if (!state.job_outputs.contains(event->source) && is_job_output(*event))
      state.job_outputs.insert(event->source);
  }
  state.job_id = state.given.scope.job_id.empty() ? job_in_output(state, events) : state.given.scope.job_id;
  if (const auto placed = choose_row(state)) adopt_record(state, *placed);
  notice_gaps_in_the_record(state);
  find_members(state);

  const auto add_log_event = [&](const Event* event) {
    state.log_events.push_back({event, event->rule, event->rule->role});
  };
  state.log_events.reserve(events.size() + 1);
  std::ranges::for_each(events, add_log_event);
  if (state.record_event) add_log_event(&*state.record_event);
  std::ranges::stable_sort(state.log_events, {}, [](const LogEvent& logged) {
    return std::tie(logged.event->source->name, logged.event->line, logged.rule->order);
  });
}

}  // namespace mndiag::attribution
