#include "orchestrator/operations/sweep/sweep.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "orchestrator/operations/sweep/group_runner.hpp"
#include "orchestrator/operations/sweep/partition.hpp"
#include "orchestrator/operations/sweep/sweep_store.hpp"
#include "orchestrator/run/baseline_check.hpp"
#include "orchestrator/run/diagnose.hpp"
#include "orchestrator/run/head.hpp"
#include "orchestrator/run/history_entry.hpp"
#include "orchestrator/run/preparation.hpp"
#include "orchestrator/run/running_runs.hpp"
#include "orchestrator/system/signals.hpp"
#include "results/model/text.hpp"
#include "results/storage/history.hpp"
#include "results/sweep/summary.hpp"

namespace mndiag::sweep {
namespace {

// Those that were never tested come first, and otherwise the list's order holds.
std::vector<std::string> longest_untested_first(std::vector<std::string> hosts, const run::RunRequest& run) {
  storage::History history(run::state_directory(run.state_dir));
  history.read_folders();
  auto order = history.test_order(run.expect.backend);
  std::ranges::stable_sort(hosts, {}, [&](const std::string& host) { return order[lower_case(host)]; });
  return hosts;
}

class Sweep {
 public:
  Sweep(SweepRequest request, const run::OnProgress& on_progress)
      : request_(std::move(request)), on_progress_(on_progress), info_(run::blank_report(request_.run).run) {
    if (request_.budget_seconds > 0) deadline_ = os::from_now(os::Seconds(request_.budget_seconds));
  }

  rendering::SweepReport perform() {
    std::optional<Failure> failure;
    if (auto thrown = run::failure_of([&] {
          prepare();
          survey();
          failure = run_groups();
        }))
      failure = std::move(thrown);
    if (os::interruption() != 0) failure = interruption_by(os::interruption());
    if (runner_) runner_->await_all();
    held_.allocation.reset();
    if (!runner_) return {.run = without_id(info_), .failure = failure};
    rendering::SweepReport report = conclude(failure);
    store(report);
    return report;
  }

 private:
  static RunInfo without_id(RunInfo info) {
    info.id.clear();
    info.dir.clear();
    return info;
  }

  void prepare() {
    run::RunRequest& run = request_.run;
    run::require_permission(run);
    run::require_matching_baseline(run, nullptr);
    run::find_mpirun();
    lock_ = lock_sweeps(state_, info_);
    announcement_ = run::announce_run(info_.id);
    info_.dir = state_ / "sweeps" / info_.id;
    if (request_.partition.empty()) return;
    show({"asking Slurm for the idle nodes"});
    held_ = hold_partition(request_);
    run.hosts = held_.hosts;
    run.access.slurm_job = held_.allocation ? held_.allocation->job() : "";
    run.access.slurm_hosts.clear();
    if (held_.time_left) deadline_ = std::min(deadline_, os::from_now(*held_.time_left));
  }

  void survey() {
    run::RunRequest run = request_.run;
    std::set<std::string> absent;
    for (const auto& problem : held_.not_held) absent.insert(problem.host);
    std::erase_if(run.hosts, [&](const HostChoice& host) { return absent.contains(host.name); });
    std::vector<std::string> names;
    std::ranges::transform(run.hosts, std::back_inserter(names), &HostChoice::name);

    os::EventLoop loop;
    run::Fleet fleet(loop, names, run.access, os::Seconds(run.stall_seconds));
    fleet.on_tick = [this] {
      show({"taking inventory"});
      if (os::interruption() != 0) throw CannotProceed(interruption_by(os::interruption()));
      if (os::Clock::now() >= deadline_) throw OutOfTime();
    };
    try {
      fleet.connect();
      run::Inventories found = run::take_inventories(fleet, run);
      std::ranges::copy(held_.not_held, std::back_inserter(found.problems));
      census_ = take_census(request_.grouping(), found.hosts, std::move(found.problems));
    } catch (const OutOfTime&) {
      census_ = take_census(request_.grouping(), {}, held_.not_held);
      census_.pools = {{names, 1}};
    }
  }

  std::optional<Failure> run_groups() {
    roster_.emplace(census_.pools, order_of_testing());
    const auto total = static_cast<double>(roster_->waiting());
    runner_.emplace(*roster_, request_.run, info_.id, request_.max_concurrent, deadline_);
    std::optional<std::size_t> shown_runs;
    run::Progress progress;
    return runner_->run([&] {
      if (std::exchange(shown_runs, runner_->runs().size()) != runner_->runs().size()) {
        const std::size_t waiting = roster_->waiting();
        progress = {waiting == 0 ? "testing the hosts in doubt again"
                                 : fmt::format("testing, with {} to go", count_of(waiting, "host")),
                    1 - static_cast<double>(waiting) / total};
        checkpoint_is_due_ = true;
      }
      checkpoint();
      show(progress);
    });
  }

