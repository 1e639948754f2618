// The switches' side, with real opensm and infiniband-diags on ibsim. The transfers go over Ethernet.
#include "tests/fabric/fabric_runs.hpp"

namespace mndiag::test {
namespace {

class OnIbsim : public OnCluster {
 protected:
  // node01 and node02 are on leaf1, and the others have a leaf each.
  void start_fabric(std::pair<int, int> narrow = {}) {
    start_hosts(5);
    write(state() / "net", ibsim_network({{"node01 mlx5_0", "node02 mlx5_0", "storage1 mlx5_0"},
                                          {"node03 mlx5_0"},
                                          {"node04 mlx5_0"},
                                          {"node05 mlx5_0"}},
                                         narrow));
    infiniband({"up", "net"});
  }

  std::string infiniband(const Arguments& arguments) {
    return cluster_tool(state(), "infiniband.sh", arguments);
  }
  void tell(const std::string& command) { infiniband({"tell", command}); }
  void save_map() { write(home() / "saved", infiniband({"run", "ibnetdiscover"})); }

  static Arguments by_map(const std::string& map) { return fabric_run("node[01-05]", map); }

  // These hosts share two processors, so how fast their transfers are says nothing about the simulated
  // fabric.
  static std::vector<std::string> faults_in(const Result& result) {
    std::vector<std::string> named = parts_named(result);
    std::erase_if(named, [](const std::string& one) { return one.starts_with("slow-transfer"); });
    return named;
  }
  static std::string messages_in(const Result& result) { return json_text(result.json["findings"]); }
};

TEST_F(OnIbsim, TheMapIsDiscoveredWithItsRoutesAndCanBeGivenBack) {
  start_fabric();
  const Result result = mndiag(by_map("auto"));
  EXPECT_EQ(result.json["status"], "Pass") << result;
  EXPECT_THAT(faults_in(result), IsEmpty());
  EXPECT_THAT(result.json["topology"]["nodes"], SizeIs(11));
  EXPECT_THAT(result.json["topology"]["cables"], SizeIs(13));
  EXPECT_EQ(result.json["topology"]["counter_readings"], 2);
  EXPECT_THAT(parse_json(os::read_small_file(newest_run() / "plan.json"))["topology"]["nodes"][0]["routes"],
              Not(IsEmpty()));

  std::filesystem::copy_file(newest_run() / "topology.csv", home() / "kept.csv");
  tell(R"(Unlink "leaf3"[5])");
  EXPECT_THAT(faults_in(mndiag(by_map("kept.csv"))),
              ElementsAre("cable-missing cable: leaf3 port 5, cable to spine1 port 3"));
}

TEST_F(OnIbsim, ErrorsFromBeforeAreAWarningAndSaturatedCountersAreSaidToBeSo) {
  start_fabric();
  tell(R"(PerformanceSet "leaf4"[6] PortCounters.SymbolErrorCounter=500)");
  tell(R"(PerformanceSet "node03 mlx5_0"[1] PortCounters.LinkDownedCounter=255)");
  tell(R"(PerformanceSet "leaf1"[5] PortCounters.PortXmitDiscards=9000)");
  const Result result = mndiag(by_map("auto"));
  EXPECT_THAT(faults_in(result),
              ::testing::UnorderedElementsAre("port-errors cable: leaf4 port 6, cable to spine2 port 4",
                                              "port-errors cable: node03 mlx5_0, cable to leaf2 port 1"))
      << result;
  EXPECT_THAT(messages_in(result), HasSubstr("at leaf4 port 6, symbol_error was already 500"));
  EXPECT_THAT(messages_in(result), HasSubstr("link_downed is saturated at 255"));
  EXPECT_EQ(result.json["status"], "Pass");
}

// A stopped rank holds the run, so the errors come between the two readings however slow this test is.
TEST_F(OnIbsim, ACounterThatRisesAndACableThatGoesDownUnderTheLoadAreNamed) {
  start_fabric();
  Running running = start_mndiag(with(by_map("auto"), {"-p", "time_to_run=5", "--stall-timeout", "120"}));
  await_load(5);
  const std::string rank = pid_of_rank(1);
  on("node02", "kill -STOP " + rank);
  tell(R"(PerformanceSet "spine2"[4] PortCounters.SymbolErrorCounter=500)");
  tell(R"(Unlink "leaf2"[5])");
  on("node02", "kill -CONT " + rank);
  const Result result = finish(running);
  EXPECT_THAT(faults_in(result),
              ::testing::UnorderedElementsAre("port-errors cable: leaf4 port 6, cable to spine2 port 4",
                                              "port-down cable: leaf2 port 5, cable to spine1 port 2"))
      << result;
  EXPECT_THAT(messages_in(result), HasSubstr("at spine2 port 4, symbol_error rose by 500"));
  EXPECT_THAT(result.suspects(), ElementsAre("node03=0", "node05=0"));
  EXPECT_THAT(result.devices("Fail"), IsEmpty());
}

TEST_F(OnIbsim, ACutUplinkIsNamedByTheSavedMapOrElseByItsPeers) {
  start_fabric();
  save_map();
  tell(R"(Unlink "leaf4"[6])");
  const Result result = mndiag(by_map("saved"));
  EXPECT_THAT(faults_in(result), ElementsAre("cable-missing cable: leaf4 port 6, cable to spine2 port 4"))
      << result;
  EXPECT_EQ(result.json["status"], "Fail");
  EXPECT_THAT(result.devices("Fail"), IsEmpty());
  EXPECT_THAT(faults_in(mndiag(by_map("auto"))), ElementsAre("cable-missing cable: leaf4, cable to spine2"));
}

TEST_F(OnIbsim, ANarrowLinkIsNamed) {
  start_fabric({2, 1});
  const Result result = mndiag(by_map("auto"));
  EXPECT_THAT(faults_in(result), ElementsAre("port-slow cable: leaf2 port 5, cable to spine1 port 2"))
      << result;
  EXPECT_THAT(messages_in(result), HasSubstr("it runs at 1xSDR, and its peers at 4xSDR"));
}

TEST_F(OnIbsim, ASpineThatIsGoneIsOneFindingAndAMovedCableIsAWarning) {
  start_fabric();
  save_map();
  tell(R"(Unlink "spine2")");
  tell(R"(Unlink "node02 mlx5_0"[1])");
  tell(R"(Link "node02 mlx5_0"[1] "leaf2"[2])");
  eventually("opensm has taken the cable up", [&] {
    return !contains(infiniband({"run", "iblinkinfo", "--line"}), "Initialize/") &&
           !contains(infiniband({"run", "iblinkinfo", "--line"}), "Armed/");
  });
  const Result result = mndiag(by_map("saved"));
  EXPECT_THAT(faults_in(result), ElementsAre("cable-missing switch: spine2",
                                             "cable-moved cable: node02 mlx5_0, cable to leaf2 port 2"))
      << result;
  EXPECT_THAT(messages_in(result), HasSubstr("the saved map has node02 mlx5_0, cable to leaf1 port 2"));
}

TEST_F(OnIbsim, ASweepGroupsByTheLeavesThatItDiscovers) {
  start_fabric();
  const Result result = mndiag(with({"sweep", "--topology", "auto"}, cpu_run("node[01-03]")));
  EXPECT_EQ(result.json["status"], "Pass") << result;
  std::vector<std::string> groups;
  for (const auto& run : result.json["runs"]) groups.push_back(join(run["hosts"], ","));
  EXPECT_THAT(groups, ::testing::UnorderedElementsAre("node01,node02", "node03"));
}

}  // namespace
}  // namespace mndiag::test
