#include "orchestrator/kubernetes/pod_status.hpp"

#include <fmt/format.h>

#include "orchestrator/kubernetes/pod_manifest.hpp"
#include "results/model/text.hpp"

namespace mndiag::kubernetes {
namespace {

using State = PodStatus::State;

constexpr const char* see_events = "That is no fault of the node's. See 'kubectl get events', and run again.";

std::string reason_in(const Json& object) {
  constexpr std::size_t max_length = 500;
  const std::string message = text_at(object, "/message").substr(0, max_length);
  return text_at(object, "/reason") + (message.empty() ? "" : ": " + std::string(trim(message)));
}

PodStatus ended(const std::string& how) {
  return {State::ended, {Stage::connection, "", "the agent's pod " + how, see_events}};
}

PodStatus unscheduled(const Json& condition) {
  const std::string message = text_at(condition, "/message");
  const bool is_taken = contains(message, "Insufficient ");
  return {State::stuck,
          {Stage::reservation, "",
           "the agent's pod stays Pending: " + message.substr(0, message.find(" preemption: ")),
           is_taken ? "Wait for the pods that hold the node's resources; 'kubectl describe node' lists them."
                    : "Give --pod-template the tolerations and claims that the node needs."}};
}

std::optional<PodStatus> trouble_of_container(const Json& container) {
  const Json& waiting = member_at(container, "/state/waiting");
  if (contains(text_at(waiting, "/reason"), "Image"))
    return PodStatus{
        State::stuck,
        {Stage::executable, "", "the image cannot be pulled: " + reason_in(waiting),
         "Check --image, and give --pod-template the imagePullSecrets that its registry needs."}};
  const Json& terminated = member_at(container, "/state/terminated");
  const bool has_failed =
      text_at(waiting, "/reason").ends_with("Error") || text_at(terminated, "/reason") == "StartError";
  if (has_failed)
    return PodStatus{
        terminated.is_null() ? State::stuck : State::ended,
        {Stage::executable, "",
         "the agent's container cannot start: " + reason_in(terminated.is_null() ? waiting : terminated),
         "Check --image, which needs sh and sleep, and --pod-template."}};
  if (terminated.is_null() || text_at(container, "/name") != agent_container) return std::nullopt;
  PodStatus status = ended("has ended: " + reason_in(terminated));
  if (text_at(terminated, "/reason") == "OOMKilled")
    status.problem.next_step = "Give the pod more memory in --pod-template.";
  return status;
}

}  // namespace

PodStatus status_of(const Json& pod) {
  if (pod.is_null()) return ended("was deleted");
  if (const Json& disruption = condition_of(pod, "DisruptionTarget");
      text_at(disruption, "/status") == "True")
    return ended("was evicted: " + reason_in(disruption));
  if (!member_at(pod, "/metadata/deletionTimestamp").is_null()) return ended("was deleted");
  if (text_at(pod, "/status/phase") == "Failed" && !text_at(pod, "/status/reason").empty()) {
    PodStatus status = ended("was ended: " + reason_in(member_at(pod, "/status")));
    if (text_at(pod, "/status/reason") == "DeadlineExceeded")
      status.problem = {Stage::timeout, "", status.problem.message,
                        "Raise activeDeadlineSeconds in --pod-template."};
    return status;
  }
  if (const Json& scheduled = condition_of(pod, "PodScheduled");
      text_at(scheduled, "/reason") == "Unschedulable") {
    PodStatus status = unscheduled(scheduled);
    // Pods of lower priority are making room.
    if (!text_at(pod, "/status/nominatedNodeName").empty()) status.state = State::starting;
    return status;
  }
  bool runs = false;
  for (const char* list : {"/status/initContainerStatuses", "/status/containerStatuses"}) {
    for (const Json& container : member_at(pod, list)) {
      if (auto trouble = trouble_of_container(container)) return *trouble;
      runs |=
          text_at(container, "/name") == agent_container && !member_at(container, "/state/running").is_null();
    }
  }
  if (runs) return {};
  return {State::starting,
          {Stage::launch, "", "the agent's pod did not start in time",
           "See 'kubectl get events'. If the image is slow to pull, raise --startup-timeout."}};
}

}  // namespace mndiag::kubernetes
