#include "results/model/slurm_node.hpp"

#include "results/model/text.hpp"

namespace mndiag {

bool SlurmNode::is_out_of_service() const {
  return state.starts_with("drain") || state.starts_with("fail") || state.starts_with("inval") ||
         state.starts_with("reboot") || state == "down";
}

bool SlurmNode::has_jobs() const {
  return state == "allocated" || state == "mixed" || state == "completing" || state == "draining" ||
         state == "failing";
}

bool SlurmNode::is_held_by_another() const {
  const bool merely_lost = state == "down" && reason.starts_with("Not responding");
  return is_out_of_service() && !is_drained_by_mndiag() && !merely_lost;
}

const SlurmNode* find_slurm_node(const SlurmNodes& nodes, std::string_view host) {
  const bool is_address = host.find_first_not_of("0123456789.") == std::string_view::npos;
  const std::string_view short_name = is_address ? host : host.substr(0, host.find('.'));
  for (const auto& name : {std::string(host), lower_case(host), std::string(short_name),
                           lower_case(short_name), upper_case(short_name)}) {
    if (const auto found = nodes.find(name); found != nodes.end()) return &found->second;
  }
  return nullptr;
}

}  // namespace mndiag
