#include <set>

#include "results/model/text.hpp"
#include "tests/simulated_gpu/simulated_cluster.hpp"

namespace mndiag::test {
namespace {

class SimulatedTransfers : public OnSimulatedGpus {
 protected:
  Result run(const std::string& hosts, const std::string& workload, const std::string& parameters,
             const Arguments& more = {}) {
    return mndiag(with(
        {"--hostList", hosts, "--json", "--stall-timeout", "4", "--run", workload, "-p", parameters}, more));
  }

  Result nvloom(const std::string& hosts, const std::string& choice, const Arguments& more = {}) {
    return run(hosts, "nvloom", "time_to_run=1;buffer_size=65536;iterations=2;" + choice, more);
  }

  static void expect_all_measured(const Result& result) {
    ASSERT_EQ(result.json["status"], "Pass") << result;
    EXPECT_THAT(result.json["findings"], IsEmpty());
    EXPECT_EQ(result.json["coverage"]["measured"], result.json["coverage"]["planned"]);
  }

  static std::set<std::string> paths_of(const Result& result, const std::string& testcase) {
    std::set<std::string> paths;
    for (const auto& measurement : result.measurements(testcase)) paths.insert(measurement["path"]);
    return paths;
  }

  // Two racks, and a pair within a host.
  const std::string in_a_domain = "node01=0-1;node[03-04]=2";
  const std::string over_a_network = "node[01-02]=0,5";
  const std::string write_ce = "multinode_device_to_device_memcpy_write_ce";
  const std::string one_case = "bufferSize=1;testSamples=1;testcase=" + write_ce;
};

class EverySuite : public SimulatedTransfers, public ::testing::WithParamInterface<const char*> {};

TEST_P(EverySuite, RunsInAnNvlinkDomain) {
  simulate("gb200-nvl");
  const Result result = nvloom(in_a_domain, std::string("suite=") + GetParam());
  expect_all_measured(result);
  EXPECT_THAT(result.json["coverage"]["waived"], IsEmpty());
}

INSTANTIATE_TEST_SUITE_P(Nvloom, EverySuite,
                         ::testing::Values("pairwise", "pairwise-tma", "gpu-to-rack", "fabric-stress",
                                           "all-to-one", "rack-aware-all-to-one", "rack-to-rack", "multicast",
                                           "latency", "egm", "egm-gpu-to-rack"));

TEST_F(SimulatedTransfers, BulkCopiesRunWhereTheGpuAndTheToolkitHaveThem) {
  simulate("gb200-nvl");
  const Result multicast = nvloom(in_a_domain, "suite=multicast-tma");
  if (parse_real(multicast.json["hosts"][0]["libraries"]["cuda"].get<std::string>()) >= 13.1) {
    expect_all_measured(multicast);
  } else {
    EXPECT_THAT(multicast.json["coverage"]["waived"], SizeIs(4)) << multicast;
  }
  simulate("pcie-hosts");
  EXPECT_THAT(nvloom("node01=0-1", "suite=pairwise-tma").json["coverage"]["waived"], SizeIs(4));
}

TEST_F(SimulatedTransfers, EveryCaseOfMnnvbandwidthRunsInADomain) {
  simulate("gb200-nvl");
  // Shared memory comes in blocks of 2 MiB, so at this size there is no padding to hide an overrun.
  const Result result =
      run("node01=0-1;node03=2", "mnnvbandwidth", "bufferSize=2;testSamples=1;testcasePrefixes=multinode");
  expect_all_measured(result);
  EXPECT_THAT(paths_of(result, write_ce), ElementsAre("nvlink"));
}

TEST_F(SimulatedTransfers, HostsWithoutADomainUseNcclAndWaiveWhatNeedsOne) {
  simulate("two-h100-hosts");
  const Result pairs = run(over_a_network, "mnnvbandwidth", one_case);
  expect_all_measured(pairs);
  EXPECT_THAT(paths_of(pairs, write_ce), ElementsAre("nvlink", "rdma"));

  const Result mixed = nvloom(
      over_a_network,
      "allocation_strategy=unique;rich_output;testcase=all_to_one_device_to_device_write_sm "
      "device_to_device_bidir_read_ce latency_device multicast_one_to_all_mc egm_to_egm_unidir_read_ce");
  expect_all_measured(mixed);
  EXPECT_THAT(mixed.json["coverage"]["waived"], SizeIs(3));
  EXPECT_THAT(mixed.measurements("latency_device"), SizeIs(4));
  EXPECT_THAT(mixed.measurements("latency_device_sample"), Not(IsEmpty()));

  EXPECT_THAT(
      run(over_a_network, "mnnvbandwidth", "gpuPairs=all", {"--require-path", "nvlink"}).devices("Fail"),
      SizeIs(4));
}

TEST_F(SimulatedTransfers, OneGpuHasNothingToTransferButRunsCollectives) {
  simulate("workstation");
  EXPECT_EQ(run("node01", "mnnvbandwidth", "").json["status"], "Skip");
  EXPECT_EQ(run("node01", "nccl", "max_bytes=4096;iterations=2").json["status"], "Pass");
}

TEST_F(SimulatedTransfers, BuffersShrinkToFit) {
  simulate("gb200-nvl");
  const Result result =
      nvloom("node01=0-1", "buffer_size=1073741824;iterations=1;testcase=device_to_device_unidir_write_ce");
  expect_all_measured(result);
  EXPECT_THAT(json_text(result.json["notices"]), HasSubstr("shrunk"));
}

TEST_F(SimulatedTransfers, CollectivesRunAndAFlippedContributionIsTraced) {
  const std::string sizes = "max_bytes=65536;step_factor=64;iterations=3";
  simulate("two-h100-hosts");
  const Result healthy = run(over_a_network, "nccl", sizes);
  expect_all_measured(healthy);
  EXPECT_THAT(paths_of(healthy, "alltoall"), ElementsAre("rdma"));

  simulate("two-h100-hosts",
           {"kind='flipped_bit', in='all_reduce', host='node02', gpu=0, after_collectives=7"});
  expect_sole_failure(run(over_a_network, "nccl", sizes), "corruption", "node02=0");
}

TEST_F(SimulatedTransfers, ASlowSenderAndOneLostLinkOfEighteenAreNamed) {
  const std::string five_gpus = "node01=0-1;node[02-04]=2";
  simulate("gb200-nvl", {"kind='slow_link', host='node03', gpu=2, direction='send', factor=0.61"});
  const Result slow = run(five_gpus, "mnnvbandwidth", one_case, {"--fail-slow"});
  EXPECT_THAT(slow.findings(), ElementsAre("slow device node03=2 send")) << slow;
  EXPECT_THAT(json_text(slow.json["findings"]),
              HasSubstr("sends at 61% of its peers' rate and receives normally"));
  EXPECT_THAT(slow.devices("Pass"), SizeIs(4));

  simulate("gb200-nvl", {"kind='nvlink_down', host='node02', gpu=2"});
  const Result degraded = run(five_gpus, "mnnvbandwidth", one_case);
  EXPECT_THAT(degraded.findings("warning"), Contains("slow device node02=2")) << degraded;
  EXPECT_THAT(degraded.codes(), ElementsAre("nvlink-down node02=2"));
}

TEST_F(SimulatedTransfers, ASlowGpuIsNamedEvenWhereTransfersRunTogether) {
  simulate("gb200-nvl", {"kind='slow_link', host='node03', gpu=2, direction='receive'"});
  const Result result = nvloom("node01=0-1;node[02-04]=2", "testcase=bisect_device_to_device_write_ce");
  EXPECT_THAT(result.findings("warning"), ElementsAre("slow device node03=2 receive")) << result;
}

TEST_F(SimulatedTransfers, ACorruptingGpuIsNamedAndItsPartnersAreCleared) {
  simulate("gb200-nvl", {"kind='flipped_bit', in='send', host='node03', gpu=2"});
  const Result pairs = run(in_a_domain, "mnnvbandwidth", one_case);
  EXPECT_THAT(pairs.findings(), ElementsAre("corruption device node03=2 send")) << pairs;
  EXPECT_THAT(pairs.devices("Pass"), SizeIs(3));
  EXPECT_THAT(pairs.json["failed_transfers"], SizeIs(::testing::Ge(3)));

  const Result multicast = nvloom(in_a_domain, "testcase=multicast_all_to_all_mc");
  EXPECT_THAT(multicast.findings(), ElementsAre("corruption device node03=2 send")) << multicast;
}

TEST_F(SimulatedTransfers, AGpuThatDiesIsNamedAndTheSweepGoesOn) {
  simulate("gb200-nvl", {"kind='lost_gpu', host='node03', gpu=2, after_copies=12"});
  const Result result = run(in_a_domain, "mnnvbandwidth", one_case);
  expect_sole_failure(result, "error", "node03=2");
  EXPECT_THAT(result.devices("Pass"), SizeIs(3));
}

TEST_F(SimulatedTransfers, DeadLinksAreTracedToTheGpuOrToThePair) {
  simulate("gb200-nvl", {"kind='dead_link', effect='error', host='node03', gpu=2"});
  const Result gpu = nvloom(in_a_domain, "testcase=all_to_one_device_to_device_write_ce");
  expect_sole_failure(gpu, "error", "node03=2");
  EXPECT_THAT(gpu.devices("Pass"), SizeIs(3));

  simulate("two-h100-hosts", {"kind='dead_link', host='node01', gpu=0, peer_host='node02', peer_gpu=5"});
  const Result pair = run(over_a_network, "mnnvbandwidth", "gpuPairs=all");
  EXPECT_THAT(pair.findings(), ElementsAre("hang link node01=0 node02=5")) << pair;
  EXPECT_THAT(pair.devices("Pass"), SizeIs(2));
}

TEST_F(SimulatedTransfers, AMissingImexChannelIsAPrerequisiteOfItsHostAndNeverASlowerPath) {
  simulate("gb200-nvl", {"kind='no_imex', host='node01'"});
  const Result pairs = run(in_a_domain, "mnnvbandwidth", one_case);
  EXPECT_THAT(pairs.findings(), ElementsAre("prerequisite host node01=0 node01=1")) << pairs;
  EXPECT_THAT(pairs.devices("Pass"), SizeIs(2));
  EXPECT_THAT(paths_of(pairs, write_ce), ElementsAre("nvlink"));
  EXPECT_THAT(mndiag(gpu_run(in_a_domain)).findings(), ElementsAre("prerequisite host node01=0 node01=1"));
}

TEST_F(SimulatedTransfers, IsolationNamesTheHostThatKeepsNcclFromStarting) {
  simulate("gb200-nvl", {"kind='dead_link', host='node03'"});
  const Result result = run("node[01-04]=0", "mnubergemm", "time_to_run=1;activities=allreduce",
                            {"--isolate", "--startup-timeout", "8"});
  EXPECT_EQ(result.status, 15) << result;
  EXPECT_THAT(result.findings(), ElementsAre("hang host node03=0")) << result;
}

TEST_F(SimulatedTransfers, ADrillSlowsOrCorruptsRealTransfers) {
  simulate("gb200-nvl");
  const Result corrupt = run(in_a_domain, "mnnvbandwidth", "gpuPairs=all", {"--drill", "corrupt:node03"});
  EXPECT_THAT(corrupt.devices("Fail"), ElementsAre("node03=2")) << corrupt;
  const Result slow = run(in_a_domain, "mnnvbandwidth", one_case, {"--drill", "slow:node03"});
  EXPECT_THAT(slow.findings("warning"), ElementsAre("slow device node03=2 send")) << slow;
}

}  // namespace
}  // namespace mndiag::test
