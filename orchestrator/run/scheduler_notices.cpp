#include "orchestrator/run/scheduler_notices.hpp"

#include <fmt/format.h>

#include <set>

#include "orchestrator/slurm/nodes.hpp"
#include "results/model/ranges.hpp"

namespace mndiag::run {
namespace {

std::vector<std::string> hosts_in_service(const RunRequest& request) {
  const transport::Access& access = request.access;
  std::vector<std::string> outside;
  for (const auto& host : request.hosts) {
    if (access.slurm_job == transport::Access::no_job ||
        access.transport_for(host.name) != transport::Transport::srun)
      outside.push_back(host.name);
  }
  if (outside.empty()) return {};
  const auto own_list = slurm::expand_slurm_nodes(os::environment_variable("SLURM_JOB_NODELIST"));
  const std::set<std::string> own(own_list.begin(), own_list.end());
  const SlurmNodes nodes = slurm::slurm_nodes(os::Seconds(5));
  std::erase_if(outside, [&](const std::string& host) {
    const SlurmNode* node = find_slurm_node(nodes, host);
    return node == nullptr || own.contains(node->name) || (node->is_out_of_service() && !node->has_jobs());
  });
  return outside;
}

}  // namespace

std::vector<std::string> scheduler_notices(const RunRequest& request) {
  if (request.access.transport == transport::Transport::kubernetes) return {};
  std::vector<std::string> hosts;
  try {
    if (slurm::slurm_is_configured()) hosts = hosts_in_service(request);
  } catch (const CannotProceed&) {
    return {};  // A run must not depend on a scheduler that it does not use.
  }
  if (hosts.empty()) return {};
  return {fmt::format(
      "Slurm does not know of this test, and jobs may be running or start on {}. Drain them first, "
      "run mndiag inside an allocation, or use 'mndiag sweep --partition'.",
      fold_host_names(hosts))};
}

}  // namespace mndiag::run
