#include "results/model/text.hpp"
#include "results/topology/map_files.hpp"
#include "results/triage/gpu_nic.hpp"
#include "results/triage/physical.hpp"
#include "results/triage/run_findings.hpp"
#include "results/triage/triage_result.hpp"
#include "tests/triage/recordings.hpp"

namespace mndiag::test {
namespace {

class PassiveLayers : public ::testing::Test {
 protected:
  [[nodiscard]] triage::LayerResult physical() const {
    triage::Examination layer(triage::Layer::physical);
    for (const auto examine : {triage::examine_ports, triage::examine_gpus, triage::examine_counters})
      examine(hosts, layer);
    return layer.conclude();
  }
  [[nodiscard]] triage::LayerResult scope(bool allow_mixed = false) const {
    triage::Examination layer(triage::Layer::scope);
    triage::examine_scope(hosts, allow_mixed, layer);
    return layer.conclude();
  }
  [[nodiscard]] triage::LayerResult gpu_nic() const {
    triage::Examination layer(triage::Layer::gpu_nic);
    triage::examine_gpu_nic(hosts, {}, layer);
    return layer.conclude();
  }
  void change_all(const std::string& changes) {
    for (auto& host : hosts) change_host(host, changes);
  }
  void add_known_good() {
    hosts.push_back(recorded_hosts(4).back());
    hosts.back().in_job = false;
    hosts.back().known_good = true;
  }

