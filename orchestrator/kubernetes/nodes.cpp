#include "orchestrator/kubernetes/nodes.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "orchestrator/kubernetes/pod_manifest.hpp"
#include "results/model/text.hpp"

namespace mndiag::kubernetes {
namespace {

constexpr const char* reason_annotation = "mndiag.cordon-reason";
constexpr const char* own_manager = "mndiag";

std::int64_t gpus_in(const Json& node, const std::string& list) {
  return parse_integer(text_at(node, fmt::format("/status/{}/nvidia.com~1gpu", list))).value_or(0);
}

// The API server notes who set each field. An annotation would outlast someone else's uncordon and cordon.
std::string manager_of_cordon(const Json& node) {
  for (const Json& fields : member_at(node, "/metadata/managedFields")) {
    if (!member_at(fields, "/fieldsV1/f:spec/f:unschedulable").is_null()) return text_at(fields, "/manager");
  }
  return "someone";
}

bool uses_devices(const Json& pod) {
  for (const Json& container : member_at(pod, "/spec/containers")) {
    for (const auto& limit : member_at(container, "/resources/limits").items()) {
      if (contains(limit.key(), "/")) return true;
    }
  }
  return !member_at(pod, "/spec/resourceClaims").empty();
}

// A node's daemons never leave it, and a replica without devices is made to be lost.
bool is_work(const Json& pod) {
  const std::string phase = text_at(pod, "/status/phase");
  const std::string owner = text_at(pod, "/metadata/ownerReferences/0/kind");
  const bool is_own = text_at(pod, fmt::format("/metadata/labels/{}", head_label)) == own_head_id();
  return phase != "Succeeded" && phase != "Failed" && !is_own && owner != "DaemonSet" && owner != "Node" &&
         (owner != "ReplicaSet" || uses_devices(pod));
}

// Changes the node as `changes` says, if it says anything, and only if nobody else has done so meanwhile.
SlurmNode change_node(const std::string& host, const std::function<Json(const SlurmNode&)>& changes) {
  constexpr int most_tries = 4;
  for (int tries = 1;; ++tries) try {
      SlurmNodes nodes;
      const auto objects = node_objects();
      for (const auto& [name, object] : objects) nodes[name] = node_for_repair(object, {});
      const SlurmNode* node = find_slurm_node(nodes, host);
      if (node == nullptr)
        throw_usage(fmt::format("Kubernetes has no node {}", quote(host)),
                    "Spell it as 'kubectl get nodes' does.");
      Json patch = changes(*node);
      if (patch.is_null()) return *node;
      patch["metadata"]["resourceVersion"] = member_at(objects.at(node->name), "/metadata/resourceVersion");
      return node_for_repair(
          kubectl_json({{"patch", "node", node->name, "--type=merge", "--show-managed-fields",
                         fmt::format("--field-manager={}", own_manager), "--patch=" + json_text(patch)}}),
          {});
    } catch (const CannotProceed& error) {
      if (tries == most_tries || !contains(error.what(), "(Conflict)")) throw;
    }
}

Json cordon_patch(const Json& is_cordoned, const Json& reason) {
  Json patch;
  patch["spec"]["unschedulable"] = is_cordoned;
  patch["metadata"]["annotations"][reason_annotation] = reason;
  return patch;
}

}  // namespace

std::map<std::string, Json> node_objects(const std::string& selector) {
  const Json list = kubectl_json({{"get", "nodes", "--show-managed-fields", "--selector=" + selector}});
  std::map<std::string, Json> nodes;
  for (const Json& node : member_at(list, "/items")) nodes[text_at(node, "/metadata/name")] = node;
  return nodes;
}

std::int64_t gpus_of(const Json& node) { return gpus_in(node, "allocatable"); }

bool is_cordoned(const Json& node) { return member_at(node, "/spec/unschedulable") == true; }

std::optional<Problem> unreadiness_of(const Json& node) {
  const Json& ready = condition_of(node, "Ready");
  if (text_at(ready, "/status") == "True") return std::nullopt;
  return Problem{Stage::connection, text_at(node, "/metadata/name"),
                 fmt::format("the node is NotReady: {}", text_at(ready, "/message")),
                 "Check the node's power, network and kubelet.", FaultCode::unreachable};
}

std::optional<Problem> unfitness_of(const Json& node) {
  if (auto problem = unreadiness_of(node)) return problem;
  if (gpus_of(node) >= gpus_in(node, "capacity")) return std::nullopt;
  return Problem{
      Stage::inventory, text_at(node, "/metadata/name"),
      fmt::format("Kubernetes offers only {} of its {} GPUs", gpus_of(node), gpus_in(node, "capacity")),
      "The device plugin takes out a GPU that it finds unhealthy. Read its log, and the node's dmesg."};
}

SlurmNode node_for_repair(const Json& node, const Json& pods) {
  SlurmNode found{.name = text_at(node, "/metadata/name"), .responds = !unreadiness_of(node)};
  const bool has_work = std::any_of(pods.begin(), pods.end(), [&](const Json& pod) {
    return text_at(pod, "/spec/nodeName") == found.name && is_work(pod);
  });
  if (is_cordoned(node)) {
    const std::string manager = manager_of_cordon(node);
    found.state = has_work ? "draining" : "drained";
    found.reason = manager == own_manager
                       ? text_at(node, fmt::format("/metadata/annotations/{}", reason_annotation))
                       : "a cordon by " + manager;
  } else if (!found.responds) {
    found.state = "down";
    found.reason = "Not responding";
  } else {
    found.state = has_work ? "allocated" : "idle";
  }
  return found;
}

SlurmNodes nodes_for_repair() {
  const Json list = kubectl_json({{"get", "pods", "--all-namespaces"}});
  std::map<std::string, Json> pods;
  for (const Json& pod : member_at(list, "/items")) pods[text_at(pod, "/spec/nodeName")].push_back(pod);
  SlurmNodes nodes;
  for (const auto& [name, node] : node_objects()) nodes[name] = node_for_repair(node, pods[name]);
  return nodes;
}

bool cordon(const std::string& host, std::string_view reason) {
  constexpr std::size_t max_length = 200;
  const auto changes = [&](const SlurmNode& node) {
    return node.is_held_by_another()
               ? Json()
               : cordon_patch(true,
                              fmt::format("{}{}", own_drain_prefix, printable(reason.substr(0, max_length))));
  };
  return change_node(host, changes).is_drained_by_mndiag();
}

bool uncordon(const std::string& host) {
  const auto changes = [](const SlurmNode& node) {
    return node.is_drained_by_mndiag() ? cordon_patch(nullptr, nullptr) : Json();
  };
  return !change_node(host, changes).is_out_of_service();
}

}  // namespace mndiag::kubernetes
