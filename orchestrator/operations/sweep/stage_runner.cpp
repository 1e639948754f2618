#include "orchestrator/operations/sweep/stage_runner.hpp"

#include <fmt/format.h>

#include <numeric>

#include "orchestrator/run/diagnose.hpp"
#include "orchestrator/run/head.hpp"
#include "orchestrator/run/questions.hpp"
#include "results/checks/checks.hpp"
#include "results/model/text.hpp"
#include "results/storage/baseline_store.hpp"
#include "results/sweep/summary.hpp"
#include "results/triage/physical.hpp"

namespace mndiag::sweep {
namespace {

// Each is an mpirun on the head.
constexpr std::size_t most_local_groups = 256;

bool has_baseline_for(const run::RunRequest& stage) {
  return storage::load_baseline(run::state_directory(stage.state_dir), stage.baseline)
             .part_for(baselines::context_of(run::blank_report(stage).run, nullptr)) != nullptr;
}

}  // namespace

run::RunRequest stage_request(const run::RunRequest& qualification,
                              const catalogue::QualificationStage& stage) {
  run::RunRequest request = qualification;
  request.workload = stage.workload;
  request.parameters = stage.parameters;
  request.labels[catalogue::stage_label] = stage.name;
  if (request.timeout_seconds == 0) request.timeout_seconds = run::default_timeout(request);
  // Whether a --min-bandwidth tested nothing, only all the stages can tell.
  request.criteria.tolerated.push_back(FaultCode::threshold_unused);
  request.expect.allow_mixed |= stage.extent == catalogue::Extent::fabric;
  if (catalogue::crosses_network(stage.extent) && request.criteria.required_path)
    request.criteria.required_path = Path::rdma;
  return request;
}

void require_baseline_for_a_stage(const run::RunRequest& qualification) {
  const auto matches = [&](const auto& stage) {
    return has_baseline_for(stage_request(qualification, stage));
  };
  if (qualification.baseline.empty() ||
      std::ranges::any_of(catalogue::stages_of(qualification.parameters, qualification.has_map()), matches))
    return;
  throw_usage(
      fmt::format("the baseline '{}' matches no stage of this qualification", qualification.baseline),
      "Save one with 'mndiag baseline save NAME last', after a qualification like this one that passed.");
}

HardwareByHost hardware_of(run::Fleet& fleet) {
  HardwareByHost hardware;
  auto answers = run::ask_every_host(fleet, HardwareQuestion{}, os::Seconds(20));
  for (std::size_t host = 0; host < fleet.size(); ++host)
    hardware[fleet.name(host)] = std::move(answers[host].value).value_or(HostHardware{});
  return hardware;
}

std::vector<Finding> check_health(HardwareByHost hardware, const std::vector<checks::SurveyedHost>& surveyed,
                                  const Census& census, const run::RunRequest& request) {
  std::set<std::string> fit;
  for (const auto& pool : census.pools) fit.insert(pool.hosts.begin(), pool.hosts.end());

  std::vector<HostFacts> hosts;
  for (const auto& [choice, inventory] : surveyed) {
    hosts.push_back({.name = choice.name,
                     .in_job = fit.contains(choice.name),
                     .chosen = choice.devices,
                     .inventory = inventory,
                     .hardware = hardware[choice.name]});
    choose_rails(inventory.nccl_setting("NCCL_IB_HCA"), hosts.back().hardware.rdma_ports);
  }
  triage::Examination physical(triage::Layer::physical, request.criteria, request.expect.backend);
  triage::examine_ports_by_map(hosts, request.topology, physical);
  if (request.expect.backend == Backend::cuda) triage::examine_gpus(hosts, physical);
  return physical.conclude().findings;
}

StageRunner::StageRunner(Qualifier qualifier, std::vector<Pool> pools, std::vector<std::string> order,
                         SweepRequest request, std::string id, os::Clock::time_point deadline)
    : qualifier_(std::move(qualifier)),
      pools_(std::move(pools)),
      order_(std::move(order)),
      request_(std::move(request)),
      id_(std::move(id)),
      deadline_(deadline) {
  for (const auto& stage : qualifier_.stages()) {
    if (catalogue::traits_of(stage.workload).timing == catalogue::Timing::duration)
      wave_duration_ +=
          os::Seconds(catalogue::Parameters(stage.workload, stage.parameters).real("time_to_run"));
  }
}

std::optional<Failure> StageRunner::run(const Tick& tick) {
  while (!order_.empty() && os::Seconds(deadline_ - os::Clock::now()) > wave_duration_) {
    const auto start = os::Clock::now();
    const std::set<std::string> wave = next_wave();
    for (std::size_t stage = 0; stage < qualifier_.stages().size(); ++stage) {
      if (auto failure = run_stage(stage, wave, tick)) return failure;
    }
    if (os::Clock::now() < deadline_)
      wave_duration_ = std::max<os::Seconds>(wave_duration_, os::Clock::now() - start);
  }
  return std::nullopt;
}

// As many groups as may run at once. A last host of its pool joins them, since it would have no partner
// later.
std::set<std::string> StageRunner::next_wave() {
  std::set<std::string> wave;
  if (deadline_ == os::Clock::time_point::max()) wave.insert(order_.begin(), order_.end());
  Roster roster(pools_, order_);
  for (int groups = 0; groups < request_.max_concurrent; ++groups) {
    for (auto& host : roster.next_group()) wave.insert(std::move(host));
  }
  const auto is_taken = [&](const std::string& host) { return wave.contains(host); };
  for (Pool& pool : pools_) {
    if (std::erase_if(pool.hosts, is_taken) == 0 || pool.hosts.size() != 1 || pool.group_size == 1) continue;
    wave.insert(pool.hosts.front());
    pool.hosts.clear();
  }
  std::erase_if(order_, is_taken);
  return wave;
}

run::RunRequest StageRunner::request_for(std::size_t stage, const Qualifier::Lineup& lineup) {
  run::RunRequest request = stage_request(request_.run, qualifier_.stages()[stage]);
  request.hosts = lineup.hosts;
  // A drill is over once its device has been left out.
  std::erase_if(request.drills, [&](const Drill& drill) {
    const auto host = std::ranges::find(request.hosts, drill.host, &HostChoice::name);
    return host != request.hosts.end() && std::ranges::count(request_.run.hosts, *host) == 0 &&
           !host->devices.empty() && (!drill.device || std::ranges::count(host->devices, *drill.device) == 0);
  });
  if (!request.baseline.empty() && !has_baseline_for(request)) {
    add_notices({fmt::format("The baseline '{}' has nothing like the stage {}, which was judged without it.",
                             request.baseline, qualifier_.stages()[stage].name)},
                notices_);
    request.baseline.clear();
  }
  return request;
}

std::optional<Failure> StageRunner::run_stage(std::size_t stage, const std::set<std::string>& wave,
                                              const Tick& tick) {
  const catalogue::QualificationStage& plan = qualifier_.stages()[stage];
  const auto seconds_until = [&](std::size_t end) {
    return std::accumulate(qualifier_.stages().begin(),
                           qualifier_.stages().begin() + static_cast<std::ptrdiff_t>(end), 0.0,
                           [](double sum, const auto& one) { return sum + one.planned_seconds; });
  };
  const double total = seconds_until(qualifier_.stages().size());

  for (Qualifier::Lineup lineup; !(lineup = qualifier_.line_up(stage, wave)).hosts.empty();) {
    std::vector<std::string> order;
    std::ranges::transform(lineup.hosts, std::back_inserter(order), &HostChoice::name);
    const bool all_at_once = plan.extent <= catalogue::Extent::nvlink && !request_.limits_every_stage;
    runner_.emplace(lineup.pools, order, request_for(stage, lineup), id_,
                    all_at_once ? most_local_groups : request_.max_concurrent, deadline_);
    runner_->comparison = std::move(comparisons_[stage]);
    runner_->on_run = [this](const Report& report) { qualifier_.note_run(report); };
    const auto start = os::Clock::now();
    rendering::SweepReport outcome{.run = {.workload = catalogue::qualification}};
    outcome.failure = runner_->run([&](const run::Progress& progress, std::size_t ended) {
      const double done = seconds_until(stage) +
                          std::min(os::Seconds(os::Clock::now() - start).count(), plan.planned_seconds);
      tick({fmt::format("{}: {}", plan.name, progress.step), done / total}, runs_.size() + ended);
    });
    runner_->conclude(outcome);
    comparisons_[stage] = std::move(runner_->comparison);
    runner_.reset();
    qualifier_.record(stage, lineup, outcome);
    runs_.insert(runs_.end(), outcome.runs.begin(), outcome.runs.end());
    add_notices(outcome.notices, notices_);
    if (outcome.failure) return outcome.failure;
  }
  return std::nullopt;
}

void StageRunner::await_all() {
  if (runner_) runner_->await_all();
}

void StageRunner::conclude(rendering::SweepReport& report) const {
  report.runs = runs_;
  add_notices(notices_, report.notices);
  qualifier_.conclude(untested_host(report, wave_duration_.count()), request_.run.criteria, report);
}

}  // namespace mndiag::sweep
