#include "orchestrator/run/diagnose.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <random>

#include "orchestrator/run/baseline_check.hpp"
#include "orchestrator/run/fabric_survey.hpp"
#include "orchestrator/run/history_entry.hpp"
#include "orchestrator/run/interfaces.hpp"
#include "orchestrator/run/lost_hosts.hpp"
#include "orchestrator/run/nvidia_program.hpp"
#include "orchestrator/run/post_mortem.hpp"
#include "orchestrator/run/preparation.hpp"
#include "orchestrator/run/running_runs.hpp"
#include "orchestrator/run/scheduler_notices.hpp"
#include "orchestrator/run/supervisor.hpp"
#include "orchestrator/system/signals.hpp"
#include "results/model/racks.hpp"
#include "results/model/ranges.hpp"
#include "results/model/text.hpp"
#include "results/model/xid.hpp"
#include "results/rendering/csv.hpp"
#include "results/storage/baseline_store.hpp"
#include "results/topology/hosts.hpp"
#include "results/verdicts/judge.hpp"
#include "workloads/catalogue/nvidia_parameters.hpp"
#include "workloads/catalogue/parameters.hpp"

namespace mndiag::run {
namespace {

// It is chosen here, so that all ranks have the same one and the result can be reproduced.
RunRequest with_seed(RunRequest request) {
  if (std::ranges::count(catalogue::find_workload(request.workload).parameters, "seed",
                         &catalogue::ParameterSpec::name) > 0)
    request.parameters.try_emplace(request.workload + ".seed", std::to_string(std::random_device()()));
  return request;
}

class Run {
 public:
  Run(const RunRequest& request, const OnProgress& on_progress)
      : request_(request),
        on_progress_(on_progress),
        deadline_(os::from_now(os::Seconds(request.timeout_seconds))),
        facts_{.run = blank_report(request).run, .notices = request.notices} {}

  Report perform(const Isolate& isolate) {
    std::optional<Failure> failure = failure_of([&] {
      require_permission(request_);
      announcement_ = announce_run(facts_.run.id);
      take_baseline();
      folder_.emplace(state_directory(request_.state_dir), facts_.run.id);
      facts_.run.dir = folder_->path();
      connect();
      survey();
      reserve();
      launch();
      read_switches_again();
      examine_hosts();
    });
    if (auto cleanup = failure_of([&] { clean_up(); }); cleanup && cleanup->stage == Stage::cleanup) {
      if (failure) facts_.notices.push_back("Before that, the run had ended: " + failure->message);
      failure = std::move(cleanup);
    }
    note_ending(std::move(failure));
    Report report = conclude();
    if (!isolate || !verdicts::needs_isolation(report)) return report;

    clock_.enter("isolation");
    if (auto stopped = failure_of([&] { facts_.isolation = isolate(report); })) facts_.failure = stopped;
    return conclude();
  }

 private:
  void take_baseline() {
    if (request_.baseline.empty()) return;
    require_matching_baseline(request_, nullptr);
    facts_.baseline = baseline_for(request_);
    facts_.baseline_terms = baseline_terms_of(request_);
  }

  void connect() {
    step_ = "connecting";
    clock_.enter("connect");
    for (auto& notice : scheduler_notices(request_)) facts_.notices.push_back(std::move(notice));

    mpirun_failure_ = failure_of([&] { mpirun_ = find_mpirun(); });
    fleet_.emplace(loop_, names_of_hosts(request_.hosts), request_.access,
                   os::Seconds(request_.stall_seconds));
    fleet_->on_tick = [this] {
      tick();
      if (os::interruption() != 0) throw CannotProceed(interruption_by(os::interruption()));
      if (os::Clock::now() < deadline_) return;
      throw CannotProceed(Stage::timeout,
                          fmt::format("the run did not finish within {} s", request_.timeout_seconds),
                          "Raise --timeout, or lower time_to_run.");
    };
    fleet_->connect();
  }

