#include "orchestrator/operations/attribute/job_state.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "results/attribution/host_snapshots.hpp"

namespace mndiag::attribution {
namespace {

bool is_stopped(const JobProcess& process) { return process.state == "T" || process.state == "t"; }

// In the same state as before, and without having run.
bool has_stood_still(const std::string& host, const JobProcess& now,
                     const std::vector<HostProcesses>& earlier) {
  const auto same_host = std::ranges::find(earlier, host, &HostProcesses::host);
  return same_host != earlier.end() &&
         std::ranges::any_of(same_host->processes, [&](const JobProcess& before) {
           return before.pid == now.pid && before.state == now.state && before.cpu_seconds == now.cpu_seconds;
         });
}

}  // namespace

JobState judge_running_job(const std::vector<HostProcesses>& earlier, const std::vector<HostProcesses>& later,
                           std::optional<double> silence, double hang_seconds) {
  const bool is_silent = silence && *silence >= hang_seconds;
  JobState state;
  std::size_t ranks = 0;
  std::size_t stopped = 0;
  for (const auto& [host, processes] : later) {
    for (const auto& process : processes) {
      ranks += process.rank ? 1 : 0;
      // A healthy rank spends minutes in the kernel too, writing a checkpoint.
      const bool may_be_stuck = process.state == "D" && is_silent;
      if (!process.rank || !(is_stopped(process) || may_be_stuck) || !has_stood_still(host, process, earlier))
        continue;
      stopped += is_stopped(process) ? 1 : 0;
      state.facts[host].push_back(fact_about(process));
    }
  }
  if (stopped > 0 && stopped == ranks)
    return {.notice = "Every rank is stopped, so the job was suspended, and no host is to blame for that."};
  if (is_silent || stopped > 0) state.outcome = JobOutcome::hung;
  if (is_silent) state.notice = fmt::format("The job's output has been silent for {:.0f} s.", *silence);
  if (later.size() > 1 && state.facts.size() == later.size()) {
    state.facts.clear();
    state.notice = "Every host has a rank that is stopped or stuck in the kernel, so they share the cause.";
  }
  return state;
}

}  // namespace mndiag::attribution
