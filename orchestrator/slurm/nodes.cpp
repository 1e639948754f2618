#include "orchestrator/slurm/nodes.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "results/model/failure.hpp"
#include "results/model/text.hpp"

namespace mndiag::slurm {
namespace {

SlurmNode current_node(const std::string& host) {
  const SlurmNodes nodes = slurm_nodes();
  const SlurmNode* node = find_slurm_node(nodes, host);
  if (node == nullptr)
    throw_usage(fmt::format("Slurm has no node {}", quote(host)), "Spell it as 'sinfo --Node' does.");
  return *node;
}

// scontrol strips quotes from a reason, and sinfo shows it in a column.
std::string plain_reason(std::string_view reason) {
  constexpr std::size_t max_length = 200;
  std::string text = printable(reason.substr(0, max_length));
  std::ranges::replace(text, '"', '\'');
  return text;
}

}  // namespace

SlurmNodes parse_sinfo_nodes(std::string_view text) {
  SlurmNodes nodes;
  for (const auto line : words(text, "\n")) {
    const auto columns = split(line, '|');
    if (columns.size() < 4) continue;
    const std::string state = lower_case(columns[2]);
    const std::string reason = join({columns.begin() + 3, columns.end()}, "|");
    for (const auto& name : expand_slurm_nodes(columns[0])) {
      SlurmNode& node = nodes[name];
      node.name = name;
      node.state = state.substr(0, state.find_first_of("*~#!%$@^-+"));
      node.responds = !contains(state, "*");
      node.reason = reason == "none" ? "" : reason;
      node.partitions.emplace_back(columns[1]);
    }
  }
  return nodes;
}

SlurmNodes slurm_nodes(os::Seconds patience) {
  return parse_sinfo_nodes(ask_slurm({"sinfo", "--all", "--noheader", "--format", "%N|%R|%T|%E"}, patience));
}

bool drain_slurm_node(const std::string& host, std::string_view reason) {
  const SlurmNode node = current_node(host);
  if (node.is_held_by_another()) return false;
  ask_slurm({"scontrol", "update", "NodeName=" + node.name, "State=DRAIN",
             fmt::format("Reason={}{}", own_drain_prefix, plain_reason(reason))});
  return true;
}

bool resume_slurm_node(const std::string& host) {
  const SlurmNode node = current_node(host);
  if (!node.is_drained_by_mndiag()) return !node.is_out_of_service();
  ask_slurm({"scontrol", "update", "NodeName=" + node.name, "State=RESUME"});
  return true;
}

}  // namespace mndiag::slurm
