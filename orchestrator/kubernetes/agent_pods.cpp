#include "orchestrator/kubernetes/agent_pods.hpp"

#include <fmt/format.h>

#include <mutex>
#include <set>
#include <thread>

#include "orchestrator/kubernetes/nodes.hpp"
#include "orchestrator/kubernetes/pod_manifest.hpp"
#include "orchestrator/kubernetes/pod_status.hpp"
#include "orchestrator/system/descriptor.hpp"
#include "results/model/text.hpp"

namespace mndiag::kubernetes {
namespace {

using State = PodStatus::State;

struct OwnPod {
  std::string name;  // Empty if there is none.
  std::optional<Problem> problem;
  int users = 0;
  os::Clock::time_point last_used = os::Clock::now();

  // Otherwise it may be about to end of idleness.
  [[nodiscard]] bool is_fresh() const {
    return !problem && (users > 0 || os::Clock::now() - last_used < os::Seconds(idle_limit_s / 2.0));
  }
};

struct OwnPods {
  std::mutex mutex;
  std::map<std::string, OwnPod> by_node;
  std::set<std::string> name_spaces;
  int made = 0;
};

OwnPods& own_pods() {
  static OwnPods pods;
  return pods;
}

std::string own_selector() { return fmt::format("--selector={}={}", head_label, own_head_id()); }

std::map<std::string, Json> pod_objects(const PodSettings& settings) {
  const Json list = kubectl_json({{"get", "pods", own_selector()}, settings.name_space});
  std::map<std::string, Json> pods;
  for (const Json& pod : member_at(list, "/items")) pods[text_at(pod, "/metadata/name")] = pod;
  return pods;
}

OwnPod pod_on(const std::string& node) {
  const std::scoped_lock lock(own_pods().mutex);
  return own_pods().by_node[node];
}

void note(const std::string& node, const std::string& name, std::optional<Problem> problem) {
  if (problem) problem->host = node;
  const std::scoped_lock lock(own_pods().mutex);
  OwnPod& pod = own_pods().by_node[node];
  pod = {name, std::move(problem), pod.users};
}

std::string new_name(const PodSettings& settings) {
  const std::scoped_lock lock(own_pods().mutex);
  own_pods().name_spaces.insert(settings.name_space);
  return fmt::format("mndiag-{}-{}", own_head_id(), ++own_pods().made);
}

// The pod of a run that has just ended may hold the GPUs for a moment yet, and a registry may stumble.
void await_pods(const PodSettings& settings, std::map<std::string, std::string> starting) {
  constexpr os::Seconds longest_stuck(10);
  std::map<std::string, os::Clock::time_point> stuck_since;
  for (const auto deadline = os::from_now(os::Seconds(settings.patience_s)); !starting.empty();) {
    std::this_thread::sleep_for(os::Seconds(0.5));
    auto pods = pod_objects(settings);
    const auto now = os::Clock::now();
    std::erase_if(starting, [&](const auto& entry) {
      const auto& [node, name] = entry;
      const PodStatus status = status_of(pods[name]);
      const bool has_hope = status.state == State::starting ||
                            (status.state == State::stuck &&
                             now - stuck_since.emplace(node, now).first->second < longest_stuck);
      if (has_hope && now < deadline) return false;
      note(node, name, status.state == State::running ? std::nullopt : std::optional(status.problem));
      return true;
    });
  }
}

void delete_pods(const PodSettings& settings, const std::vector<std::string>& names, bool waits) {
  KubectlCall call{{"delete", "pods", "--ignore-not-found", waits ? "--timeout=60s" : "--wait=false"},
                   settings.name_space};
  call.arguments.insert(call.arguments.end(), names.begin(), names.end());
  if (!names.empty()) ask_kubectl(call);
}

}  // namespace

void start_pods(const PodSettings& settings, const std::vector<std::string>& nodes) {
  if (nodes.empty()) return;
  if (settings.image.empty())
    throw_usage("this command cannot reach nodes through Kubernetes", "Give --transport ssh.");
  if (std::ssize(nodes) > settings.most_nodes)
    throw_usage(fmt::format("--transport kubernetes reaches at most {} nodes at once, not {}",
                            settings.most_nodes, nodes.size()),
                "Test them with 'mndiag sweep', in smaller groups, or raise --max-nodes.");
  auto pods = pod_objects(settings);
  std::vector<std::string> lacking = nodes;
  std::erase_if(lacking, [&](const std::string& node) {
    const OwnPod pod = pod_on(node);
    return pod.is_fresh() && status_of(pods[pod.name]).state == State::running;
  });
  if (lacking.empty()) return;

  const auto objects = node_objects();
  const Json common = common_manifest(settings);
  Json list{{"apiVersion", "v1"}, {"kind", "List"}, {"items", Json::array()}};
  std::map<std::string, std::string> starting;
  std::vector<std::string> spent;
  for (const std::string& node : lacking) {
    const std::string old = pod_on(node).name;
    const auto object = objects.find(lower_case(node));
    auto problem = object != objects.end() ? unfitness_of(object->second)
                                           : Problem{Stage::connection, "", "Kubernetes has no such node",
                                                     "Spell it as 'kubectl get nodes' does."};
    if (problem) {
      note(node, old, std::move(problem));
      continue;
    }
    if (!old.empty()) spent.push_back(old);
    starting[node] = new_name(settings);
    list["items"].push_back(manifest_for(common, starting[node], object->first, gpus_of(object->second)));
  }
  if (starting.empty()) return;
  delete_pods(settings, spent, true);
  for (const auto& [node, name] : starting) note(node, name, status_of({}).problem);
  std::exception_ptr trouble;
  try {
    ask_kubectl({{"create", "--filename=-"}, settings.name_space, json_text(list)});
    await_pods(settings, starting);
  } catch (const CannotProceed&) {
    trouble = std::current_exception();  // Some of the pods may exist.
  }

  // One that is left Pending would take the GPUs as soon as they are free.
  std::vector<std::string> failed;
  for (const auto& [node, name] : starting) {
    if (pod_on(node).problem) failed.push_back(name);
  }
  try {
    delete_pods(settings, failed, false);
  } catch (const CannotProceed&) {
    // delete_own_pods() tries again, and the first trouble says more.
  }
  if (trouble) std::rethrow_exception(trouble);
}

std::shared_ptr<const std::string> use_pod(const std::string& node) {
  const std::scoped_lock lock(own_pods().mutex);
  OwnPod& pod = own_pods().by_node[node];
  if (pod.problem) throw CannotProceed(std::vector{*pod.problem});
  ++pod.users;
  return {new std::string(pod.name), [&pod](const std::string* name) {
            delete name;
            const std::scoped_lock later(own_pods().mutex);
            --pod.users;
            pod.last_used = os::Clock::now();
          }};
}

Losses examine_losses(const PodSettings& settings, const std::vector<std::string>& nodes) try {
  auto objects = node_objects();
  auto pods = pod_objects(settings);
  Losses losses;
  for (const std::string& node : nodes) {
    const Json& object = objects[lower_case(node)];
    PodStatus status = status_of(pods[pod_on(node).name]);
    status.problem.host = node;
    if (!object.is_null() && unreadiness_of(object)) {
      losses.unready.push_back(node);
    } else if (status.state != State::running) {
      losses.troubles.push_back(status.problem);
    }
  }
  return losses;
} catch (const CannotProceed& error) {
  return {.troubles = error.failure().problems};
}

std::string delete_own_pods() try {
  const std::scoped_lock lock(own_pods().mutex);
  for (const std::string& name_space : own_pods().name_spaces)
    ask_kubectl({.arguments = {"delete", "pods", "--wait=false", own_selector()},
                 .name_space = name_space,
                 .is_cleanup = true});
  return "";
} catch (const CannotProceed& error) {
  return error.what();
}

}  // namespace mndiag::kubernetes
