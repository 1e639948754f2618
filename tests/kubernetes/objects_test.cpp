// The objects in captured/ are the relevant members of real ones, from Kubernetes 1.34.
#include <gmock/gmock.h>

#include "orchestrator/kubernetes/nodes.hpp"
#include "orchestrator/kubernetes/pod_manifest.hpp"
#include "orchestrator/kubernetes/pod_status.hpp"
#include "orchestrator/system/machine.hpp"

namespace mndiag::kubernetes {
namespace {

using testing::HasSubstr;
using State = PodStatus::State;

Json captured(const std::string& name) {
  return parse_json(os::read_small_file(MNDIAG_CAPTURED "/" + name + ".json"));
}

void expect_status(const Json& pod, State state, Stage stage, const std::string& reason) {
  const PodStatus status = status_of(pod);
  EXPECT_EQ(status.state, state) << reason;
  EXPECT_EQ(status.problem.stage, stage) << reason;
  EXPECT_THAT(status.problem.message, HasSubstr(reason));
}

TEST(Kubernetes, EachTroubleOfAPodHasItsStageAndItsReason) {
  EXPECT_EQ(status_of(captured("running")).state, State::running);
  expect_status(captured("taken"), State::stuck, Stage::reservation, "Insufficient nvidia.com/gpu");
  expect_status(captured("no-image"), State::stuck, Stage::executable, "localhost/absent:1");
  expect_status(captured("no-shell"), State::ended, Stage::executable, "executable file not found");
  expect_status(captured("evicted"), State::ended, Stage::connection, "EvictionByEvictionAPI");
  expect_status(captured("past-deadline"), State::ended, Stage::timeout, "DeadlineExceeded");
  expect_status(nullptr, State::ended, Stage::connection, "deleted");
}

TEST(Kubernetes, OnlyACordonThatMndiagSetIsItsOwn) {
  EXPECT_TRUE(node_for_repair(captured("own-cordon"), {}).is_drained_by_mndiag());
  EXPECT_TRUE(node_for_repair(captured("cordon-taken-over"), {}).is_held_by_another());
}

TEST(Kubernetes, RepairWaitsForWorkButNotForDaemons) {
  const auto waits_for = [](const std::string& owner, const std::string& limit) {
    Json pod = captured("running");
    pod["metadata"]["ownerReferences"][0]["kind"] = owner;
    pod["spec"]["nodeName"] = "node02";
    pod["spec"]["containers"][0]["resources"]["limits"][limit] = "1";
    return node_for_repair(captured("own-cordon"), Json::array({pod})).has_jobs();
  };
  EXPECT_TRUE(waits_for("Job", "cpu"));
  EXPECT_TRUE(waits_for("ReplicaSet", "nvidia.com/gpu"));
  EXPECT_FALSE(waits_for("ReplicaSet", "cpu"));
  EXPECT_FALSE(waits_for("DaemonSet", "cpu"));
}

TEST(Kubernetes, ANodeThatOffersFewerGpusThanItHasCannotPass) {
  Json node = captured("own-cordon");
  EXPECT_FALSE(unfitness_of(node));
  node["status"]["allocatable"]["nvidia.com/gpu"] = "1";
  EXPECT_EQ(unfitness_of(node).value().stage, Stage::inventory);
}

TEST(Kubernetes, APodRequestsAllItsNodesGpusUnlessTheSiteSaysOtherwise) {
  const std::string limit = "/spec/containers/0/resources/limits/nvidia.com~1gpu";
  Json common = common_manifest({.image = "mndiag:1"});
  const Json pod = manifest_for(common, "p", "gpu-1.example", 8);
  EXPECT_EQ(member_at(pod, limit), 8);
  EXPECT_EQ(text_at(pod, "/spec/hostname"), "gpu-1-example");
  common[Json::json_pointer(limit)] = 0;
  EXPECT_EQ(member_at(manifest_for(common, "p", "gpu-1", 8), limit), 0);
}

}  // namespace
}  // namespace mndiag::kubernetes
