#include "orchestrator/operations/sweep/sweep.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "orchestrator/kubernetes/agent_pods.hpp"
#include "orchestrator/operations/sweep/group_runner.hpp"
#include "orchestrator/operations/sweep/partition.hpp"
#include "orchestrator/operations/sweep/stage_runner.hpp"
#include "orchestrator/operations/sweep/sweep_store.hpp"
#include "orchestrator/run/baseline_check.hpp"
#include "orchestrator/run/diagnose.hpp"
#include "orchestrator/run/fabric_survey.hpp"
#include "orchestrator/run/head.hpp"
#include "orchestrator/run/history_entry.hpp"
#include "orchestrator/run/preparation.hpp"
#include "orchestrator/run/running_runs.hpp"
#include "orchestrator/system/signals.hpp"
#include "results/model/racks.hpp"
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

// Their chassis, or their order, would otherwise make groups that the user did not ask for.
void require_racks_of(const std::vector<HostChoice>& hosts, const SweepRequest& request) {
  const Dictionary& racks = request.run.racks;
  if (request.group_by != GroupBy::rack || racks.empty() ||
      hosts_without_rack(racks, hosts).size() < hosts.size())
    return;
  throw_usage(fmt::format("the rack file has none of these hosts, such as {}; it has hosts such as {}",
                          quote(hosts.at(0).name), quote(racks.begin()->first)),
              "Check the file. If the racks are in its first column, give it the heading 'rack,host'.");
}

class Sweep {
 public:
  Sweep(SweepRequest request, const run::OnProgress& on_progress)
      : request_(std::move(request)), on_progress_(on_progress), info_(run::blank_report(request_.run).run) {
    // A qualification accepts no part that is slow.
    request_.run.criteria.fail_slow |= request_.qualifies();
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
    if (!runner_)
      return {
          .run = without_id(info_),
          .failure = failure,
          .qualification = request_.qualifies() ? std::optional(rendering::Qualification{}) : std::nullopt};
    rendering::SweepReport report = conclude(failure);
    store(report);
    return report;
  }

 private:
  struct Survey : run::Inventories {
    HardwareByHost hardware;
  };

  static RunInfo without_id(RunInfo info) {
    info.id.clear();
    info.dir.clear();
    return info;
  }

  void prepare() {
    run::RunRequest& run = request_.run;
    run::require_permission(run);
    request_.qualifies() ? require_baseline_for_a_stage(run) : run::require_matching_baseline(run, nullptr);
    run::find_mpirun();
    // Prologs and repairs qualify their hosts side by side, perhaps with one home folder.
    if (!request_.qualifies() || !request_.partition.empty() || request_.budget_seconds > 0)
      lock_ = lock_sweeps(state_, info_);
    announcement_ = run::announce_run(info_.id);
    info_.dir = state_ / "sweeps" / info_.id;
    if (request_.partition.empty()) return;
    show({"asking Slurm for the idle nodes"});
    held_ = hold_partition(request_);
    run.hosts = held_.hosts;
    run.access.transport = held_.allocation ? transport::Transport::srun : transport::Transport::ssh;
    run.access.slurm_job = held_.allocation ? held_.allocation->job() : "";
    run.access.slurm_hosts.clear();
    if (held_.time_left) deadline_ = std::min(deadline_, os::from_now(*held_.time_left));
  }

  void survey() {
    require_racks_of(request_.run.hosts, request_);
    run::RunRequest run = request_.run;
    std::set<std::string> absent;
    for (const auto& problem : held_.not_held) absent.insert(problem.host);
    std::erase_if(run.hosts, [&](const HostChoice& host) { return absent.contains(host.name); });

    const std::size_t batch = std::min(run.access.most_hosts_at_once(), run.hosts.size());
    if (run.discovers_topology && batch < run.hosts.size())
      throw_usage("--topology auto needs all the nodes at once", "Give a saved map, or raise --max-nodes.");
    try {
      Survey found;
      std::span<const HostChoice> left = run.hosts;
      do {
        const auto some = left.first(std::min(batch, left.size()));
        left = left.subspan(some.size());
        survey_some({some.begin(), some.end()}, left.empty(), found);
        if (!left.empty()) kubernetes::delete_own_pods();
      } while (!left.empty());
      std::ranges::copy(held_.not_held, std::back_inserter(found.problems));
      census_ = take_census(request_.grouping(), found.hosts, std::move(found.problems));
      if (request_.qualifies())
        health_ = check_health(std::move(found.hardware), found.hosts, census_, request_.run);
      if (request_.qualifies()) surveyed_ = std::move(found.hosts);
    } catch (const OutOfTime&) {
      census_ = take_census(request_.grouping(), {}, held_.not_held);
      census_.pools = {{names_of_hosts(run.hosts), 1}};
    }
  }

