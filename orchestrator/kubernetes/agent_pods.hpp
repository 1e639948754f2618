// This process's pods, one on each node. They outlast an agent, since a command starts several in turn.
// Any thread may call these.
#pragma once

#include <map>
#include <memory>

#include "orchestrator/kubernetes/pod_settings.hpp"
#include "results/model/failure.hpp"

namespace mndiag::kubernetes {

// Blocks until each node has a pod that runs, or a problem. Throws like ask_kubectl() what concerns them all.
void start_pods(const PodSettings& settings, const std::vector<std::string>& nodes);

// After start_pods(): the name of the node's pod, which counts as in use while any copy of this exists.
// Throws the node's problem, if it has one.
std::shared_ptr<const std::string> use_pod(const std::string& node);

struct Losses {
  std::vector<std::string> unready;  // Kubernetes has lost these nodes too.
  std::vector<Problem> troubles;     // Kubernetes' own, which say nothing of the nodes.
};
// What Kubernetes knows of nodes whose agents were lost. It may know nothing yet.
Losses examine_losses(const PodSettings& settings, const std::vector<std::string>& nodes);

// Returns why they could not be deleted, or nothing.
std::string delete_own_pods();

}  // namespace mndiag::kubernetes
