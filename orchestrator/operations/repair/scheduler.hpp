// What repair asks of Slurm or of Kubernetes, whichever the policy names. These throw CannotProceed.
#pragma once

#include "results/model/slurm_node.hpp"
#include "results/repair/policy.hpp"

namespace mndiag::repair {

struct NodeControl {
  SlurmNodes (*nodes)();
  // These keep the contracts of drain_slurm_node() and resume_slurm_node().
  bool (*drain)(const std::string& host, std::string_view reason);
  bool (*resume)(const std::string& host);
};

bool has_scheduler(const RepairPolicy& policy);
NodeControl scheduler_of(const RepairPolicy& policy);

}  // namespace mndiag::repair
