#include "orchestrator/operations/repair/scheduler.hpp"

#include "orchestrator/kubernetes/nodes.hpp"
#include "orchestrator/slurm/nodes.hpp"

namespace mndiag::repair {

bool has_scheduler(const RepairPolicy& policy) {
  return policy.scheduler ? policy.scheduler != Scheduler::none : slurm::slurm_is_configured();
}

NodeControl scheduler_of(const RepairPolicy& policy) {
  if (policy.scheduler == Scheduler::kubernetes)
    return {kubernetes::nodes_for_repair, kubernetes::cordon, kubernetes::uncordon};
  return {[] { return slurm::slurm_nodes(); }, slurm::drain_slurm_node, slurm::resume_slurm_node};
}

}  // namespace mndiag::repair
