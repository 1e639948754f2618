// The cuda back end on the simulated driver, where each GPU has an adapter on a rail of its own.
#include "tests/fabric/fabric_runs.hpp"
#include "tests/simulated_gpu/simulated_cluster.hpp"

namespace mndiag::test {
namespace {

class OnRails : public OnSimulatedGpus {
 protected:
  // Two rails, each with a leaf.
  void start_rails(const std::string& cluster, const Arguments& faults = {}) {
    simulate(cluster, faults);
    furnish_hosts();
    std::string cables = "rail0,9,spine,1\nrail1,9,spine,2\n";
    for (int host = 1; host <= 3; ++host)
      cables += fmt::format("node0{0},mlx5_0,rail0,{0}\nnode0{0},mlx5_1,rail1,{0}\n", host);
    write(home() / "cables.csv", cables);
  }
};

TEST_F(OnRails, EachTransferRecordsTheAdaptersThatNcclChose) {
  start_rails("two-h100-hosts");
  const Result result = mndiag(fabric_run("node[01-02]=0-1", "cables.csv", "cuda"));
  EXPECT_EQ(result.json["status"], "Pass") << result;
  EXPECT_THAT(result.json["coverage"]["waived"], IsEmpty());
  ASSERT_THAT(result.measurements("between_leaves"), Not(IsEmpty()));
  for (const auto& figure : result.measurements("between_leaves")) {
    EXPECT_EQ(figure["from_adapter"], fmt::format("mlx5_{}:1", figure["from"].get<std::string>().back()));
    EXPECT_EQ(figure["to_adapter"], fmt::format("mlx5_{}:1", figure["to"].get<std::string>().back()));
    EXPECT_NE(figure["from_adapter"], figure["to_adapter"]);
  }
}

TEST_F(OnRails, RailsThatAreNotJoinedLeaveTheirUplinksUntestedAndSaySo) {
  start_rails("separate-rails");
  const Result result =
      mndiag(with(fabric_run("node[01-03]=0-1", "cables.csv", "cuda"), {"--env", "NCCL_CROSS_NIC=0"}));
  EXPECT_EQ(result.json["status"], "Pass") << result;
  EXPECT_THAT(json_text(result.json["coverage"]["waived"]), HasSubstr("no transfer crossed 2 cables"));
}

TEST_F(OnRails, WrongDataStillFailsItsGpu) {
  start_rails("separate-rails");
  const Result result = mndiag(with(fabric_run("node[01-03]=0-1", "cables.csv", "cuda"),
                                    {"--env", "NCCL_CROSS_NIC=0", "--drill", "corrupt:node02=1"}));
  EXPECT_THAT(result.devices("Fail"), ElementsAre("node02=1")) << result;
}

}  // namespace
}  // namespace mndiag::test
