#include "orchestrator/operations/sweep/group_runner.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <thread>

#include "orchestrator/operations/sweep/summary.hpp"
#include "orchestrator/run/diagnose.hpp"
#include "orchestrator/system/signals.hpp"
#include "workloads/catalogue/parameters.hpp"

namespace mndiag {
namespace {

// No other group would fare better.
bool is_trouble_on_head(const Failure& failure) {
  return failure.hosts.empty() && (failure.stage == Stage::rendering || failure.stage == Stage::executable ||
                                   failure.stage == Stage::authorization);
}

}  // namespace

GroupRunner::GroupRunner(Roster& roster, RunRequest run, std::size_t max_concurrent,
                         Clock::time_point deadline)
    : roster_(roster), pattern_(std::move(run)), max_concurrent_(max_concurrent), deadline_(deadline) {
  for (auto& host : std::exchange(pattern_.hosts, {})) choices_[host.name] = host;
  pattern_.notices.clear();
  // For the other workloads time_to_run is a deadline, or a rough aim.
  if (pattern_.workload == "mnubergemm")
    expected_duration_ = Seconds(Parameters(pattern_.workload, pattern_.parameters).real("time_to_run"));
}

std::optional<Failure> GroupRunner::run(const std::function<void()>& tick) {
  start_groups();
  while (!running_.empty()) {
    tick();
    const auto ended = std::ranges::find_if(running_, [](const Running& running) {
      return running.report.wait_for(Seconds(0)) == std::future_status::ready;
    });
    if (ended == running_.end()) {
      std::this_thread::sleep_for(std::chrono::milliseconds(50));
      continue;
    }
    finish(*ended);
    running_.erase(ended);
    start_groups();
  }
  if (interruption() != 0) return interruption_by(interruption());
  const bool all_refused = !runs_.empty() && std::ranges::all_of(runs_, [](const SweepRun& run) {
    return run.failure && run.failure->stage == Stage::usage;
  });
  return all_refused ? runs_.front().failure : failure_;
}

void GroupRunner::await_all() {
  for (auto& running : std::exchange(running_, {})) {
    if (running.report.valid()) finish(running);
  }
}

void GroupRunner::start_groups() {
  while (running_.size() < max_concurrent_ && !failure_ && interruption() == 0 &&
         Seconds(deadline_ - Clock::now()) > expected_duration_) {
    Roster::Group group = roster_.next_group();
    if (group.empty()) return;
    auto report = std::async(std::launch::async, diagnose, request_for(group), OnProgress());
    running_.push_back({std::move(group), Clock::now(), std::move(report)});
  }
}

RunRequest GroupRunner::request_for(const Roster::Group& group) const {
  RunRequest request = pattern_;
  for (const auto& name : group) request.hosts.push_back(choices_.at(name));
  std::erase_if(request.drills,
                [&](const Drill& drill) { return std::ranges::count(group, drill.host) == 0; });
  request.timeout_seconds =
      std::min(request.timeout_seconds, std::ceil(Seconds(deadline_ - Clock::now()).count() * 10) / 10);
  return request;
}

void GroupRunner::finish(Running& ended) {
  const Report report = ended.report.get();
  runs_.push_back(
      {report.run.id, report.run.dir, report.status, report.failure, ended.group, report.run.ended});
  if (const auto& failure = report.failure) {
    if (is_trouble_on_head(*failure) && !failure_) failure_ = failure;
    const bool out_of_time = failure->stage == Stage::timeout && Clock::now() >= deadline_;
    if (out_of_time || failure->stage == Stage::signal || is_trouble_on_head(*failure))
      return roster_.give_back(ended.group, report);
  }
  roster_.record(ended.group, report);
  comparison_.add(report);
  if (report.status == Status::Pass) {
    // The latest counts instead of the longest, so that one slow start does not waste the rest of the budget.
    expected_duration_ = Clock::now() - ended.started;
    if (ended.group.size() == 1)
      notices_.push_back(fmt::format("{} ran alone, so its network was not tested.", ended.group.front()));
  }
  add_notices(report.notices, notices_);
}

}  // namespace mndiag
