// Turns what the dumps and RAS reports show into events, each on its rank's host.
#include <fmt/format.h>

#include <algorithm>

#include "results/attribution/attribution_state.hpp"

namespace mndiag::attribution {
namespace {

// Launchers give each host as many consecutive ranks. That is relied on only where every rank that the logs
// place bears it out, and leaves no choice.
std::string host_of_block(const AttributionState& state, int rank, int world) {
  const auto hosts = static_cast<int>(state.hosts.size());
  if (hosts == 0 || world % hosts != 0) return "";
  std::map<int, std::string> blocks;
  std::set<std::string> left = state.hosts;
  for (const auto& [known, host] : state.rank_hosts) {
    const auto [block, is_new] = blocks.emplace(known / (world / hosts), host);
    if (known >= world || block->second != host || (is_new && left.erase(host) == 0)) return "";
  }
  const auto own = blocks.find(rank / (world / hosts));
  return own != blocks.end() ? own->second : left.size() == 1 ? *left.begin() : "";
}

class HangEvents {
 public:
  explicit HangEvents(AttributionState& state) : state_(state) {
    for (const LogSource* source : state.sources) sources_[source->name] = source;
  }

  void add_from_dumps() {
    const AttemptTimes& times = state_.times;
    const double slack = times.is_utc ? threshold::late_line : threshold::day;
    const auto dumps = state_.given.dumps.since(times.since.value_or(times.start.value_or(0)) - slack);
    if (dumps.empty()) return;
    for (const auto& [rank, dump] : dumps) {
      const std::string& host = state_.source_hosts[sources_.at(dump->file)];
      if (!host.empty() && !holds_all(host, dumps)) state_.rank_hosts.emplace(rank, host);
    }
    world_ =
        std::max(dumps.rbegin()->first, state_.rank_hosts.empty() ? 0 : state_.rank_hosts.rbegin()->first) +
        1;
    std::set<int> excused = state_.given.dumps.unread();
    for (const LogEvent& logged : state_.log_events) {
      if (logged.event->rank) world_ = std::max(world_, std::min(*logged.event->rank, most_ranks) + 1);
      if (logged.event->rank && logged.event->timeout_s > 0) excused.insert(*logged.event->rank);
    }
    const HangFindings found = find_stuck_ranks(dumps, world_, excused);
    for (const auto& stuck : found.stuck) world_ = std::max(world_, stuck.rank + 1);
    for (const auto& stuck : found.stuck) {
      const RankDump& witness = *dumps.at(stuck.witness);
      const double time = witness.record.last_launch;
      add(stuck.lapse, host_of(stuck.rank), times.is_utc && time > 0 ? std::optional(time) : std::nullopt,
          {.source = sources_.at(witness.file),
           .line = 1,
           .text = stuck.detail,
           .detail = stuck.detail,
           .rank = stuck.rank});
    }
    state_.waiting_ranks = found.waiting;
    for (const int rank : found.suspects) state_.hang_suspects.insert(host_of(rank));
    if (!found.notice.empty()) state_.notices.push_back(found.notice);
  }

  void add_from_report(const LogSource& source) {
    const auto silent = source.ras->unresponsive();
    for (const RasProcess& process : silent.empty() ? source.ras->laggards() : silent) {
      const std::string host = state_.names.canonical(process.host);
      if (!state_.hosts.empty() && !state_.hosts.contains(host) && !is_address(host)) continue;
      add(silent.empty() ? RankLapse::fell_behind : RankLapse::unresponsive, host, std::nullopt,
          {.source = &source,
           .line = process.line,
           .text = process.text,
           .detail = fmt::format("process {}", process.pid),
           .pid = process.pid});
    }
  }

 private:
  // A folder with the dumps of the whole job is no host's, whatever it is called.
  bool holds_all(const std::string& host, const std::map<int, const RankDump*>& dumps) {
    const auto is_there = [&](const RankDump& dump) {
      return state_.source_hosts[sources_.at(dump.file)] == host;
    };
    return sources_.at(dumps.begin()->second->file)->given_host.empty() && is_there(*dumps.begin()->second) &&
           is_there(*dumps.rbegin()->second);
  }

  [[nodiscard]] std::string host_of(int rank) const {
    const auto known = state_.rank_hosts.find(rank);
    return known != state_.rank_hosts.end() ? known->second : host_of_block(state_, rank, world_);
  }

  void add(RankLapse lapse, const std::string& host, std::optional<double> time, Event event) {
    event.rule = state_.rules.named(fmt::format("{}{}", hang_rule_prefix, name_of(lapse)));
    const Event& kept = state_.hang_events.emplace_back(std::move(event));
    state_.log_events.push_back({.event = &kept,
                                 .rule = kept.rule,
                                 .role = kept.rule->role,
                                 .host = host,
                                 .time = time,
                                 .time_is_utc = true,
                                 .is_hang = true});
  }

  static constexpr int most_ranks = 1'000'000;
  AttributionState& state_;
  std::map<std::string, const LogSource*> sources_;
  int world_ = 0;
};

}  // namespace

void add_hang_events(AttributionState& state) {
  HangEvents events(state);
  events.add_from_dumps();
  for (const LogSource* source : state.sources) {
    if (source->ras) events.add_from_report(*source);
  }
  if (state.hang_events.empty()) return;
  std::ranges::stable_sort(state.log_events, {}, [](const LogEvent& logged) {
    return std::tie(logged.event->source->name, logged.event->line);
  });
}

}  // namespace mndiag::attribution
