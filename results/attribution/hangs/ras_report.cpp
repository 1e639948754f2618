#include "results/attribution/hangs/ras_report.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "results/attribution/hangs/dump_data.hpp"
#include "results/model/json.hpp"
#include "results/model/regex.hpp"
#include "results/model/text.hpp"

namespace mndiag::attribution {
namespace {

constexpr std::size_t most_mentions = 200'000;

}  // namespace

std::vector<std::string> RasReport::keywords() {
  return {"Communicators...", "Missing communicator data from", "considered dead (unreachable",
          "Communicator ranks have different"};
}

bool RasReport::is_json(std::string_view start) {
  return trim(start).starts_with('{') && contains(start.substr(0, 512), "\"communicators_count\"");
}

void RasReport::add(std::vector<ProcessKey>& list, RasProcess process) {
  if (++mentions_ > most_mentions) return;
  list.emplace_back(process.host, process.pid);
  processes_.emplace(list.back(), std::move(process));
}

void RasReport::read_json(std::string_view text) try {
  const DumpData report = parse_json_dump(text);
  for (const auto& communicator : report.at("communicators")) {
    const auto process_of = [&](const DumpData& rank) {
      RasProcess process{printable(rank.at("host").get<std::string>().substr(0, 64)),
                         rank.at("pid").get<int>(), 1};
      process.text = fmt::format("rank {} of communicator {} is process {} on {}", rank.at("rank").get<int>(),
                                 printable(communicator.at("hash").get<std::string>().substr(0, 20)),
                                 process.pid, process.host);
      return process;
    };
    for (const auto& rank : communicator.at("missing_ranks")) {
      // Otherwise it has left the communicator, or not yet joined it.
      if (rank.at("status").at("unresponsive") == true || rank.at("status").at("considered_dead") == true)
        add(unresponsive_, process_of(rank));
    }
    std::map<std::string, std::map<std::int64_t, std::vector<const DumpData*>>> by_kind;
    for (const auto& rank : communicator.at("ranks")) {
      for (const auto& [kind, count] : rank.at("collective_counts").items())
        by_kind[kind][count.get<std::int64_t>()].push_back(&rank);
    }
    for (const auto& [kind, levels] : by_kind) {
      if (levels.size() == 1) continue;
      Counts& counts = counts_.emplace_back();
      for (const auto& [count, ranks] : levels) {
        for (const DumpData* rank : ranks) add(counts[count], process_of(*rank));
      }
    }
  }
} catch (const DumpData::exception& error) {
  *this = {};
  throw MalformedData(fmt::format("it is no report of NCCL's RAS: {}", printable(error.what())));
}

bool RasReport::read_line(std::string_view message, std::uint64_t number) {
  static const RE2 level(
      R"(^(?:\d+ ranks have|Rank \d+ has) (?:launched up to operation (\d{1,18})|not launched any))");
  static const RE2 process(R"(^(?:Rank \d+ .*managed by p|P)rocess (\d{1,9}) on node ([\w.:%-]{1,64}))");
  constexpr int most_other_lines = 30;
  message = trim(message);
  std::string count;
  RasProcess named{.line = number};
  if (message.starts_with("Communicators...")) {
    *this = {};
  } else if (message.starts_with("Missing communicator data from") ||
             contains(message, "considered dead (unreachable")) {
    // A communicator also lacks the ranks that have left it.
    section_ = contains(message, "job process") ? Section::missing : Section::other;
  } else if (message.starts_with("Communicator ranks have different")) {
    section_ = message.ends_with("operation counts") && ++mentions_ < most_mentions ? Section::counts
                                                                                    : Section::other;
    if (section_ == Section::counts) counts_.emplace_back();
  } else if (patience_ == 0) {
    return false;
  } else {
    const bool is_level = section_ == Section::counts && RE2::PartialMatch(for_re2(message), level, &count) &&
                          ++mentions_ < most_mentions;
    if (is_level) {
      level_ = parse_integer(count).value_or(0);
      counts_.back().try_emplace(level_);
    }
    const bool is_process = RE2::PartialMatch(for_re2(message), process, &named.pid, &named.host);
    named.text = message.substr(0, 200);
    if (is_process && section_ == Section::missing) add(unresponsive_, named);
    if (is_process && section_ == Section::counts && mentions_ < most_mentions)
      add(counts_.back()[level_], named);
    if (!is_level && !is_process) {
      if (message.starts_with('#')) section_ = Section::other;
      --patience_;
      return false;
    }
  }
  patience_ = most_other_lines;
  return true;
}

std::vector<RasProcess> RasReport::unresponsive() const {
  std::vector<RasProcess> found;
  for (const auto& key : std::set(unresponsive_.begin(), unresponsive_.end()))
    found.push_back(processes_.at(key));
  return found;
}

std::vector<RasProcess> RasReport::laggards() const {
  std::map<ProcessKey, std::size_t> last;  // In how many of the lists that leave out those ahead.
  std::set<ProcessKey> ahead;
  std::size_t open_lists = 0;
  for (const Counts& counts : counts_) {
    if (counts.empty()) continue;
    if (counts.begin()->second.empty() || mentions_ >= most_mentions) return {};
    const std::size_t is_open =
        std::ranges::any_of(counts, [](const auto& level) { return level.second.empty(); }) ? 1 : 0;
    open_lists += is_open;
    for (const auto& key : counts.begin()->second) last[key] += is_open;
    for (auto level = std::next(counts.begin()); level != counts.end(); ++level)
      ahead.insert(level->second.begin(), level->second.end());
  }
  std::erase_if(last, [&](const auto& entry) { return ahead.contains(entry.first); });
  // One that is not last in such a list may be ahead in it. That matters only where they are on several
  // hosts.
  const bool is_one_host = !last.empty() && last.begin()->first.first == last.rbegin()->first.first;
  std::vector<RasProcess> found;
  for (const auto& [key, lists] : last) {
    if (is_one_host || lists == open_lists) found.push_back(processes_.at(key));
  }
  return found;
}

}  // namespace mndiag::attribution
