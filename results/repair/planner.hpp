// Decides which action is next for a host, and whether it may be taken now.
#pragma once

#include <functional>
#include <set>

#include "results/model/slurm_node.hpp"
#include "results/repair/proof.hpp"
#include "results/repair/repair_record.hpp"

namespace mndiag::repair {

// What the reason for a repair's drain starts with, after mndiag's prefix.
inline constexpr std::string_view repair_drain_word = "repair ";

// What is the same for all hosts that are repaired under one policy.
struct RepairSite {
  RepairPolicy policy;
  std::optional<SlurmNodes> nodes;  // As they were at the start. Empty without a scheduler.
  std::size_t fleet_size = 0;
  std::function<DiagnosticPlan(const HostFault&)> diagnostic_for;  // Throws a usage failure.
  std::function<bool(const std::string& program)> can_run;

  [[nodiscard]] const SlurmNode* node(const std::string& host) const;
};

// Why the evidence is too old to act on, given all of the host's repairs so far. Empty if it is not.
std::string staleness(const HostFault& fault, const std::vector<Repair>& history, const RepairLimits& limits);

// What has been done about one host's faults, and last what is to be done, given all of its repairs so far.
// One proposal covers those that are fresh and unrepaired, with those of an open proposal. Nothing is stored.
// A repair without an id says why there is nothing to do.
std::vector<Repair> plan_repairs(std::vector<HostFault> faults, const std::vector<Repair>& history,
                                 const RepairSite& site);

// Whether mndiag has the node drained for a fault that may be a GPU's, while this repair's diagnostic runs on
// CPUs.
bool is_drained_beyond_proof(const SlurmNode& node, const Repair& repair, const std::vector<Repair>& history,
                             const RepairSite& site);

// The step up from a repair that did not help.
Repair escalation_of(const Repair& tried, const RepairPolicy& policy, std::string reason);

// The repair's state. It is `planned` if nothing but the breaker could stand in its way.
RepairAction assess(const Repair& repair, const std::vector<Repair>& history, const RepairSite& site);

// Limits the share of the fleet that is under repair.
class Breaker {
 public:
  Breaker(const std::vector<Repair>& open, const RepairSite& site);
  // Counts the host in, or says why it must wait.
  std::string admit(const Repair& repair);

 private:
  std::set<std::string> taken_;
  std::size_t fleet_size_;
  std::size_t limit_;
};

}  // namespace mndiag::repair
