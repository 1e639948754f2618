// Faults are planted in the switches of a routed network of namespaces; see cluster/fabric.sh.
#include "tests/fabric/fabric_runs.hpp"

namespace mndiag::test {
namespace {

using ::testing::EndsWith;

// Two hosts on each of four leaves, under two spines.
class OnLeavesAndSpines : public OnCluster {
 protected:
  void start_network(const std::string& routing) {
    start_hosts(8);
    network({"up", "4", "2", routing});
  }

  void network(const Arguments& arguments) { cluster_tool(state(), "fabric.sh", arguments); }

  void slow_uplinks_of(const std::string& leaf) {
    for (const char* port : {"up1", "up2"}) network({"rate", leaf, port, "8mbit"});
  }

  // The switch keeps its links up, so that nobody routes around it.
  void drop_at(const std::string& at, const std::string& which) {
    network({"on", at, "nft",
             "add table ip t; add chain ip t c { type filter hook forward priority 0; }; add rule ip t c " +
                 which + " drop"});
  }

  Result run(const Arguments& more = {}) { return mndiag(with(run_by("cables.csv"), more)); }

  // Several of these transfers fit in a sample at 8 Mbit/s. The rate of a single one wanders by a factor of
  // two.
  static Arguments run_by(const std::string& map) {
    return with(fabric_run("node[01-08]", map), {"-p", "buffer_size=32K;iterations=16"});
  }
};

class RoutedNetwork : public OnLeavesAndSpines, public ::testing::WithParamInterface<const char*> {
 protected:
  void SetUp() override {
    OnCluster::SetUp();
    if (!IsSkipped() && !HasFailure()) start_network(GetParam());
  }

