// Where the map comes from, and what is said when it does not fit.
#include <fstream>

#include "tests/cluster/slurm_cluster.hpp"
#include "tests/fabric/fabric_runs.hpp"

namespace mndiag::test {
namespace {

class Maps : public OnSlurm {};

TEST_F(Maps, WithoutInfinibandTheMapIsSlurms) {
  start_hosts(4);
  const Result without = mndiag(fabric_run("node[01-04]", "auto"));
  EXPECT_EQ(without.status, 12) << without;
  EXPECT_THAT(without.failure(),
              ::testing::AllOf(HasSubstr("on node01, ibnetdiscover failed"), HasSubstr("Slurm")));

  std::filesystem::create_directory(state() / "slurm");
  write(state() / "slurm/topology.conf",
        "SwitchName=s0 Nodes=node[01-02]\nSwitchName=s1 Nodes=node[03-04]\nSwitchName=top Switches=s[0-1]\n");
  start_slurm(4, {"TopologyPlugin=topology/tree"});
  const Result result = mndiag(fabric_run("node[01-04]", "auto"));
  EXPECT_EQ(result.json["status"], "Pass") << result;
  EXPECT_EQ(result.json["topology"]["source"], "slurm");
  EXPECT_THAT(result.json["topology"]["cables"], SizeIs(6));
  EXPECT_EQ(result.json["hosts"][3]["rack"], "s1");
}

TEST_F(Maps, OneThatDoesNotMatchTheHostsSaysHow) {
  start_hosts(3);
  write(home() / "cables.csv",
        "node01,eth0,leaf1,1\nnode02,eth0,leaf1,2\nnode02,eth7,leaf1,3\nnode09,eth0,leaf1,4\n");
  const Result result = mndiag(fabric_run("node[01-02]=0-1;node03", "cables.csv"));
  EXPECT_THAT(result.json["notices"],
              Contains("The map does not have node03. It has hosts such as 'node09'."))
      << result;
  EXPECT_THAT(result.json["notices"], Contains("The map has adapters that their hosts do not: node02 eth7."));
  EXPECT_THAT(json_text(result.json["coverage"]["waived"]), HasSubstr("node02 eth7, cable to leaf1 port 3"));
  EXPECT_THAT(result.devices("Pass"), SizeIs(4));
  EXPECT_THAT(result.devices("Skip"), ElementsAre("node03=0"));

  const Result none = mndiag(fabric_run("node03", "cables.csv"));
  EXPECT_EQ(none.status, 2);
  EXPECT_THAT(none.failure(), HasSubstr("the network's map has none of the hosts"));
}

class MapsWithoutHosts : public ::testing::Test {
 protected:
  std::string file(const std::string& name, const std::string& text) {
    std::ofstream(folder_.path() / name) << text;
    return folder_.path() / name;
  }
  Result mndiag(const Arguments& arguments) { return mndiag_at(folder_.path(), with(arguments, {"--json"})); }

  std::string three_leaves() {
    return file("topology.conf",
                "SwitchName=leaf1 Nodes=node[1-2]\nSwitchName=leaf2 Nodes=node[3-4]\nSwitchName=leaf3 "
                "Nodes=node[5-6]\n"
                "SwitchName=top Switches=leaf[1-3]\n");
  }

  // Each loss is of a host, its peer and the second at which it was logged.
  Json attribute(const std::vector<std::tuple<int, int, int>>& losses,
                 const std::vector<int>& with_link_down = {}) {
    std::string kernel;
    for (const int host : with_link_down)
      kernel +=
          fmt::format("2026-03-27T14:55:00 node{} kernel: mlx5_core 0000:18:00.0 eth1: Link down\n", host);
    std::string log;
    for (const auto& [host, peer, second] : losses) {
      log += fmt::format(
          "[2026-03-27 14:55:{:02}] node{}:71:93 [0] transport/net_ib.cc:2453 NCCL WARN NET/IB: Got "
          "completion from peer "
          "node{}<37948> with status=12 opcode=0 len=0 vendor err 129 (Send) hca mlx5_0\n",
          second, host, peer);
    }
    return mndiag({"attribute", file("job.out", log), file("kern.log", kernel), "--topology", three_leaves()})
        .json;
  }

 private:
  os::ScratchFolder folder_;
};

TEST_F(MapsWithoutHosts, TheWorkloadAndGroupsByLeafNeedOne) {
  EXPECT_THAT(mndiag({"--hostList", "a;b", "--run", "fabric"}).failure(),
              HasSubstr("needs the network's map"));
  EXPECT_THAT(mndiag({"sweep", "--hostList", "a;b", "--group-by", "leaf"}).failure(),
              HasSubstr("needs the network's map"));
  EXPECT_EQ(json_text(mndiag({"sweep", "--hostList", "node[2-6]", "--group-by", "leaf", "--topology",
                              three_leaves(), "--dry-run"})
                          .json["dry_run"]["groups"]),
            R"([["node2"],["node3","node4"],["node5","node6"]])");
}

TEST_F(MapsWithoutHosts, HostsThatLoseTheirPeersTogetherPointAtTheirSwitch) {
  const Json found = attribute({{1, 3, 1}, {4, 6, 1}, {5, 3, 2}, {2, 4, 3}, {6, 1, 40}});
  EXPECT_EQ(json_text(found["parts"]), R"(["leaf2"])") << found;
  EXPECT_EQ(found["domain"], "network");
  EXPECT_EQ(found["root_cause"]["action"], "none");
  EXPECT_THAT(found["nodes"], IsEmpty());
}

TEST_F(MapsWithoutHosts, LinksThatGoDownTogetherOutweighTheHostThatMostPeersName) {
  const Json found = attribute({{1, 3, 4}, {5, 3, 4}, {6, 3, 5}}, {3, 4});
  EXPECT_EQ(json_text(found["parts"]), R"(["leaf2"])") << found;
  EXPECT_EQ(json_text(attribute({{1, 3, 4}, {5, 3, 4}, {6, 3, 5}}, {3})["nodes"]), R"(["node3"])");
}

TEST_F(MapsWithoutHosts, NoSwitchIsBlamedForOneHostOrForAJobThatIsAllBehindIt) {
  const Json one_host = attribute({{1, 3, 1}, {5, 3, 1}, {6, 3, 2}});
  EXPECT_THAT(one_host["parts"], IsEmpty());
  EXPECT_EQ(json_text(one_host["nodes"]), R"(["node3"])");
  EXPECT_THAT(attribute({{1, 2, 1}, {3, 4, 1}, {5, 6, 1}})["parts"], IsEmpty());
  EXPECT_THAT(attribute({{3, 4, 1}, {4, 3, 1}})["parts"], IsEmpty());
}

}  // namespace
}  // namespace mndiag::test
