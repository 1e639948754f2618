// Kubernetes' nodes. See kubectl.hpp for what these throw.
#pragma once

#include "orchestrator/kubernetes/kubectl.hpp"
#include "results/model/slurm_node.hpp"

namespace mndiag::kubernetes {

// The nodes' objects, by name. An empty selector takes all.
std::map<std::string, Json> node_objects(const std::string& selector = "");

std::int64_t gpus_of(const Json& node);
bool is_cordoned(const Json& node);
// Why Kubernetes has lost the node; empty if it is ready. No trouble of Kubernetes' own has its code,
// `unreachable`.
std::optional<Problem> unreadiness_of(const Json& node);
// The same, or why a pod would not get all its GPUs.
std::optional<Problem> unfitness_of(const Json& node);

// A node in the terms that repair has for any scheduler: a cordon is a drain, and work that would be lost
// with the node is a job.
SlurmNode node_for_repair(const Json& node, const Json& pods);
SlurmNodes nodes_for_repair();
// These keep the contracts of drain_slurm_node() and resume_slurm_node().
bool cordon(const std::string& host, std::string_view reason);
bool uncordon(const std::string& host);

}  // namespace mndiag::kubernetes