  void survey() {
    step_ = "taking inventory";
    clock_.enter("inventory");
    checks::Fitness fitness = survey_hosts(*fleet_, request_);
    plan_ = {request_.expect.backend,
             std::move(fitness.hosts),
             catalogue::cases_per_device(request_.workload, request_.parameters),
             request_.criteria,
             catalogue::nvidia_program_in(request_.parameters),
             request_.workload};
    const std::vector<std::string> without_rack = assign_racks(plan_, request_.racks);
    facts_.notices.insert(facts_.notices.end(), fitness.notices.begin(), fitness.notices.end());
    if (mpirun_failure_) fitness.problems.push_back(mpirun_failure_->problems.at(0));
    for (const auto& host : plan_.hosts) {
      // A newer mpirun runs an older program, but the reverse hangs.
      if (mpirun_failure_ || host.inventory.workload.mpi_major <= mpirun_.major_version) continue;
      fitness.problems.push_back(
          {Stage::executable, host.name,
           fmt::format("the workload needs Open MPI {}, and {} is version {}",
                       host.inventory.workload.mpi_major, mpirun_.path, mpirun_.major_version),
           "Point DCGM_MNDIAG_MPIRUN_PATH at the mpirun that mndiag was built with."});
    }
    if (!fitness.problems.empty()) throw CannotProceed(fitness.problems);
    require_matching_baseline(request_, &plan_);
    place_hosts(without_rack);
    if (catalogue::Parameters("openmpi", request_.parameters).flag("detect_interfaces"))
      choose_nccl_interfaces(plan_);
    facts_.run.drills = place_drills(request_.drills, plan_);
    folder_->save_plan(plan_);
  }

  // To the other workloads, the hosts of a leaf are a rack.
  void place_hosts(const std::vector<std::string>& without_rack) {
    const catalogue::WorkloadTraits traits = catalogue::traits_of(request_.workload);
    if (request_.discovers_topology && !traits.measures_transfers) return;
    if (traits.uses_map) {
      plan_.topology = survey_fabric(*fleet_, request_, plan_, facts_.notices);
      folder_->write("topology.csv", rendering::cable_list_text(plan_.topology));
    }
    const Dictionary leaves = topology::leaves_by_host(
        plan_.topology.empty() ? map_for(&*fleet_, request_, plan_.hosts, facts_.notices) : plan_.topology);
    for (auto& host : plan_.hosts) {
      if (host.rack.empty()) host.rack = rack_of(leaves, host.name);
    }
    if (!request_.has_map()) note_unknown_racks(without_rack);
  }

  void note_unknown_racks(const std::vector<std::string>& hosts) {
    // Reading a rack file has given a notice of its own.
    if (hosts.empty() || !catalogue::traits_of(request_.workload).uses_racks || !request_.racks.empty())
      return;
    facts_.notices.push_back(
        fmt::format("These hosts' racks are unknown, so they count as one: {}. --racks FILE gives them.",
                    fold_host_names(hosts)));
  }

  void reserve() {
    step_ = "reserving";
    clock_.enter("reserve");
    context_.emplace(RunContext{loop_, *fleet_, *folder_, request_, plan_, mpirun_, facts_.run.id});
    journal_.emplace(*context_);
    reserve_devices(*fleet_, request_, plan_, facts_.run.id);
  }

  void launch() {
    if (catalogue::traits_of(request_.workload).measures_transfers) {
      director_.emplace(plan_, traffic::traffic_settings(request_.workload, request_.parameters),
                        [this](int rank, Observation observed) { journal_->add(rank, std::move(observed)); });
    }
    try {
      do {
        completed_ =
            supervisor_.emplace(*context_, *journal_, clock_, director_ ? &*director_ : nullptr).run();
      } while (!completed_ && prepare_to_launch_again());
    } catch (const CannotProceed& error) {
      // A launch needs files. What the earlier ones have found stands without it.
      if (relaunches_ == 0 || error.failure().stage != Stage::rendering) throw;
      unwritable_ = error.failure();
      --relaunches_;
    }
  }

