// What an agent's pod looks like.
#pragma once

#include "orchestrator/kubernetes/kubectl.hpp"
#include "orchestrator/kubernetes/pod_settings.hpp"

namespace mndiag::kubernetes {

inline constexpr const char* agent_container = "agent";
// Its value is own_head_id() of the process that made the pod.
inline constexpr const char* head_label = "mndiag.head";
// A pod that has had no agent for so long ends, which frees its GPUs whatever became of the head.
inline constexpr int idle_limit_s = 60;

const std::string& own_head_id();

// What the pods of all nodes share, with the template merged in. Throws like ask_kubectl().
Json common_manifest(const PodSettings& settings);
Json manifest_for(Json common, const std::string& pod, const std::string& node, std::int64_t gpus);

// The kubectl that runs `command` in the pod, with its standard input.
std::vector<std::string> exec_command(const PodSettings& settings, const std::string& pod,
                                      const std::vector<std::string>& command);

}  // namespace mndiag::kubernetes