  std::vector<HostFacts> hosts = recorded_hosts(3);
};

TEST_F(PassiveLayers, HealthyHostsPassWithoutAWarningThoughTheirCountersAreNotZero) {
  for (const auto& layer : {scope(), physical(), gpu_nic()}) {
    EXPECT_EQ(layer.status, Status::Pass) << layer.reason;
    EXPECT_THAT(layer.findings, IsEmpty());
  }
}

TEST_F(PassiveLayers, ADownRailIsNamedOnceAndLeavesItsGpuFarFromAnAdapter) {
  change_host(hosts[1], recording("down-rail.sysfs"));
  EXPECT_EQ(physical().reason, "node02: port mlx5_1:1 is DOWN (Polling), and is up on 2 other hosts");
  EXPECT_THAT(gpu_nic().reason,
              HasSubstr("node02: the nearest active adapter of GPU 1 is on another NUMA node"));
}

TEST_F(PassiveLayers, PortsThatAreDownOnAllTheHostsOfALeafAreThatLeafsFault) {
  hosts = recorded_hosts(4);
  for (auto& host : hosts) host.inventory.port_names = {{"mlx5_0:1"}, {"mlx5_1:1"}};
  const auto findings_by = [&](const std::string& cables) {
    triage::Examination layer(triage::Layer::physical);
    triage::examine_ports_by_map(hosts, topology::parse_map({"map", cables}, {}), layer);
    return layer.conclude().findings;
  };
  const std::string live = "node01,mlx5_1,leaf1,1\nnode02,mlx5_1,leaf1,2\n";
  const std::string saved = live + "node03,mlx5_1,leaf2,1\nnode04,mlx5_1,leaf2,2\n";
  change_host(hosts[2], recording("down-rail.sysfs"));
  EXPECT_TRUE(findings_by(saved).at(0).convicts());

  change_host(hosts[3], recording("down-rail.sysfs"));
  ASSERT_THAT(findings_by(saved), SizeIs(1));
  EXPECT_EQ(findings_by(saved)[0].message, "leaf2: its ports to node[03-04] are all down");
  EXPECT_FALSE(findings_by(saved)[0].convicts());
  EXPECT_TRUE(findings_by(live).at(0).is_among_switches());
}

TEST_F(PassiveLayers, APortThatIsDownEverywhereFailsOnlyAgainstAKnownGoodHost) {
  change_all(recording("down-rail.sysfs"));
  EXPECT_EQ(physical().status, Status::Pass);
  EXPECT_THAT(physical().findings, SizeIs(1));
  add_known_good();
  EXPECT_THAT(blamed_in(physical()), ElementsAre("host node01 node02 node03"));
}

TEST_F(PassiveLayers, PortsWithoutASubnetManagerFail) {
  change_all("$PORT0/state: 2: INIT");
  EXPECT_THAT(physical().findings.at(0).next_step, HasSubstr("subnet manager"));
  EXPECT_EQ(physical().status, Status::Fail);
}

TEST_F(PassiveLayers, AHalfRatePortIsNamed) {
  change_host(hosts[2], recording("half-rate.sysfs"));
  EXPECT_EQ(physical().reason, "node03: port mlx5_1:1 runs at 200 Gb/s, against 400 on other hosts");
  change_host(hosts[2], "class/net/eth0/speed: 1000");
  EXPECT_EQ(physical().reason, "node03: port eth0 runs at 1 Gb/s, against 25 on other hosts");
}

TEST_F(PassiveLayers, RisingSymbolErrorsFailAndAStrayOneWarns) {
  hosts[0].hardware_after = recorded_hardware(recording("symbol-errors.sysfs"));
  EXPECT_EQ(physical().reason, "node01: on port mlx5_0:1, symbol_error rose by 1837");
  hosts[0].hardware_after = recorded_hardware("$PORT0/counters/symbol_error: 4");
  EXPECT_EQ(physical().status, Status::Pass);
  EXPECT_THAT(physical().findings, SizeIs(1));
  hosts[0].hardware_after = recorded_hardware("$GPU0/aer_dev_correctable: BadTLP 900\\nTOTAL_ERR_COR 900");
  EXPECT_THAT(physical().reason, HasSubstr("0000:18:00.0, aer_dev_correctable rose by 900"));
}

TEST_F(PassiveLayers, CountersThatCouldNotHaveRisenAreNoPass) {
  change_host(hosts[0], "$PORT0/counters/symbol_error: 65535");
  hosts[1].was_loaded = false;
  hosts[2].hardware_after.reset();
  EXPECT_EQ(physical().status, Status::Skip);
  EXPECT_THAT(physical().not_checked, SizeIs(3));
}

TEST_F(PassiveLayers, ANarrowPcieLinkIsNamedWhereverItIsOnThePath) {
  change_host(hosts[1], recording("narrow-pcie.sysfs"));
  EXPECT_EQ(physical().reason, "node02 GPU 1: its PCIe link runs at x8 instead of x16");
  EXPECT_THAT(physical().findings.at(0).devices, ElementsAre("node02=1"));
  change_host(hosts[1], "$SWITCH0/current_link_width: 4");
  EXPECT_EQ(physical().reason,
            "node02: the PCIe link of the switch above GPU 0 (0000:16:00.0) runs at x4 instead of x16");
  change_host(hosts[1], "$NIC0/current_link_speed: 8.0 GT/s PCIe");
  EXPECT_EQ(physical().reason, "node02: the PCIe link of mlx5_0 runs at Gen3 instead of Gen5");
}

TEST_F(PassiveLayers, LanesThatEveryBoardLacksAreOnlyAWarning) {
  change_all("$GPU0/current_link_width: 1\n$GPU1/current_link_width: 1");
  EXPECT_EQ(physical().status, Status::Pass);
}

TEST_F(PassiveLayers, AGpusPcieGenerationCountsOnlyUnderLoad) {
  change_host(hosts[0], "$GPU0/current_link_speed: 2.5 GT/s PCIe");
  EXPECT_EQ(physical().status, Status::Skip);
  hosts[0].speeds_under_load["0000:18:00.0"] = {2.5, 32};
  EXPECT_EQ(physical().status, Status::Pass);
  hosts[0].speeds_under_load["0000:18:00.0"] = {8, 8};
  EXPECT_EQ(physical().reason, "node01 GPU 0: its PCIe link runs at Gen3 instead of Gen5");
}

TEST_F(PassiveLayers, ALostNvlinkIsNamedButCardsWithoutABridgeAreNot) {
  for (auto& host : hosts) host.inventory.devices[1].active_nvlinks = 0;
  hosts[2].inventory.devices[0].active_nvlinks = 17;
  EXPECT_EQ(physical().reason, "node03 GPU 0: 17 NVLinks are up, where others of its model have 18");
}

TEST_F(PassiveLayers, TheOddHostIsNamedAndATieIsAmbiguous) {
  hosts[1].software.settings["NCCL_IB_DISABLE"] = "1";
  hosts[2].software.settings["NCCL_DEBUG"] = "INFO";
  EXPECT_EQ(scope().reason, "node02: NCCL_IB_DISABLE is 1, against unset on node[01,03]");
  EXPECT_EQ(scope(true).status, Status::Pass);
  hosts.pop_back();
  EXPECT_THAT(blamed_in(scope()), ElementsAre(::testing::StartsWith("ambiguous")));
}

TEST_F(PassiveLayers, FirmwareIsAWarningAmongPeersAndAnErrorAgainstKnownGoodHosts) {
  for (const int host : {0, 1})
    change_host(hosts[host], "$HCA0/fw_ver: 28.40.1000\n$HCA1/fw_ver: 28.40.1000");
  EXPECT_EQ(scope().status, Status::Pass);
  EXPECT_THAT(scope().findings.at(0).hosts, ElementsAre("node03"));
  add_known_good();
  EXPECT_EQ(scope().reason,
            "node[01-02]: adapter firmware is 28.40.1000, against 28.39.1002 on known-good node04");
}

TEST_F(PassiveLayers, MissingGpuDirectFailsAndUnknownIsNoPass) {
  hosts[0].software.gpudirect = GpuDirect::unknown;
  EXPECT_EQ(gpu_nic().status, Status::Skip);
  hosts[1].software.gpudirect = GpuDirect::none;
  EXPECT_THAT(blamed_in(gpu_nic()), ElementsAre("host node02"));
}

TEST_F(PassiveLayers, WhatChangedSinceTheBaselineBecomesARollbackCriterion) {
  const baselines::Context baseline{.model = "H100", .versions = {{"driver", "570.86"}, {"nccl", "2.26.2"}}};
  triage::TriageResult result{.layers = {{.name = "transport", .status = Status::Fail}},
                              .changes = triage::changes_since(baseline, hosts, {{"NCCL_ALGO", "Tree"}})};
  EXPECT_EQ(describe(result.changes), "driver 570.86 -> 580.95.05; NCCL_ALGO (unset) -> Tree");
  triage::draw_conclusions(result);
  EXPECT_THAT(result.rollback.at(0),
              HasSubstr("Roll driver back from 580.95.05 to 570.86 if transport passes"));
}

TEST(RecordedSysfs, ARocePortUsesItsRoutedAddress) {
  const auto hardware = recorded_hardware(
      "$PORT0/link_layer: Ethernet\n"
      "$PORT0/gid_attrs/types/1: RoCE v2\n$PORT0/gids/1: fe80:0000:0000:0000:0a88:c2ff:fe12:3456\n"
      "$PORT0/gid_attrs/types/2: IB/RoCE v1\n$PORT0/gids/2: 0000:0000:0000:0000:0000:ffff:0a00:0001\n"
      "$PORT0/gid_attrs/types/3: RoCE v2\n$PORT0/gids/3: 0000:0000:0000:0000:0000:ffff:0a00:0001");
  EXPECT_EQ(hardware.rdma_ports.at(0).gid_index, 3);
  EXPECT_EQ(hardware.rdma_ports.at(1).gid_index, std::nullopt);
}

TEST(Conclusions, TuningWaitsUntilEveryLayerBelowIsCleared) {
  triage::Examination layer(triage::Layer::collectives);
  triage::Examination selection(triage::Layer::nccl_selection);
  triage::hand_over_findings(
      {.findings = {locate(finding_of(FaultCode::socket_fallback, "sockets"), {"a=0"}, Backend::cuda)}}, "",
      {layer, layer, &selection});
  const Finding fallback = selection.conclude().findings.at(0);
  for (const Status below : {Status::Pass, Status::Skip, Status::Fail}) {
    triage::TriageResult result{
        .layers = {{.name = "transport", .status = below},
                   {.name = "gpu-nic", .applies = false},
                   {.name = "nccl-selection", .status = Status::Fail, .findings = {fallback}}}};
    triage::draw_conclusions(result);
    EXPECT_EQ(result.first_bad_layer, below == Status::Fail ? "transport" : "nccl-selection");
    EXPECT_EQ(contains(encode(result), "NCCL_"), below == Status::Pass);
    EXPECT_EQ(result.tuning.empty(), below != Status::Pass);
  }
}

}  // namespace
}  // namespace mndiag::test
