#pragma once

#include "orchestrator/run/request.hpp"
#include "results/sweep/census.hpp"
#include "results/topology/hosts.hpp"
#include "workloads/catalogue/qualification.hpp"

namespace mndiag::sweep {

struct SweepRequest {
  run::RunRequest
      run;  // With all the hosts. With a partition there may be none, which means all of its nodes.
  GroupBy group_by = GroupBy::domain;
  int group_size = 0;  // Zero leaves a domain or a rack whole.
  int max_concurrent = 32;
  double min_coverage_percent = 100;
  double budget_seconds = 0;  // Zero for no limit.
  std::string partition;
  std::string reservation;          // Of Slurm's. It narrows the partition to its nodes.
  bool limits_every_stage = false;  // max_concurrent holds for the stages that need no network, too.
  MNDIAG_FIELDS(run, group_by, group_size, max_concurrent, min_coverage_percent, budget_seconds, partition,
                reservation, limits_every_stage)

  [[nodiscard]] bool qualifies() const { return run.workload == catalogue::qualification; }

  [[nodiscard]] Grouping grouping() const {
    return {group_by,
            group_size,
            run.racks,
            run.expect,
            run.criteria,
            topology::leaves_by_host(run.topology),
            run.access.most_hosts_at_once()};
  }
};

// Tests the hosts in concurrent groups, with one workload or in the stages of a qualification. Whatever goes
// wrong, an interruption included, the report says so and keeps the verdicts so far.
rendering::SweepReport sweep(const SweepRequest& request, const run::OnProgress& on_progress);

// The groups that a sweep would start with, as far as that can be told without asking the hosts.
std::vector<std::vector<std::string>> planned_groups(const SweepRequest& request);

}  // namespace mndiag::sweep