  void survey_some(std::vector<HostChoice> hosts, bool is_last, Survey& found) {
    run::RunRequest run = request_.run;
    run.hosts = std::move(hosts);
    os::EventLoop loop;
    run::Fleet fleet(loop, names_of_hosts(run.hosts), run.access, os::Seconds(run.stall_seconds));
    fleet.on_tick = [this] {
      show({"taking inventory"});
      if (os::interruption() != 0) throw CannotProceed(interruption_by(os::interruption()));
      if (os::Clock::now() >= deadline_) throw OutOfTime();
    };
    fleet.connect();
    run::Inventories taken = run::take_inventories(fleet, run);
    std::ranges::move(taken.hosts, std::back_inserter(found.hosts));
    std::ranges::move(taken.problems, std::back_inserter(found.problems));
    if (is_last) take_map(fleet, found.hosts);
    if (request_.qualifies()) found.hardware.merge(hardware_of(fleet));
  }

  // It is discovered once, for all the groups.
  void take_map(run::Fleet& fleet, const std::vector<checks::SurveyedHost>& surveyed) {
    run::RunRequest& run = request_.run;
    if (!run.has_map() || surveyed.empty()) return;
    std::vector<PlannedHost> hosts;
    for (const auto& [choice, inventory] : surveyed) hosts.push_back({choice.name, inventory});
    run.topology = run::map_for(&fleet, run, hosts, run.notices);
    run.discovers_topology = false;
  }

  std::optional<Failure> run_groups() {
    const std::vector<std::string> order = order_of_testing();
    if (request_.qualifies()) {
      Qualifier qualifier(catalogue::stages_of(request_.run.parameters, request_.run.has_map()),
                          request_.run.hosts, surveyed_, census_, health_);
      runner_ = std::make_unique<StageRunner>(std::move(qualifier), census_.pools, order, request_, info_.id,
                                              deadline_);
    } else {
      runner_ = std::make_unique<GroupRunner>(census_.pools, order, request_.run, info_.id,
                                              request_.max_concurrent, deadline_);
    }
    std::optional<std::size_t> saved_runs;
    return runner_->run([&](const run::Progress& progress, std::size_t runs) {
      checkpoint_is_due_ |= std::exchange(saved_runs, runs) != runs;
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

  [[nodiscard]] rendering::SweepReport conclude(const std::optional<Failure>& failure) const {
    rendering::SweepReport report{.run = info_,
                                  .failure = failure,
                                  .summary = {.min_coverage_percent = request_.min_coverage_percent},
                                  .notices = request_.run.notices};
    report.run.ended = utc_text(std::chrono::system_clock::now());
    if (!request_.qualifies())
      std::tie(report.hosts, report.findings) = std::tie(census_.set_aside, census_.findings);
    add_notices(census_.notices, report.notices);
    runner_->conclude(report);
    // The groups that could not be saved have their verdicts all the same.
    const bool is_unsaved = failure && failure->stage == Stage::rendering;
    if (is_unsaved) report.failure.reset();
    sum_up(request_.run.hosts, report);
    if (is_unsaved) report.set_unsaved(*failure);
    return report;
  }

  void store(rendering::SweepReport& report) const {
    try {
      storage::History history(state_);
      history.recall(report.run, report.findings);
      history.enter(report);
    } catch (const storage::DatabaseError& error) {
      add_notices({run::history_notice(error)}, report.notices);
    }
    try {
      save_sweep(report);
    } catch (const CannotProceed& error) {
      report.set_unsaved(error.failure());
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
  std::vector<checks::SurveyedHost> surveyed_;
  std::vector<Finding> health_;
  std::unique_ptr<Campaign> runner_;
};

}  // namespace

rendering::SweepReport sweep(const SweepRequest& request, const run::OnProgress& on_progress) {
  return Sweep(request, on_progress).perform();
}

std::vector<std::vector<std::string>> planned_groups(const SweepRequest& request) {
  Plan plan;
  std::vector<std::string> order;
  const auto hosts = request.partition.empty() ? request.run.hosts : hosts_in_partition(request);
  require_racks_of(hosts, request);
  for (const auto& host : hosts) {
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
