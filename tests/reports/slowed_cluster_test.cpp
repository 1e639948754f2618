#include "tests/end_to_end/cpu_runs.hpp"

namespace mndiag::test {
namespace {

class SlowedCluster : public OnCluster, public ::testing::WithParamInterface<Arguments> {
 protected:
  Result run(const Arguments& more, const std::string& hosts = "node[01-02]") {
    return mndiag(
        with(with({"--hostList", hosts, "--backend", "cpu", "--json", "--strict"}, GetParam()), more));
  }
};

TEST_P(SlowedCluster, PassesWithoutABaselineAndFailsAgainstOne) {
  start_hosts(2);
  const Result healthy = run({});
  ASSERT_EQ(healthy.status, 0) << healthy;
  ASSERT_EQ(mndiag({"baseline", "save", "good", "last", "--tolerance", "10"}).status, 0);

  // Far below what even a busy machine moves.
  for (const char* host : {"node01", "node02"})
    on(host, "tc qdisc add dev eth0 root tbf rate 16mbit burst 32kb latency 500ms");
  const Result alone = run({});
  EXPECT_EQ(alone.status, 0) << alone;
  const Result judged = run({"--baseline", "good", "--output", "junit=~/junit.xml"});
  EXPECT_EQ(judged.status, 1) << judged;
  EXPECT_THAT(judged.findings(), ElementsAre(::testing::StartsWith("slow ambiguous")));
  EXPECT_THAT(judged.devices("Fail"), IsEmpty());
  EXPECT_THAT(os::read_small_file(home() / "junit.xml"), HasSubstr("% below the"));
  EXPECT_THAT(mndiag({"show", "last", "--format", "html"}).out, HasSubstr("class=\"limit\""));

  const Result larger = run({"--baseline", "good"}, "node[01-02]=0-1");
  EXPECT_EQ(larger.status, 2);
  EXPECT_THAT(larger.out, HasSubstr("rank count is 2 ranks on 2 hosts"));
}

INSTANTIATE_TEST_SUITE_P(
    Workloads, SlowedCluster,
    ::testing::Values(Arguments{"-r", "nccl", "-p",
                                "collectives=all_reduce;min_bytes=524288;max_bytes=524288;iterations=3"},
                      Arguments{"-r", "mnnvbandwidth", "-p", "gpuPairs=all"}),
    [](const auto& test) { return test.param[1]; });

}  // namespace
}  // namespace mndiag::test