  std::vector<std::string> order_of_testing() {
    std::set<std::string> fit;
    for (const auto& pool : census_.pools) fit.insert(pool.hosts.begin(), pool.hosts.end());
    std::vector<std::string> order;
    for (const auto& host : request_.run.hosts) {
      if (fit.contains(host.name)) order.push_back(host.name);
    }
    try {
      if (deadline_ != os::Clock::time_point::max()) return longest_untested_first(order, request_.run);
    } catch (const storage::DatabaseError& error) {
      census_.notices.push_back(run::history_notice(error));
    }
    return order;
  }

  // What is left if the process is killed. A large one is written less often.
  void checkpoint() {
    if (!checkpoint_is_due_ || os::Clock::now() < next_checkpoint_) return;
    const auto start = os::Clock::now();
    try {
      save_sweep(conclude(failure_from({{Stage::timeout, "", "the sweep is still running, or was killed",
                                         "If it is not running, sweep again."}})));
    } catch (const CannotProceed&) {
      // The groups go on, and the final attempt reports it.
    }
    checkpoint_is_due_ = false;
    next_checkpoint_ = os::Clock::now() + 10 * (os::Clock::now() - start);
  }

  [[nodiscard]] rendering::SweepHost untested(const std::optional<Failure>& failure) const {
    if (failure) {
      return {.reason_code = "interrupted",
              .reason = "the sweep ended first",
              .next_step = "A sweep with --budget starts with the hosts that were left."};
    }
    return {
        .reason_code = "budget",
        .reason = fmt::format("too little time was left for a run of about {:.0f} s",
                              std::max(1.0, runner_->expected_duration().count())),
        .next_step =
            "The next sweep with --budget starts with these hosts. To test more each time, raise --budget "
            "or --max-concurrent, or lower time_to_run."};
  }

  [[nodiscard]] rendering::SweepReport conclude(const std::optional<Failure>& failure) const {
    rendering::SweepReport report{.run = info_,
                                  .failure = failure,
                                  .summary = {.min_coverage_percent = request_.min_coverage_percent},
                                  .hosts = census_.set_aside,
                                  .findings = census_.findings,
                                  .notices = request_.run.notices,
                                  .runs = runner_->runs()};
    report.run.ended = utc_text(std::chrono::system_clock::now());
    roster_->conclude(untested(failure), report.hosts, report.findings);
    add_notices(census_.notices, report.notices);
    add_notices(runner_->notices(), report.notices);
    add_slow_groups(runner_->comparison().slow_groups(info_.backend), request_.run.criteria, report);
    sum_up(request_.run.hosts, report);
    return report;
  }

  void store(rendering::SweepReport& report) const {
    try {
      storage::History history(state_);
      history.mark_repeats(report.run, report.findings);
      history.enter(report);
    } catch (const storage::DatabaseError& error) {
      add_notices({run::history_notice(error)}, report.notices);
    }
    try {
      save_sweep(report);
    } catch (const CannotProceed& error) {
      if (!report.failure) report.failure = error.failure();
      report.status.reset();
    }
  }

  void show(const run::Progress& progress) const {
    if (on_progress_) on_progress_(progress);
  }

  struct OutOfTime : std::exception {};

  SweepRequest request_;
  const run::OnProgress& on_progress_;
  RunInfo info_;
  std::filesystem::path state_ = run::state_directory(request_.run.state_dir);
  os::Clock::time_point deadline_ = os::Clock::time_point::max();
  os::Clock::time_point next_checkpoint_;
  bool checkpoint_is_due_ = false;
  os::Descriptor lock_;
  os::Descriptor announcement_;
  HeldPartition held_;
  Census census_;
  std::optional<Roster> roster_;
  std::optional<GroupRunner> runner_;
};

}  // namespace

rendering::SweepReport sweep(const SweepRequest& request, const run::OnProgress& on_progress) {
  return Sweep(request, on_progress).perform();
}

std::vector<std::vector<std::string>> planned_groups(const SweepRequest& request) {
  Plan plan;
  std::vector<std::string> order;
  for (const auto& host : request.partition.empty() ? request.run.hosts : hosts_in_partition(request)) {
    plan.hosts.push_back({host.name});
    order.push_back(host.name);
  }
  if (request.budget_seconds > 0 && std::filesystem::exists(run::state_directory(request.run.state_dir)))
    order = longest_untested_first(order, request.run);
  Roster roster(pools_of(request.grouping(), plan), order);
  std::vector<std::vector<std::string>> groups;
  while (!groups.emplace_back(roster.next_group()).empty()) {
    Report passed{.status = Status::Pass};
    for (const auto& host : groups.back()) passed.hosts.push_back({host, Status::Pass});
    roster.record(groups.back(), passed);
  }
  groups.pop_back();
  return groups;
}

}  // namespace mndiag::sweep
