#include "orchestrator/operations/sweep/group_runner.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "orchestrator/system/signals.hpp"
#include "results/sweep/summary.hpp"
#include "workloads/catalogue/parameters.hpp"

namespace mndiag::sweep {
namespace {

// No other group would fare better.
bool is_trouble_on_head(const Failure& failure) {
  return failure.hosts.empty() && (failure.stage == Stage::rendering || failure.stage == Stage::executable ||
                                   failure.stage == Stage::authorization);
}

}  // namespace

GroupRunner::GroupRunner(Roster& roster, run::RunRequest run, std::string sweep_id,
                         std::size_t max_concurrent, os::Clock::time_point deadline)
    : roster_(roster),
      pattern_(std::move(run)),
      sweep_id_(std::move(sweep_id)),
      deadline_(deadline),
      pool_(max_concurrent) {
  for (auto& host : std::exchange(pattern_.hosts, {})) choices_[host.name] = host;
  if (catalogue::traits_of(pattern_.workload).timing == catalogue::Timing::duration)
    expected_duration_ =
        os::Seconds(catalogue::Parameters(pattern_.workload, pattern_.parameters).real("time_to_run"));
}

std::optional<Failure> GroupRunner::run(const std::function<void()>& tick) {
  for (start_groups(); !pool_.empty(); start_groups()) finish(pool_.next(tick));
  if (os::interruption() != 0) return interruption_by(os::interruption());
  const bool all_refused = !runs_.empty() && std::ranges::all_of(runs_, [](const rendering::SweepRun& run) {
    return run.failure && run.failure->stage == Stage::usage;
  });
  return all_refused ? runs_.front().failure : failure_;
}

void GroupRunner::await_all() {
  while (!pool_.empty()) finish(pool_.next());
}

void GroupRunner::start_groups() {
  while (pool_.has_room() && !failure_ && os::interruption() == 0 &&
         os::Seconds(deadline_ - os::Clock::now()) > expected_duration_) {
    Roster::Group group = roster_.next_group();
    if (group.empty()) return;
    pool_.start(request_for(group));
    started_.push_back({std::move(group), os::Clock::now()});
  }
}

run::RunRequest GroupRunner::request_for(const Roster::Group& group) const {
  std::vector<HostChoice> hosts;
  for (const auto& name : group) hosts.push_back(choices_.at(name));
  run::RunRequest request = run::subset_request(pattern_, std::move(hosts), "sweep", sweep_id_);
  request.timeout_seconds = std::min(request.timeout_seconds,
                                     std::ceil(os::Seconds(deadline_ - os::Clock::now()).count() * 10) / 10);
  return request;
}

void GroupRunner::finish(const run::RunPool::Ended& run) {
  const Report& report = run.report;
  const Started& ended = started_[run.number];
  runs_.push_back(
      {report.run.id, report.run.dir, report.status, report.failure, ended.group, report.run.ended});
  if (const auto& failure = report.failure) {
    if (is_trouble_on_head(*failure) && !failure_) failure_ = failure;
    const bool out_of_time = failure->stage == Stage::timeout && os::Clock::now() >= deadline_;
    if (out_of_time || failure->stage == Stage::signal || is_trouble_on_head(*failure))
      return roster_.give_back(ended.group, report);
  }
  roster_.record(ended.group, report);
  comparison_.add(report);
  if (report.status == Status::Pass) {
    // The latest counts instead of the longest, so that one slow start does not waste the rest of the budget.
    expected_duration_ = os::Clock::now() - ended.time;
    if (ended.group.size() == 1)
      notices_.push_back(fmt::format("{} ran alone, so its network was not tested.", ended.group.front()));
  }
  add_notices(report.notices, notices_);
}

}  // namespace mndiag::sweep
