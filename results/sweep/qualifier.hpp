#pragma once

#include <set>

#include "results/sweep/census.hpp"
#include "results/sweep/coverage.hpp"
#include "workloads/catalogue/qualification.hpp"

namespace mndiag::sweep {

// Decides who takes part in each stage of a qualification, and adds the stages' verdicts up to one for each
// host and device. It starts nothing itself.
//
// A device that has failed goes on while it can do no harm, so that its second fault is found too. It passes
// only if it has passed every stage that applies to it.
class Qualifier {
 public:
  // Who is to run a stage.
  struct Lineup {
    std::vector<HostChoice> hosts;
    std::vector<Pool> pools;
  };

  // `health` is what the checks found in the hosts that can be tested.
  Qualifier(std::vector<catalogue::QualificationStage> stages, const std::vector<HostChoice>& listed,
            const std::vector<checks::SurveyedHost>& surveyed, Census census,
            const std::vector<Finding>& health);

  [[nodiscard]] const std::vector<catalogue::QualificationStage>& stages() const { return stages_; }

  // Those of `wave` that have yet to run the stage. Ask again after record(): a host whose device broke down
  // runs it once more without that one.
  Lineup line_up(std::size_t stage, const std::set<std::string>& wave);

  // Give it each of the lineup's runs, and then what they came to as a sweep.
  void note_run(const Report& run);
  void record(std::size_t stage, const Lineup& lineup, const rendering::SweepReport& outcome);

  // Fills in the hosts, the findings and the stages. A host with stages left gets the verdict `untested`.
  void conclude(const rendering::SweepHost& untested, const Criteria& criteria,
                rendering::SweepReport& report) const;

 private:
  struct Device {
    bool is_broken = false;             // It would end any run.
    bool corrupts = false;              // It would spoil its peers' data.
    std::set<std::size_t> stages_done;  // Passed, or not for it.
    std::string why_not;                // Of the first stage that it did not pass.
  };
  struct Host {
    HostChoice choice;
    HostReport report;
    std::map<int, Device> devices;
    std::string domain;
    bool is_out = false;             // It is busy or unreachable, or could never be tested.
    bool is_in_doubt = false;        // An error names it.
    bool is_behind_a_fault = false;  // Of the switches, for which a test of its adapters would fail it.
    std::set<std::size_t> stages_tried;
    std::optional<rendering::SweepHost> skip;  // The first.
    std::string run;                           // That gave its first Fail, or else its latest.
    bool has_failed = false;
    bool was_to_have_partners = false;
    int attempts = 0;
  };
  struct StageState {
    std::set<std::string> passed;
    std::set<std::string> failed;  // By what this stage was the first to find.
    std::set<std::string> skipped;
    std::set<std::string> exempt;
    bool found_errors = false;
    bool has_unused_threshold = false;
  };

  [[nodiscard]] static std::vector<int> devices_for(const Host& host, std::size_t stage,
                                                    catalogue::Extent extent);
  [[nodiscard]] std::vector<Pool> pools_for(catalogue::Extent extent,
                                            const std::map<std::string, std::vector<int>>& devices) const;
  [[nodiscard]] bool applies(catalogue::Extent extent, const Pool& pool,
                             const std::vector<int>& devices) const;
  void skip_for_want_of_a_partner(const std::string& name, std::size_t stage);
  void take_finding(const Finding& finding, bool run_completed, StageState& state);
  void take_verdict(std::size_t stage, const HostChoice& choice, const rendering::SweepHost& verdict);
  [[nodiscard]] HostReport devices_of(const Host& host, const rendering::SweepHost& untested) const;
  [[nodiscard]] static rendering::StageResult result_of(const std::string& name, const StageState& state,
                                                        std::string_view why_exempt);

  std::vector<catalogue::QualificationStage> stages_;
  Census census_;
  std::vector<std::string> order_;
  std::map<std::string, Host> hosts_;
  StageState prerequisites_;
  StageState health_;
  std::vector<StageState> states_;
  std::vector<Finding> findings_;
  std::optional<Finding> unused_threshold_;
  std::map<std::pair<std::string, std::string>, HostReport> latest_runs_;  // By run and host, until record().
  std::set<std::string> cut_short_;  // The hosts of those runs that a fault stopped.
  CoverageLog coverage_;
};

}  // namespace mndiag::sweep
