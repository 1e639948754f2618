#pragma once

#include "orchestrator/run/subset.hpp"
#include "orchestrator/system/descriptor.hpp"
#include "results/sweep/group_comparison.hpp"
#include "results/sweep/roster.hpp"

namespace mndiag::sweep {

// Runs a roster's groups, several at once, until none is left or the time is up.
class GroupRunner {
 public:
  // `run` is the pattern for each group's request.
  GroupRunner(Roster& roster, run::RunRequest run, std::string sweep_id, std::size_t max_concurrent,
              os::Clock::time_point deadline);

  // Calls `tick` often. Returns what stopped it, other than the deadline, once every group has ended.
  std::optional<Failure> run(const std::function<void()>& tick);

  // For when run() has thrown: lets the groups that are running end, and starts no more.
  void await_all();

  [[nodiscard]] const std::vector<rendering::SweepRun>& runs() const { return runs_; }
  [[nodiscard]] const std::vector<std::string>& notices() const { return notices_; }
  [[nodiscard]] const GroupComparison& comparison() const { return comparison_; }

  // A group is not started with less time left than this.
  [[nodiscard]] os::Seconds expected_duration() const { return expected_duration_; }

 private:
  struct Started {
    Roster::Group group;
    os::Clock::time_point time;
  };

  void start_groups();
  [[nodiscard]] run::RunRequest request_for(const Roster::Group& group) const;
  void finish(const run::RunPool::Ended& run);

  Roster& roster_;
  run::RunRequest pattern_;
  std::map<std::string, HostChoice> choices_;
  std::string sweep_id_;
  os::Clock::time_point deadline_;
  os::Seconds expected_duration_{0};
  std::optional<Failure> failure_;
  std::vector<rendering::SweepRun> runs_;
  std::vector<std::string> notices_;
  GroupComparison comparison_;
  std::vector<Started> started_;
  run::RunPool pool_;
};

}  // namespace mndiag::sweep