  // A transfer workload goes on without the pair or the device that broke.
  bool prepare_to_launch_again() {
    supervisor_.reset();
    if (!director_ || !director_->recover(journal_->this_launch(),
                                          verdicts::ranks_unfit_to_go_on(plan_, journal_->records())))
      return false;
    step_ = "launching again";
    transport::message::Stop stop{
        .sitting_out = {director_->sitting_out().begin(), director_->sitting_out().end()}};
    const auto answers =
        fleet_->ask<transport::message::Stopped>([&](std::size_t) { return stop; }, os::Seconds(13));
    if (!std::ranges::all_of(answers, [](const auto& answer) { return answer && answer->survivors.empty(); }))
      return false;
    journal_->next_launch();
    ++relaunches_;
    return true;
  }

  // The transfers are done, so their verdict stands without it.
  void read_switches_again() {
    if (!plan_.topology.is_live) return;
    supervisor_.reset();
    step_ = "reading the switches' counters";
    if (const auto trouble = failure_of([&] { survey_fabric_again(*fleet_, plan_, facts_.notices); })) {
      if (trouble->stage == Stage::signal) throw CannotProceed(*trouble);
      facts_.notices.push_back("The switches' ports were not checked after the load: " + trouble->message +
                               ".");
    }
  }

  // The verdict is in, so nothing that goes wrong here may take it away.
  void examine_hosts() {
    const bool has_xid_to_decode = std::ranges::any_of(journal_->records(), [](const Record& record) {
      const auto* xid = std::get_if<record::Xid>(&record.observed);
      return xid != nullptr && is_nvlink5_xid(xid->code);
    });
    const auto is_trouble = [](const Observation& observed) {
      return verdicts::is_fault(observed) || std::holds_alternative<record::Mismatch>(observed);
    };
    if (completed_ && relaunches_ == 0 && !has_xid_to_decode &&
        std::ranges::none_of(journal_->records(), is_trouble, &Record::observed))
      return;
    supervisor_.reset();
    step_ = "reading the hosts' logs";
    clock_.enter("diagnosis");
    fleet_->on_tick = [this] { tick(); };
    failure_of([&] {
      fleet_->ask<transport::message::Stopped>([](std::size_t) { return transport::message::Stop{}; },
                                               os::Seconds(13));
      const Report so_far = verdicts::judge(plan_, records(), {.run = facts_.run});
      if (so_far.status != Status::Fail && !has_xid_to_decode) return;
      fleet_->on_tick = [this] {
        tick();
        if (os::interruption() != 0) throw CannotProceed(interruption_by(os::interruption()));
      };
      hold_post_mortem(*context_, so_far, *journal_, facts_.notices);
    });
    if (completed_ || os::interruption() != 0) return;
    if (const auto trouble = failure_of([&] { examine_lost_hosts(*context_, *journal_); }))
      facts_.notices.push_back("After the fault: " + trouble->message + ".");
  }

  void clean_up() {
    if (!fleet_) return;
    step_ = "cleaning up";
    clock_.enter("cleanup");
    supervisor_.reset();
    if (director_) director_->close();
    fleet_->on_tick = [this] { tick(); };
    std::vector<bool> was_up;
    for (std::size_t host = 0; host < fleet_->size(); ++host) was_up.push_back(fleet_->is_up(host));
    const auto answers = fleet_->ask<transport::message::Stopped>(
        [](std::size_t) { return transport::message::Stop{.release = true}; }, os::Seconds(13));
    if (journal_) fleet_->wait_until([] { return false; }, fleet_->leases_end());

    std::vector<Problem> problems;
    for (std::size_t host = 0; host < answers.size(); ++host) {
      const std::string& name = fleet_->name(host);
      if (answers[host] && !answers[host]->survivors.empty()) {
        problems.push_back({Stage::cleanup, name,
                            fmt::format("{} could not be stopped", join(answers[host]->survivors, ", ")),
                            "Its devices stay reserved until it ends. A process that is stuck in the driver "
                            "needs a reboot."});
      } else if (!answers[host] && was_up[host] && journal_) {
        facts_.notices.push_back(
            fmt::format("{} did not confirm its cleanup; its agent cleans up when the lease ends.", name));
      }
    }
    if (!problems.empty()) throw CannotProceed(problems);
  }

