#include <fmt/format.h>

#include "tests/end_to_end/cpu_runs.hpp"

namespace mndiag::test {
namespace {

class Transfers : public OnCluster {
 protected:
  void SetUp() override {
    OnCluster::SetUp();
    if (!IsSkipped() && !HasFailure()) start_hosts(4);
  }

  Result run(const std::string& workload, const std::string& parameters, const Arguments& more = {},
             const std::string& hosts = "node[01-04]") {
    return mndiag(with({"--hostList", hosts, "--backend", "cpu", "--json", "--stall-timeout", "4", "--run",
                        workload, "-p", parameters},
                       more));
  }

  void drop_traffic(int at, const std::string& from) {
    on(fmt::format("node{:02}", at), fmt::format("nft 'add table ip t; add chain ip t c {{ type filter hook "
                                                 "input priority 0; }}; add rule ip t c ip saddr {} drop'",
                                                 from));
  }

  const std::string one_case = "bufferSize=1;testcase=multinode_device_to_device_memcpy_write_ce";
};

TEST_F(Transfers, EveryPairIsMeasuredInBothDirectionsOnItsBestPath) {
  const Result result = run("mnnvbandwidth", "bufferSize=1;testSamples=1", {"--strict"}, four_hosts);
  ASSERT_EQ(result.status, 0) << result;
  std::map<std::string, int> paths;
  for (const auto& measurement : result.measurements("multinode_device_to_device_memcpy_read_ce"))
    ++paths[measurement["path"]];
  EXPECT_EQ(paths, (std::map<std::string, int>{{"memory", 2}, {"socket", 18}}));
  EXPECT_EQ(result.json["coverage"]["measured"], result.json["coverage"]["planned"]);
}

TEST_F(Transfers, AHostWhoseOutboundTrafficIsSlowedIsNamed) {
  on("node03", "tc qdisc add dev eth0 root tbf rate 100mbit burst 256kb latency 50ms");
  const Result result = run("mnnvbandwidth", one_case + ";testSamples=1");
  EXPECT_THAT(result.findings("warning"), ElementsAre("slow host node03=0 send")) << result;
  EXPECT_EQ(result.json["status"], "Pass");
}

class TransfersOnEightHosts : public OnCluster {};

TEST_F(TransfersOnEightHosts, APairOfHostsThatIsSlowOnlyTowardTheRestIsNamedAsAGroup) {
  start_hosts(8);
  const auto limit = [&](int from, const std::vector<int>& peers) {
    std::string commands =
        "tc qdisc add dev eth0 root handle 1: htb && tc class add dev eth0 parent 1: classid 1:1 htb rate "
        "100mbit burst 256kb";
    for (const int peer : peers)
      commands += fmt::format(
          " && tc filter add dev eth0 parent 1: protocol ip u32 match ip dst 10.77.0.{} flowid 1:1", peer);
    on(fmt::format("node{:02}", from), commands);
  };
  const std::vector rest{1, 2, 5, 6, 7, 8};
  for (const int host : rest) limit(host, {3, 4});
  for (const int host : {3, 4}) limit(host, rest);
  const Result result = mndiag(
      {"--hostList", "node[01-08]", "--backend", "cpu", "--json", "--fail-slow", "--run", "mnnvbandwidth",
       "-p", "bufferSize=1;testSamples=1;testcase=multinode_device_to_device_memcpy_write_ce"});
  EXPECT_EQ(result.json["status"], "Fail");
  EXPECT_THAT(result.findings(), Contains("slow rack node03=0 node04=0")) << result;
  EXPECT_THAT(result.devices("Fail"), IsEmpty());
}

TEST_F(Transfers, DroppedTrafficBetweenTwoHostsIsOneLinkAndTheRestIsMeasured) {
  for (const auto& [a, b] : {std::pair(1, 2), std::pair(2, 4)}) {
    drop_traffic(a, fmt::format("10.77.0.{}", b));
    const Result result = run("mnnvbandwidth", "gpuPairs=all");
    EXPECT_THAT(result.findings(), ElementsAre(fmt::format("hang link node{:02}=0 node{:02}=0", a, b)))
        << result;
    EXPECT_THAT(result.measurements("multinode_device_to_device_memcpy_read_sm"), SizeIs(10));
    EXPECT_THAT(result.suspects(), SizeIs(2));
    EXPECT_THAT(json_text(result.json["notices"]), HasSubstr("launched again"));
    EXPECT_THAT(result.devices("Pass"), SizeIs(2));
    on(fmt::format("node{:02}", a), "nft flush ruleset");
  }
}

TEST_F(Transfers, APairThatAbortsItsRankIsALinkNotThatRanksFault) {
  const Result result = run("mnnvbandwidth", "gpuPairs=all", planted("abort_sending_to_rank_0", 2, 1));
  EXPECT_THAT(result.findings(), ElementsAre("error link node01=0 node03=0")) << result;
  EXPECT_THAT(result.devices("Pass"), ElementsAre("node02=0", "node04=0"));
}

TEST_F(Transfers, TheOthersGoOnAndPassWithoutADeadOrCorruptingDevice) {
  for (const auto& [drill, kind] :
       Dictionary{{"crash", "crash"}, {"hang", "hang"}, {"corrupt", "corruption"}}) {
    const Result result = run("mnnvbandwidth", "gpuPairs=all", {"--drill", drill + ":node02"});
    EXPECT_THAT(result.findings(), ElementsAre(::testing::StartsWith(kind))) << result;
    EXPECT_THAT(result.devices("Fail"), ElementsAre("node02=0"));
    EXPECT_THAT(result.devices("Pass"), SizeIs(3));
  }
}

TEST_F(Transfers, ADeadlineKeepsWhatWasMeasuredAndPassesNobody) {
  const Result result =
      run("mnnvbandwidth", "time_to_run=2;bufferSize=1;testSamples=30;testcasePrefixes=multinode", {},
          "node[01-04]=0-1");
  EXPECT_EQ(result.json["status"], "Skip") << result;
  EXPECT_THAT(result.devices("Pass"), IsEmpty());
  EXPECT_GT(result.json["coverage"]["measured"], 0);
  EXPECT_LT(result.json["coverage"]["measured"], result.json["coverage"]["planned"]);
}

TEST_F(Transfers, DemandsOnSpeedAndPathMakeAFail) {
  const Result too_slow = run("mnnvbandwidth", one_case, {"--min-bandwidth", "socket=100000"}, "node[01-02]");
  EXPECT_THAT(too_slow.findings(), ElementsAre("slow ambiguous node01=0 node02=0")) << too_slow;
  EXPECT_EQ(
      run("mnnvbandwidth", one_case, {"--min-bandwidth", "nvlink=100000"}, "node[01-02]").json["status"],
      "Pass");
  EXPECT_THAT(run("mnnvbandwidth", one_case, {"--require-path", "rdma"}, "node[01-02]").findings(),
              ElementsAre("prerequisite host node01=0 node02=0"));
}

TEST_F(Transfers, RacksComeFromAFileAndWhatCannotRunIsWaived) {
  const std::string rack_to_rack =
      "time_to_run=1;buffer_size=65536;testcase=rack_to_rack_bidir_device_to_device_write_ce";
  const Result one_rack = run("nvloom", rack_to_rack);
  EXPECT_EQ(one_rack.json["status"], "Skip") << one_rack;
  EXPECT_THAT(json_text(one_rack.json["coverage"]["waived"]), HasSubstr("two racks"));
  EXPECT_THAT(json_text(one_rack.json["notices"]), HasSubstr("count as one"));

  write(home() / "racks", "node[01-02] left\nnode[03-04] right\n");
  const Result two_racks = run("nvloom", rack_to_rack, {"--racks", "racks"});
  EXPECT_EQ(two_racks.json["status"], "Pass") << two_racks;
  EXPECT_THAT(two_racks.measurements("rack_to_rack_bidir_device_to_device_write_ce"), SizeIs(4));
  EXPECT_THAT(two_racks.measurements("rack_to_rack_bidir_device_to_device_write_ce_total"), SizeIs(1));
  EXPECT_EQ(run("nvloom", "suite=multicast").json["status"], "Skip");
}

TEST_F(Transfers, CollectivesAreVerifiedAndABadContributorIsTraced) {
  const std::string sizes = "min_bytes=256;max_bytes=65536;step_factor=16;iterations=3";
  const Result healthy = run("nccl", sizes, {}, four_hosts);
  ASSERT_EQ(healthy.json["status"], "Pass") << healthy;
  for (const char* collective :
       {"all_reduce", "all_gather", "reduce_scatter", "broadcast", "alltoall", "sendrecv"}) {
    EXPECT_THAT(healthy.measurements(collective), SizeIs(3 * 5)) << collective;
  }
  const auto figures = healthy.measurements("all_reduce");
  EXPECT_NEAR(figures[1]["value"].get<double>() / figures[0]["value"].get<double>(), 2.0 * 4 / 5, 1e-9);

  const Result spoiled = run("nccl", sizes, planted("contribution", 2, 3), four_hosts);
  EXPECT_THAT(spoiled.findings(), ElementsAre("corruption device node02=1")) << spoiled;
}

TEST_F(Transfers, ASlowLinkIsNoHangInACollective) {
  on("node02", "tc qdisc add dev eth0 root tbf rate 16mbit burst 64kb latency 50ms");
  const Result result =
      run("nccl", "collectives=sendrecv;min_bytes=1048576;max_bytes=1048576;iterations=9", {}, "node[01-02]");
  EXPECT_EQ(result.json["status"], "Pass") << result;
}

TEST_F(Transfers, IsolationNamesTheHostThatNoPeerCanReach) {
  drop_traffic(3, "10.77.0.1-10.77.0.4");
  const Result result = run("mnubergemm", "time_to_run=1", {"--isolate"});
  EXPECT_THAT(result.findings(), ElementsAre("hang host node03=0")) << result;
  EXPECT_THAT(result.suspects(), IsEmpty());
  EXPECT_THAT(json_text(result.json["notices"]), HasSubstr("2 rounds"));
  EXPECT_EQ(parse_json(os::read_small_file(home() / ".local/state/mndiag/runs" /
                                           result.json["run"]["id"].get<std::string>() / "result.json")),
            result.json);
}

TEST_F(Transfers, IsolationSaysWhenOnlyTheFullScaleFails) {
  const Result result =
      run("mnubergemm", "time_to_run=1", with(planted("contribution_once", 3, 2), {"--isolate"}));
  ASSERT_THAT(result.findings(), SizeIs(1)) << result;
  EXPECT_THAT(json_text(result.json["findings"]), HasSubstr("only at full scale"));
  EXPECT_THAT(result.devices("Fail"), IsEmpty());
}

}  // namespace
}  // namespace mndiag::test
