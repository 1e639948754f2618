#include "results/model/text.hpp"
#include "tests/simulated_gpu/simulated_cluster.hpp"
#include "tests/triage/recordings.hpp"

namespace mndiag::test {
namespace {

class TriageOnGpus : public OnSimulatedGpus {
 protected:
  Result triage_with(const Arguments& faults) {
    simulate("two-h100-hosts", faults);
    const auto variables = home() / ".ssh/environment";
    write(variables, os::read_small_file(variables) + "\n" + install_recordings(state(), 2));
    for (const char* host : {"node01", "node02"}) on(host, adopt_recordings);
    return mndiag({"triage", "--hostList", "node[01-02]=0-1", "--json", "--stall-timeout", "40", "-p",
                   "max_bytes=16384;iterations=2"});
  }
};

TEST_F(TriageOnGpus, HealthyHostsPassEveryLayer) {
  const Result result = triage_with({});
  ASSERT_EQ(result.status, 0) << result;
  EXPECT_EQ(statuses_in(result), "Pass Pass Pass Pass Pass Pass") << result.out;
  EXPECT_TRUE(result.json["first_bad_layer"].is_null());
  EXPECT_THAT(result.json["findings"], IsEmpty());
  EXPECT_THAT(result.measurements("ib_write_bw mlx5_1:1"), SizeIs(4));
  EXPECT_EQ(result.measurements("ib_write_bw mlx5_1:1").back()["from"], "node02=1");
  EXPECT_THAT(result.json["runs"], SizeIs(2));
}

TEST_F(TriageOnGpus, AFallBackToSocketsIsIsolatedAndOnlyThenGetsAVariable) {
  const Result result = triage_with({R"(kind = "socket_fallback", host = "node02")"});
  EXPECT_EQ(result.json["first_bad_layer"], "nccl-selection") << result.out;
  EXPECT_THAT(blamed_in(result, "nccl-selection"), ElementsAre("host node02"));
  EXPECT_THAT(json_text(result.json["tuning"]), HasSubstr("NCCL_NET=IB"));
}

TEST_F(TriageOnGpus, ABusyGpuKeepsItsHostUnloadedWhileALostNvlinkIsStillFound) {
  const Result result = triage_with({R"(kind = "busy_gpu", host = "node01", gpu = 1)",
                                     R"(kind = "busy_gpu", host = "node02", gpu = 0)",
                                     R"(kind = "nvlink_down", host = "node02", gpu = 1)"});
  EXPECT_EQ(statuses_in(result), "Pass Fail Skip Pass Skip Skip") << result.out;
  EXPECT_THAT(blamed_in(result, "physical"), ElementsAre("device node02"));
  EXPECT_THAT(result.json["measurements"], IsEmpty());
  EXPECT_EQ(driver_file("kernels"), "");
}

}  // namespace
}  // namespace mndiag::test