  void tick() {
    if (folder_) folder_->flush();
    if (on_progress_) on_progress_(supervisor_ ? supervisor_->progress() : Progress{step_});
  }

  [[nodiscard]] std::span<const Record> records() const {
    return journal_ ? std::span(journal_->records()) : std::span<const Record>();
  }

  void note_ending(std::optional<Failure> failure) {
    const bool measured = director_ && director_->agenda();
    facts_.launched = journal_ && (measured || !(failure && failure->stage == Stage::launch));
    facts_.failure = std::move(failure);
    if (const std::size_t after_faults =
            relaunches_ - std::min(relaunches_, director_ ? director_->launches_across_rails() : 0);
        after_faults > 0) {
      facts_.notices.push_back(fmt::format("After a fault, the remaining transfers were launched again ({}).",
                                           count_of(after_faults, "time")));
    }
  }

  Report conclude() {
    clock_.stop();
    facts_.timings = clock_.times();
    facts_.run.ended = utc_text(std::chrono::system_clock::now());
    Report report = verdicts::judge(plan_, records(), facts_);
    const auto unsaved = failure_of([&] {
      if (!folder_) return;
      enter_in_history(request_, report);
      folder_->finish(plan_, facts_, report);
    });
    if (unsaved || unwritable_) report.set_unsaved(unsaved ? *unsaved : *unwritable_);
    return report;
  }

  const RunRequest& request_;
  const OnProgress& on_progress_;
  os::Clock::time_point deadline_;
  verdicts::RunFacts facts_;
  os::Descriptor announcement_;

  std::string step_;
  StageClock clock_;
  std::size_t relaunches_ = 0;
  bool completed_ = false;

  Plan plan_;
  Mpirun mpirun_;
  std::optional<Failure> mpirun_failure_;
  std::optional<Failure> unwritable_;
  os::EventLoop loop_;
  std::optional<storage::RunFolder> folder_;
  std::optional<Fleet> fleet_;
  std::optional<RunContext> context_;
  std::optional<Journal> journal_;
  std::optional<traffic::Director> director_;
  std::optional<Supervisor> supervisor_;
};

}  // namespace

std::optional<Failure> failure_of(const std::function<void()>& step) {
  try {
    step();
    return std::nullopt;
  } catch (const CannotProceed& error) {
    return os::interruption() != 0 ? interruption_by(os::interruption()) : error.failure();
  } catch (const std::exception& error) {
    return failure_from({{Stage::launch, "", fmt::format("the head failed: {}", error.what()),
                          "Check the head's limits on open files, processes and memory (ulimit -a)."}});
  }
}

Report blank_report(const RunRequest& request) {
  const std::string now = utc_text(std::chrono::system_clock::now());
  return {.run = {.id = storage::new_run_id(),
                  .workload = request.workload,
                  .backend = request.expect.backend,
                  .user = os::user_name(geteuid()),
                  .uid = geteuid(),
                  .started = now,
                  .ended = now,
                  .parameters = request.parameters,
                  .drills = request.drills,
                  .labels = request.labels,
                  .environment = forwarded_environment(request)}};
}

Report diagnose(const RunRequest& request, const OnProgress& on_progress, const Isolate& isolate) {
  return Run(with_seed(with_nvidia_program(request)), on_progress).perform(isolate);
}

}  // namespace mndiag::run
