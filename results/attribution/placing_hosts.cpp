// Which host each event is about.
#include <fmt/format.h>

#include <algorithm>

#include "results/attribution/attribution_state.hpp"
#include "results/logs/nccl_lines.hpp"
#include "results/model/text.hpp"

namespace mndiag::attribution {
namespace {

// Which host has which number, where the logs agree.
class NumberedHosts {
 public:
  void add(int first, int last, const std::string& host) {
    constexpr int most_on_a_host = 1024;
    for (int number = std::max(first, 0); number <= last && last - first < most_on_a_host; ++number) {
      const auto [entry, is_new] = hosts_.emplace(number, host);
      if (!is_new && entry->second != host) entry->second.clear();
    }
  }

  // "0-3,7"
  void add(std::string_view list, const std::string& host) {
    for (TextCursor cursor{list}; const auto first = cursor.number(1, 9); cursor.skip(",")) {
      const auto last = cursor.skip("-") ? cursor.number(1, 9) : first;
      add(static_cast<int>(*first), static_cast<int>(last.value_or(*first)), host);
    }
  }

  [[nodiscard]] const std::map<int, std::string>& all() const { return hosts_; }
  [[nodiscard]] std::string host_of(std::optional<int> number) const {
    const auto found = number ? hosts_.find(*number) : hosts_.end();
    return found == hosts_.end() ? "" : found->second;
  }

