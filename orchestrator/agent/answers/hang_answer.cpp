#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <future>
#include <thread>

#include "orchestrator/agent/snapshot/dump_files.hpp"
#include "orchestrator/agent/snapshot/host_state.hpp"
#include "orchestrator/agent/snapshot/log_entry.hpp"
#include "orchestrator/agent/snapshot/ras_client.hpp"
#include "orchestrator/system/process_tree.hpp"
#include "results/model/json.hpp"

namespace mndiag::agent {
namespace {

constexpr os::Seconds time_to_dump(5);
constexpr os::Seconds time_for_ras(8);

// The first process of each rank, whose children inherit its number. torchrun has a number of Slurm's, so
// where any process has RANK, only that counts.
std::vector<LiveRank> live_ranks(std::vector<JobProcess> processes) {
  const auto lacks_rank = [](const JobProcess& process) {
    return os::variable_of_process(process.pid, "RANK").empty();
  };
  if (!std::ranges::all_of(processes, lacks_rank)) std::erase_if(processes, lacks_rank);
  std::ranges::sort(processes, {}, &JobProcess::started);
  std::vector<LiveRank> ranks;
  for (const auto& process : processes) {
    if (process.rank && std::ranges::count(ranks, *process.rank, &LiveRank::rank) == 0)
      ranks.push_back({*process.rank, process.pid});
  }
  return ranks;
}

// Asks each rank for a new dump, and waits for them if there is reason to expect any. A file may be found
// half written.
std::vector<SentDump> dumps_of(const std::vector<LiveRank>& ranks, const DumpOwner& owner,
                               const std::vector<std::string>& prefixes) {
  std::map<int, DumpOwner> awaited;
  for (const auto& [rank, pid] : ranks) {
    const double now = wall_time();
    if (request_dump(pid, rank, owner.uid)) awaited[rank] = {owner.uid, now, owner.until};
  }
  std::map<int, SentDump> dumps;
  const auto is_done = [&](const LiveRank& live) { return !dumps[live.rank].text.empty(); };
  for (const auto end = os::from_now(time_to_dump);; std::this_thread::sleep_for(os::Seconds(0.2))) {
    const bool is_last = os::Clock::now() > end;
    for (const LiveRank& live : ranks) {
      const DumpOwner& wanted = awaited.contains(live.rank) ? awaited[live.rank] : owner;
      for (const auto& prefix : prefixes) {
        if (!is_done(live) && has_dump(prefix, live.rank, wanted))
          dumps[live.rank] = read_dump(prefix, live.rank, wanted);
      }
    }
    if (is_last || std::ranges::all_of(ranks, is_done) ||
        (awaited.empty() && std::ranges::none_of(ranks, is_done)))
      break;
  }
  std::vector<SentDump> sent;
  for (auto& [rank, dump] : dumps) {
    // An older file would show the rank to be further behind than it is.
    const auto is_there = [&, number = rank](const std::string& prefix) {
      return has_dump(prefix, number, owner);
    };
    if (dump.text.empty() && dump.error.empty() && std::ranges::any_of(prefixes, is_there))
      dump = {.rank = rank, .error = "the rank wrote no new one in time"};
    if (!dump.text.empty() || !dump.error.empty()) sent.push_back(std::move(dump));
  }
  return sent;
}

}  // namespace

std::string hang_answer(std::string_view text) {
  const auto question = decode<HangQuestion>(text);
  const passwd* user = getpwnam(question.user.c_str());
  const auto uid = user != nullptr ? std::optional(user->pw_uid) : std::nullopt;
  std::vector<JobProcess> processes;
  if (question.asks_ranks) processes = job_processes(question.slurm_job);
  // Anyone can put a job's number in a process's environment.
  std::erase_if(processes,
                [&](const JobProcess& process) { return uid && os::owner_of_process(process.pid) != uid; });
  HangAnswer answer{.ranks = live_ranks(processes)};
  DumpOwner owner{uid.value_or(getuid()), wall_time() - question.newer_than_s,
                  wall_time() - question.older_than_s};
  if (!answer.ranks.empty()) owner.uid = os::owner_of_process(answer.ranks.front().pid).value_or(owner.uid);

  for (const auto& [prefix, ranks] : question.wanted) {
    for (const int rank : ranks) answer.dumps.push_back(read_dump(prefix, rank, owner));
  }
  if (!question.wanted.empty()) return encode(answer);

  std::vector<pid_t> pids;
  for (const auto& live : answer.ranks) pids.push_back(live.pid);
  for (const auto& process : processes) pids.push_back(process.pid);
  auto report = std::async(std::launch::async, ras_report_of, pids, os::from_now(time_for_ras));
  auto prefixes =
      answer.ranks.empty() ? usual_dump_prefixes(owner.uid) : dump_prefixes_of(answer.ranks.front().pid);
  prefixes.insert(prefixes.begin(), question.prefixes.begin(), question.prefixes.end());
  answer.dumps = dumps_of(answer.ranks, owner, prefixes);
  for (const auto& prefix : prefixes) answer.offered.push_back(list_dumps(prefix, owner));
  answer.ras_report = report.get();
  return encode(answer);
}

}  // namespace mndiag::agent
