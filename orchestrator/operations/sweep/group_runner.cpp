#include "orchestrator/operations/sweep/group_runner.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "orchestrator/system/signals.hpp"
#include "results/model/text.hpp"
#include "results/sweep/summary.hpp"
#include "workloads/catalogue/parameters.hpp"
#include "workloads/catalogue/qualification.hpp"

namespace mndiag::sweep {
namespace {

// No other group would fare better.
bool is_trouble_on_head(const Failure& failure) {
  return failure.hosts.empty() &&
         (failure.stage == Stage::rendering || failure.stage == Stage::executable ||
          failure.stage == Stage::authorization || failure.stage == Stage::connection);
}

std::size_t most_groups(const std::vector<Pool>& pools, const transport::Access& access) {
  std::size_t largest = 1;
  for (const Pool& pool : pools) largest = std::max(largest, std::min(pool.group_size, pool.hosts.size()));
  return std::max<std::size_t>(access.most_hosts_at_once() / largest, 1);
}

}  // namespace

GroupRunner::GroupRunner(const std::vector<Pool>& pools, const std::vector<std::string>& order,
                         run::RunRequest run, std::string sweep_id, std::size_t max_concurrent,
                         os::Clock::time_point deadline)
    : roster_(pools, order),
      pattern_(std::move(run)),
      sweep_id_(std::move(sweep_id)),
      deadline_(deadline),
      pool_(std::min(max_concurrent, most_groups(pools, pattern_.access))) {
  for (auto& host : std::exchange(pattern_.hosts, {})) choices_[host.name] = host;
  if (catalogue::traits_of(pattern_.workload).timing == catalogue::Timing::duration)
    expected_duration_ =
        os::Seconds(catalogue::Parameters(pattern_.workload, pattern_.parameters).real("time_to_run"));
}

std::optional<Failure> GroupRunner::run(const Tick& tick) {
  const auto total = static_cast<double>(roster_.waiting());
  for (start_groups(); !pool_.empty(); start_groups()) {
    const std::size_t waiting = roster_.waiting();
    const run::Progress progress{waiting == 0
                                     ? "testing the hosts in doubt again"
                                     : fmt::format("testing, with {} to go", count_of(waiting, "host")),
                                 1 - static_cast<double>(waiting) / total};
    finish(pool_.next([&] { tick(progress, runs_.size()); }));
  }
  if (os::interruption() != 0) return interruption_by(os::interruption());
  const bool all_refused = !runs_.empty() && std::ranges::all_of(runs_, [](const rendering::SweepRun& run) {
    return run.failure && run.failure->stage == Stage::usage;
  });
  return all_refused ? runs_.front().failure : failure_;
}

void GroupRunner::await_all() {
  while (!pool_.empty()) finish(pool_.next());
}

void GroupRunner::conclude(rendering::SweepReport& report) const {
  report.runs = runs_;
  roster_.conclude(untested_host(report, expected_duration_.count()), report.hosts, report.findings);
  add_notices(notices_, report.notices);
  add_slow_groups(comparison.slow_groups(pattern_.expect.backend), pattern_.criteria, report);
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
  const Started& ended = started_[run.number];
  const RunInfo& info = run.report.run;
  runs_.push_back({info.id, info.dir, run.report.status, run.report.failure, ended.group, info.ended});
  if (run.report.failure && is_trouble_on_head(*run.report.failure) && !failure_)
    failure_ = run.report.failure;

  const Report report = run.report.as_judged();
  if (on_run) on_run(report);
  if (const auto& failure = report.failure) {
    const bool out_of_time = failure->stage == Stage::timeout && os::Clock::now() >= deadline_;
    if (out_of_time || failure->stage == Stage::signal || is_trouble_on_head(*failure))
      return roster_.give_back(ended.group, report);
  }
  roster_.record(ended.group, report);
  comparison.add(report);
  if (report.status == Status::Pass) {
    // The latest counts instead of the longest, so that one slow start does not waste the rest of the budget.
    expected_duration_ = os::Clock::now() - ended.time;
    if (ended.group.size() == 1 && !pattern_.labels.contains(catalogue::stage_label) &&
        !catalogue::traits_of(pattern_.workload).is_local)
      notices_.push_back(fmt::format("{} ran alone, so its network was not tested.", ended.group.front()));
  }
  add_notices(report.notices, notices_);
}

}  // namespace mndiag::sweep