 private:
  std::map<int, std::string> hosts_;
};

bool is_loopback(const std::string& name) {
  return name.starts_with("127.") || name == "::1" || name.starts_with("localhost");
}

// The same for node1.log and node2.log.
std::string form_of_name(std::string name) {
  static const RE2 number(R"(\d+)");
  RE2::GlobalReplace(&name, number, "#");
  return name;
}

void learn_names(AttributionState& state) {
  auto& names = state.names;
  for (const LogSource* source : state.sources) names.add_as_spelled(source->given_host);
  for (const auto& [alias, host] : state.given.addresses) names.add_as_spelled(host);
  for (const auto& [alias, host] : state.given.addresses) names.add_alias(alias, host);
  for (const LogSource* source : state.sources) {
    // A host may call itself otherwise than its collector does.
    if (!source->given_host.empty() && source->header_hosts.size() == 1)
      names.add_alias(*source->header_hosts.begin(), source->given_host);
    for (const auto& host : source->header_hosts) names.add(host);
  }
  // A torn name, and that of a pod, stand for another.
  TornNames torn;
  std::map<std::string, std::string> others;
  for (const LogEvent& logged : state.log_events) {
    const Event& event = *logged.event;
    if (event.pid && !event.host.empty() && contains(event.text, " NCCL "))
      torn.add(event.host, *event.pid, event.count);
    if (!event.address.empty() && !event.host.empty() && !is_address(event.address))
      others[event.address] = event.host;
  }
  others.merge(torn.mended());
  for (const LogEvent& logged : state.log_events) {
    if (!others.contains(logged.event->host)) names.add(logged.event->host);
  }
  for (const auto& [other, host] : others) names.add_alias(other, host);
  for (const LogEvent& logged : state.log_events) names.add(names.canonical(logged.event->peer));
  for (const LogEvent& logged : state.log_events) {
    const Event& event = *logged.event;
    if (!event.address.empty() && !event.host.empty() && !is_address(event.host))
      names.add_alias(event.address, event.host);
  }
}

// The name of a file may say anything. It is borne out by others of its form, or if it has only a host and a
// kind of log in it, as node12.dmesg does, by a job's output that could be that host's.
bool is_borne_out(const AttributionState& state, const LogSource& source,
                  const std::map<std::string, int>& forms) {
  constexpr std::string_view kind = "(?:dmesg|kern|kmsg|syslog|messages|journal|nvidia-bug-report)";
  // Dashes also part the words of a description, so a name that is joined by one has none of its own.
  static const RE2 host_and_kind(
      fmt::format(R"((?i)(?:^|/)(?:{0}\.{1}|{1}\.{0}|{0}[-_]{2}|{2}[-_]{0})(?:\.[a-z]+)*$)", kind,
                  R"([a-z][a-z\d-]*)", R"([a-z]+-?\d[a-z\d]*)"));
  if (forms.at(form_of_name(source.name)) > 1) return true;
  return !state.job_outputs.empty() && RE2::PartialMatch(source.name, host_and_kind);
}

// A folder that holds the job's output is the job's, whatever it is called.
std::string host_of_log(const AttributionState& state, const LogSource& source,
                        const std::set<std::string>& job_files, const std::map<std::string, int>& forms) {
  if (source.header_hosts.size() == 1) return state.names.canonical(*source.header_hosts.begin());
  for (const auto& guess :
       source.header_hosts.empty() ? hosts_in_path(source.name, state.names) : std::vector<PathHost>{}) {
    if (guess.known) return guess.name;
    if (guess.folder.empty()) return !source.is_dump && is_borne_out(state, source, forms) ? guess.name : "";
    const auto inside = job_files.lower_bound(guess.folder);
    if (inside != job_files.end() && inside->starts_with(guess.folder)) continue;
    const bool holds_all = state.sources.front()->name.starts_with(guess.folder) &&
                           state.sources.back()->name.starts_with(guess.folder);
    const bool numbered = std::ranges::any_of(guess.name, is_digit);
    if (holds_all ? is_digit(guess.name.back()) : numbered || state.hosts.empty()) return guess.name;
  }
  return "";
}

// The output of all hosts is often kept on one of them.
std::string host_of_output(const AttributionState& state, const LogSource& source,
                           const std::set<std::string>& speakers) {
  const auto guesses = hosts_in_path(source.name, state.names);
  if (guesses.empty() || (speakers.size() > 1)) return "";
  const PathHost& guess = guesses.front();
  if (!speakers.empty() && !speakers.contains(guess.name)) return "";
  const bool has_fellows = std::ranges::any_of(state.job_outputs, [&](const LogSource* other) {
    const auto others = hosts_in_path(other->name, state.names);
    return !others.empty() && others.front().name != guess.name &&
           (guess.known || form_of_name(others.front().name) == form_of_name(guess.name));
  });
  static const RE2 no_host(
      R"((?i)^\D*$|^gpu.?\d$|train|out|std|proc|task|step|eval|main|app|exp|rank|worker|try|shard)");
  return has_fellows && (guess.known || !RE2::PartialMatch(guess.name, no_host)) ? guess.name : "";
}

void place_sources(AttributionState& state) {
  std::set<std::string> job_files;
  std::map<std::string, int> forms;
  for (const LogSource* source : state.sources) {
    ++forms[form_of_name(source->name)];
    if (state.job_outputs.contains(source) || !source->job_rows.empty()) job_files.insert(source->name);
  }
  std::map<const LogSource*, std::set<std::string>> speakers;
  for (const LogEvent& logged : state.log_events) {
    auto& hosts = speakers[logged.event->source];
    if (!logged.event->host.empty()) hosts.insert(state.names.canonical(logged.event->host));
  }
  // A host's own output beside its logs does not make the folder the job's.
  for (const LogSource* source : state.sources) {
    if (!source->given_host.empty()) {
      state.source_hosts[source] = state.names.canonical(source->given_host);
    } else if (state.job_outputs.contains(source)) {
      state.source_hosts[source] = host_of_output(state, *source, speakers[source]);
      if (!state.source_hosts[source].empty()) job_files.erase(source->name);
    }
  }
  for (const LogSource* source : state.sources) {
    if (!state.source_hosts.contains(source) && source->job_rows.empty())
      state.source_hosts[source] = host_of_log(state, *source, job_files, forms);
  }
}

// NCCL numbers the ranks of each communicator afresh, so only the largest counts, and only if it has them
// all.
NumberedHosts map_ranks(const AttributionState& state) {
  int world = 0;
  for (const LogEvent& logged : state.log_events)
    world = std::max({world, logged.event->ranks.value_or(0), logged.event->rank.value_or(0) + 1});
  NumberedHosts ranks;
  for (const LogEvent& logged : state.log_events) {
    const Event& event = *logged.event;
    if (!event.rank || logged.host.empty() || event.ranks.value_or(world) != world) continue;
    // torchrun gives a host's ranks consecutive numbers; mpirun need not.
    ranks.add(*event.rank - (event.ranks ? 0 : event.local_rank.value_or(0)), *event.rank, logged.host);
  }
  return ranks;
}

void place_by_numbers(AttributionState& state) {
  NumberedHosts tasks;
  NumberedHosts pids;
  for (const LogEvent& logged : state.log_events) {
    if (logged.host.empty() || !logged.from_job()) continue;
    const Event& event = *logged.event;
    tasks.add(event.tasks, logged.host);
    if (event.task && event.tasks.empty() && event.pid) tasks.add(*event.task, *event.task, logged.host);
    if (event.pid) pids.add(*event.pid, *event.pid, logged.host);
  }
  const auto place = [&](const auto& host_of) {
    for (LogEvent& logged : state.log_events) {
      if (logged.host.empty() && logged.from_job() && !logged.rule->hearsay)
        logged.host = host_of(*logged.event);
    }
  };
  place([&](const Event& event) { return tasks.host_of(event.task); });
  const NumberedHosts ranks = map_ranks(state);
  state.rank_hosts = ranks.all();
  place([&](const Event& event) { return ranks.host_of(event.rank); });
  place([&](const Event& event) { return pids.host_of(event.pid); });
  place([&](const Event& event) {
    // A system log that holds bare lines of the job's is several logs run together.
    return event.source->header_hosts.empty() && !event.relayed ? state.source_hosts[event.source] : "";
  });
}

// As in "Rank 13, node node82, device 5". A graph has nodes too, so something must show that it is a host.
std::string host_in_message(const AttributionState& state, const LogEvent& logged) {
  static const RE2 mention(R"((?i)\b(?:node|host|hostname)[ =:]+['"]?([a-z][a-z0-9.-]*\d[a-z0-9.-]*)\b)",
                           RE2::Latin1);
  static const RE2 of_a_process(R"((?i)\b(?:rank|device|gpu|pid)[ =:]+\d)", RE2::Latin1);
  std::string name;
  if (!logged.from_job() || !logged.is_failure() || !RE2::PartialMatch(logged.event->text, mention, &name))
    return "";
  return !state.names.known(name).empty() || RE2::PartialMatch(logged.event->text, of_a_process)
             ? state.names.canonical(name)
             : "";
}

}  // namespace

void place_on_hosts(AttributionState& state) {
  learn_names(state);
  place_sources(state);
  for (LogEvent& logged : state.log_events) {
    const Event& event = *logged.event;
    logged.host = state.names.canonical(event.host);
    logged.peer = is_loopback(event.peer) ? "" : state.names.canonical(event.peer);
    logged.mentioned = host_in_message(state, logged);
    if (logged.host.empty() && !logged.from_job()) logged.host = state.source_hosts[event.source];
  }
  place_by_numbers(state);
  if (state.hosts.size() != 1) return;
  for (LogEvent& logged : state.log_events) {
    if (logged.host.empty() && !logged.rule->hearsay) logged.host = *state.hosts.begin();
  }
}

}  // namespace mndiag::attribution
