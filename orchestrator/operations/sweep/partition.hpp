#pragma once

#include "orchestrator/operations/sweep/sweep.hpp"
#include "orchestrator/slurm/allocation.hpp"

namespace mndiag::sweep {

// A Slurm partition's idle nodes, held for a sweep.
struct HeldPartition {
  std::unique_ptr<slurm::SlurmAllocation> allocation;  // Null if no node was idle.
  std::vector<HostChoice> hosts;                       // All that the sweep is about, held or not.
  std::vector<Problem> not_held;
  std::optional<os::Seconds> time_left;  // Until Slurm ends the job.
};

// Throws CannotProceed if Slurm refuses or does not answer.
HeldPartition hold_partition(const SweepRequest& request);

// The request's hosts or, if it has none, the partition's nodes.
std::vector<HostChoice> hosts_in_partition(const SweepRequest& request);

}  // namespace mndiag::sweep