  static bool knows_routes() { return GetParam() == std::string("fixed"); }
};
INSTANTIATE_TEST_SUITE_P(Routes, RoutedNetwork, ::testing::Values("fixed", "ecmp"),
                         [](const auto& routing) { return std::string(routing.param); });

TEST_P(RoutedNetwork, UplinksOfHalfTheHostsSpeedByDesignAreNoFault) {
  for (const char* leaf : {"leaf1", "leaf2", "leaf3", "leaf4"}) {
    for (const char* port : {"up1", "up2"}) network({"rate", leaf, port, "20mbit"});
  }
  on("head", "sed -i '/^leaf/s/40m/20m/' /home/labuser/cables.csv");
  const Result result = run({"--fail-slow"});
  EXPECT_EQ(result.json["status"], "Pass") << result;
  EXPECT_THAT(result.json["coverage"]["waived"], IsEmpty());
  for (const char* testcase : {"within_leaf", "between_leaves", "full_uplinks"}) {
    ASSERT_THAT(result.measurements(testcase), Not(IsEmpty()));
    EXPECT_EQ(result.measurements(testcase)[0]["from_adapter"], "eth1");
    EXPECT_EQ(result.measurements(testcase)[0]["to_adapter"], "eth1");
  }
}

TEST_P(RoutedNetwork, AHostsSlowCableIsNamedWithBothEnds) {
  network({"rate", "node03", "eth1", "8mbit"});
  const Result result = run({"--fail-slow"});
  EXPECT_THAT(parts_named(result), ElementsAre("slow-transfer cable: node03 eth1, cable to leaf2 port swp1"))
      << result;
  EXPECT_THAT(result.suspects(), ElementsAre("node03=0"));
  EXPECT_THAT(result.devices("Pass"), SizeIs(7));
}

TEST_P(RoutedNetwork, ALeafsSlowUplinksAreThatLeafAndItsHostsAreNeitherFailedNorRepaired) {
  slow_uplinks_of("leaf2");
  const Result result = run({"--fail-slow"});
  ASSERT_THAT(parts_named(result), ElementsAre("slow-transfer switch: leaf2")) << result;
  EXPECT_THAT(result.json["findings"][0]["message"].get<std::string>(), HasSubstr("leaf2's uplinks carry"));
  EXPECT_THAT(result.suspects(), ElementsAre("node03=0", "node04=0"));
  EXPECT_THAT(result.devices("Pass"), SizeIs(6));
  EXPECT_EQ(mndiag({"show", "last", "--replay", "--json"}).json["findings"], result.json["findings"]);
  EXPECT_THAT(mndiag({"show", "last", "--format", "html"}).out,
              ::testing::ContainsRegex("class=\"switch bad\"[^>]*><title>leaf2<"));

  const Result repair = mndiag({"repair", "--from", "last", "--json"});
  ASSERT_THAT(repair.json["actions"], SizeIs(2)) << repair;
  for (const auto& action : repair.json["actions"]) EXPECT_EQ(action["action"], "none");

  EXPECT_EQ(mndiag({"export", "last", "--archive", "parts.tar.gz"}).status, 0);
  EXPECT_THAT(on("head", "tar -xOzf /home/labuser/parts.tar.gz --wildcards '*/network/*'"),
              ::testing::AllOf(HasSubstr("leaf2,up1,spine1,swp2,40m"), HasSubstr("leaf2's uplinks carry")));
}

TEST_P(RoutedNetwork, ADeadSpineIsNamedOrElseTheSpinesThatCannotBeToldApart) {
  drop_at("spine2", "");
  const Result result = run({"--stall-timeout", "3"});
  EXPECT_THAT(parts_named(result),
              ElementsAre(knows_routes() ? "hang switch: spine2" : "hang ambiguous: spine1; spine2"))
      << result;
  EXPECT_EQ(result.json["status"], "Fail");
  EXPECT_THAT(result.devices("Fail"), IsEmpty());
}

// TCP either crawls or stalls.
TEST_P(RoutedNetwork, ALossyUplinkIsNamedOrElseItsLeafsUplinks) {
  drop_at("spine1", "iifname swp3 meta length gt 1000 numgen inc mod 3 0");
  const Result result = run({"--fail-slow"});
  const std::string cable = "leaf3 port up1, cable to spine1 port swp3";
  EXPECT_THAT(parts_named(result),
              ElementsAre(EndsWith(knows_routes() ? " cable: " + cable
                                                  : " ambiguous: " + cable +
                                                        "; leaf3 port up2, cable to spine2 port swp3")))
      << result;
  EXPECT_THAT(result.devices("Fail"), IsEmpty());
  EXPECT_THAT(result.suspects(), ElementsAre("node05=0", "node06=0"));
}

TEST_F(OnLeavesAndSpines, SlurmsMapARackFileAndAMinimumNameTheLeafToo) {
  start_network("fixed");
  slow_uplinks_of("leaf2");
  std::string tree = "SwitchName=top Switches=leaf[1-4]\n";
  std::string racks;
  for (int leaf = 1; leaf <= 4; ++leaf) {
    tree += fmt::format("SwitchName=leaf{} Nodes=node0[{}-{}]\n", leaf, 2 * leaf - 1, 2 * leaf);
    racks += fmt::format("node0[{}-{}] leaf{}\n", 2 * leaf - 1, 2 * leaf, leaf);
  }
  write(home() / "topology.conf", tree);
  write(home() / "racks", racks);
  for (const Arguments& arguments : {run_by("topology.conf"), with(run_by(""), {"--racks", "racks"})}) {
    const Result result = mndiag(arguments);
    EXPECT_THAT(parts_named(result), ElementsAre("slow-transfer switch: leaf2")) << result;
    EXPECT_EQ(result.json["status"], "Pass");
  }
  const Result strict = run({"--min-bandwidth", "0.002"});
  EXPECT_THAT(parts_named(strict), ElementsAre("slow-transfer switch: leaf2", "slow-transfer switch: leaf2"))
      << strict;
  EXPECT_EQ(strict.json["status"], "Fail");
  EXPECT_THAT(strict.devices("Fail"), IsEmpty());
}

TEST_F(OnLeavesAndSpines, OtherNetworksInTheListDoNotKeepTheUplinksFromBeingTested) {
  start_network("fixed");
  on("head",
     "for n in 1 2 3 4 5 6 7 8; do echo node0$n,bmc,oob,$n,1G; echo node0$n,eth0,office,$n,1G; done "
     ">>/home/labuser/cables.csv");
  const Result result = run();
  EXPECT_EQ(result.json["status"], "Pass") << result;
  EXPECT_THAT(result.measurements("full_uplinks_retest"), Not(IsEmpty()));
  EXPECT_THAT(json_text(result.json["coverage"]["waived"]), HasSubstr("no transfer crossed 16 cables"));
}

TEST_F(OnLeavesAndSpines, TrafficThatMissesTheMapPassesNobody) {
  start_network("fixed");
  const Result result = run({"--env", "OMPI_MCA_btl_tcp_if_include=eth0"});
  EXPECT_EQ(result.json["status"], "Skip") << result;
  EXPECT_THAT(result.out, HasSubstr("does not cross the network of the map"));
  EXPECT_THAT(result.json["findings"], IsEmpty());
}

TEST_F(OnLeavesAndSpines, QualifyNamesTheLeafAndFailsNoHostBehindIt) {
  start_network("fixed");
  slow_uplinks_of("leaf2");
  const Arguments common{"--hostList", "node[01-06]", "--backend", "cpu",
                         "--json",     "--topology",  "cables.csv"};
  const Result qualified =
      mndiag(with({"qualify", "--level", "quick", "--tolerate", "slow-compute", "-p",
                   "fabric.buffer_size=32K;fabric.iterations=16;memory.size=8M;bufferSize=1;max_bytes=64K"},
                  common));
  EXPECT_THAT(parts_named(qualified), Contains("slow-transfer switch: leaf2")) << qualified;
  for (const auto& host : qualified.json["hosts"]) {
    if (host["hostname"] == "node03" || host["hostname"] == "node04") {
      EXPECT_EQ(host["status"], "Skip");
    }
  }
}

TEST_F(OnLeavesAndSpines, TriageNamesTheCableAndKeepsTheMap) {
  start_hosts(4);
  network({"up", "2", "1", "fixed"});
  network({"rate", "node03", "eth1", "8mbit"});
  Running running = start_mndiag(
      {"triage", "--hostList", "node[01-04]", "--backend", "cpu", "--json", "--topology", "cables.csv", "-p",
       "max_bytes=64K;fabric.buffer_size=32K;mnnvbandwidth.bufferSize=1", "--archive", "triage.tar.gz"});
  // Only rates this low are steady on busy processors, but the next step would take minutes at them.
  eventually("the map's transfers have ended", [&] {
    return !on("head", "find /home/labuser/.local/state -name result.json 2>/dev/null || :").empty();
  });
  for (const char* leaf : {"leaf1", "leaf2"}) {
    for (const char* port : {"swp1", "swp2", "up1"}) network({"rate", leaf, port, "10gbit"});
  }
  const Result result = finish(running);
  EXPECT_EQ(result.json["first_bad_layer"], "transport") << result;
  EXPECT_THAT(parts_named(result), Contains("slow-transfer cable: node03 eth1, cable to leaf2 port swp1"));
  EXPECT_THAT(on("head", "tar -xOzf /home/labuser/triage.tar.gz --wildcards '*/given/*topology.csv'"),
              HasSubstr("node03,eth1,leaf2,swp1"));
  EXPECT_THAT(on("head", "tar -xOzf /home/labuser/triage.tar.gz --wildcards '*/runs/*/result.json'"),
              ::testing::AllOf(HasSubstr(R"("fabric.buffer_size": 32768)"),
                               HasSubstr(R"("mnnvbandwidth.bufferSize": 1,)")));
}

}  // namespace
}  // namespace mndiag::test
