#include "orchestrator/kubernetes/pod_manifest.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <random>

#include "orchestrator/system/subprocess.hpp"
#include "results/model/text.hpp"

namespace mndiag::kubernetes {
namespace {

// Its arguments are the seconds to wait for the first agent, and for each later one. An agent that came and
// went between two looks has left a mark.
constexpr const char* waiting_script = R"(trap 'exit 0' TERM
left=$0
while [ "$left" -gt 0 ]; do
  sleep 1 & wait
  left=$((left - 1))
  if [ -s /tmp/used ]; then : >/tmp/used; left=$1; fi
  for file in /proc/[0-9]*/comm; do
    if read -r name <"$file" && [ "$name" = mndiag ]; then left=$1; fi
  done 2>/dev/null
done)";

// It meets the Pod Security Standard "restricted". The default /dev/shm is too small for NCCL.
constexpr const char* plain_pod = R"({
  "apiVersion": "v1", "kind": "Pod",
  "metadata": {"name": "agent", "labels": {"app.kubernetes.io/name": "mndiag", "app.kubernetes.io/component": "agent"}},
  "spec": {
    "restartPolicy": "Never", "activeDeadlineSeconds": 172800, "terminationGracePeriodSeconds": 2,
    "automountServiceAccountToken": false, "enableServiceLinks": false,
    "securityContext": {"runAsNonRoot": true, "runAsUser": 65532, "runAsGroup": 65532,
                        "seccompProfile": {"type": "RuntimeDefault"}},
    "volumes": [{"name": "shm", "emptyDir": {"medium": "Memory"}}, {"name": "tmp", "emptyDir": {}}],
    "containers": [{
      "env": [{"name": "HOME", "value": "/tmp"}, {"name": "MNDIAG_IN_POD", "value": "1"}],
      "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}},
      "volumeMounts": [{"name": "shm", "mountPath": "/dev/shm"}, {"name": "tmp", "mountPath": "/tmp"}]}]}})";

// An owner in another namespace counts as gone, and the pod would be deleted at once.
void add_owner(Json& pod, const PodSettings& settings) {
  const std::string name = os::environment_variable("MNDIAG_POD_NAME");
  const std::string uid = os::environment_variable("MNDIAG_POD_UID");
  if (name.empty() || uid.empty() || settings.name_space != os::environment_variable("MNDIAG_POD_NAMESPACE"))
    return;
  pod["metadata"]["ownerReferences"].push_back(
      {{"apiVersion", "v1"}, {"kind", "Pod"}, {"name", name}, {"uid", uid}});
}

Json with_template(const Json& pod, const std::string& text) try {
  Json merged = kubectl_json({{"patch", "--local", "--filename=-", "--patch=" + text}, "", json_text(pod)});
  for (const Json& container : member_at(merged, "/spec/containers")) {
    if (text_at(container, "/name") != agent_container && text_at(container, "/image").empty())
      throw_usage(fmt::format("its container {} has no image", quote(text_at(container, "/name"))));
  }
  if (!member_at(merged, "/spec/nodeName").is_null()) throw_usage("it sets nodeName");
  return merged;
} catch (const CannotProceed& error) {
  if (error.failure().stage == Stage::signal || error.failure().stage == Stage::executable) throw;
  throw_usage(fmt::format("--pod-template cannot be used: {}", error.what()),
              "Give the members of a Pod, in YAML or JSON. Its container is called agent.");
}

}  // namespace

const std::string& own_head_id() {
  static const std::string id = fmt::format("{:08x}", std::random_device()());
  return id;
}

Json common_manifest(const PodSettings& settings) {
  Json pod = parse_json(plain_pod);
  Json& container = pod["spec"]["containers"][0];
  container["name"] = agent_container;
  container["image"] = settings.image;
  container["command"] = {"sh", "-c", waiting_script,
                          fmt::format("{:.0f}", settings.patience_s + idle_limit_s),
                          std::to_string(idle_limit_s)};
  if (!trim(settings.pod_template).empty()) pod = with_template(pod, settings.pod_template);
  pod["metadata"].erase("namespace");
  pod["metadata"]["labels"][head_label] = own_head_id();
  // A node that is cordoned for repair must be tested before it returns.
  for (const char* taint : {"nvidia.com/gpu", "node.kubernetes.io/unschedulable"})
    pod["spec"]["tolerations"].push_back({{"key", taint}, {"operator", "Exists"}, {"effect", "NoSchedule"}});
  add_owner(pod, settings);
  return pod;
}

// With nodeName in place of affinity, no scheduler would see the pod, and so none would honour its claims.
Json manifest_for(Json common, const std::string& pod, const std::string& node, std::int64_t gpus) {
  constexpr std::size_t longest_host_name = 63;
  common["metadata"]["name"] = pod;
  // So that NCCL's and Open MPI's messages name the node.
  std::string host_name = node.substr(0, longest_host_name);
  std::ranges::replace(host_name, '.', '-');
  common["spec"]["hostname"] = host_name.substr(0, host_name.find_last_not_of('-') + 1);
  Json term;
  term["matchFields"].push_back(
      {{"key", "metadata.name"}, {"operator", "In"}, {"values", Json::array({node})}});
  common["spec"]["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
        ["nodeSelectorTerms"] = Json::array({term});
  for (Json& container : common["spec"]["containers"]) {
    if (gpus > 0 && container["name"] == agent_container &&
        member_at(container, "/resources/limits/nvidia.com~1gpu").is_null())
      container["resources"]["limits"]["nvidia.com/gpu"] = gpus;
  }
  return common;
}

std::vector<std::string> exec_command(const PodSettings& settings, const std::string& pod,
                                      const std::vector<std::string>& command) {
  KubectlCall call{{"exec", "--stdin", fmt::format("--container={}", agent_container), pod, "--", "sh", "-c",
                    R"(echo >/tmp/used; exec "$0" "$@")"},
                   settings.name_space};
  call.arguments.insert(call.arguments.end(), command.begin(), command.end());
  return call.command();
}

}  // namespace mndiag::kubernetes
