#pragma once

#include "orchestrator/operations/sweep/group_runner.hpp"
#include "orchestrator/operations/sweep/sweep.hpp"
#include "orchestrator/run/fleet.hpp"
#include "results/model/host_facts.hpp"
#include "results/sweep/qualifier.hpp"

namespace mndiag::sweep {

// The request for a stage's runs, without the hosts.
run::RunRequest stage_request(const run::RunRequest& qualification,
                              const catalogue::QualificationStage& stage);

// Throws a usage failure if the request's baseline is missing, or matches no stage.
void require_baseline_for_a_stage(const run::RunRequest& qualification);

using HardwareByHost = std::map<std::string, HostHardware>;
HardwareByHost hardware_of(run::Fleet& fleet);

// What the checks find in the GPUs and the ports of the hosts that can be tested.
std::vector<Finding> check_health(HardwareByHost hardware, const std::vector<checks::SurveyedHost>& surveyed,
                                  const Census& census, const run::RunRequest& request);

// Takes the hosts through the stages, each as a sweep. Against a deadline it takes them a wave at a time, so
// that those that it starts get their verdicts.
class StageRunner final : public Campaign {
 public:
  StageRunner(Qualifier qualifier, std::vector<Pool> pools, std::vector<std::string> order,
              SweepRequest request, std::string id, os::Clock::time_point deadline);

  std::optional<Failure> run(const Tick& tick) override;
  void await_all() override;
  void conclude(rendering::SweepReport& report) const override;

 private:
  std::set<std::string> next_wave();
  std::optional<Failure> run_stage(std::size_t stage, const std::set<std::string>& wave, const Tick& tick);
  run::RunRequest request_for(std::size_t stage, const Qualifier::Lineup& lineup);

  Qualifier qualifier_;
  std::vector<Pool> pools_;         // Of the hosts that have had no wave,
  std::vector<std::string> order_;  // and so is this.
  SweepRequest request_;
  std::string id_;
  os::Clock::time_point deadline_;
  os::Seconds wave_duration_{0};  // A wave is not started with less time left than this.
  std::optional<GroupRunner> runner_;
  std::map<std::size_t, GroupComparison> comparisons_;  // By stage, over all the waves.
  std::vector<rendering::SweepRun> runs_;
  std::vector<std::string> notices_;
};

}  // namespace mndiag::sweep
