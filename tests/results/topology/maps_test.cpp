#include <fmt/format.h>
#include <gmock/gmock.h>

#include <filesystem>
#include <set>

#include "results/model/nccl_transport.hpp"
#include "results/model/text.hpp"
#include "results/rendering/csv.hpp"
#include "results/topology/cable_checks.hpp"
#include "results/topology/comparison.hpp"
#include "results/topology/hosts.hpp"
#include "results/topology/map_files.hpp"
#include "results/topology/paths.hpp"
#include "tests/results/usage_error.hpp"

namespace mndiag::topology {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

std::string captured(const std::string& program) {
  return read_map_file(std::filesystem::path(__FILE__).parent_path() / "captured" / (program + ".txt")).text;
}

Topology map_in(const std::string& text) { return parse_map({"map", text}, {"node01", "node02"}); }

std::vector<std::string> cables_in(const Topology& map) {
  std::vector<std::string> names;
  for (const Cable& cable : map.cables)
    names.push_back(fmt::format("{} at {}", map.name_of(cable), cable.gigabits));
  return names;
}

int node_named(const Topology& map, const std::string& name) {
  return static_cast<int>(std::ranges::find(map.nodes, name, &FabricNode::name) - map.nodes.begin());
}

std::vector<std::string> messages_about(const Topology& map) {
  std::vector<std::string> messages;
  for (const auto& fault : check_cables(Graph(map))) messages.push_back(fault.finding.message);
  return messages;
}

TEST(Maps, TheSwitchesTablesGiveThePathThatIbtracertDoes) {
  const Topology map = map_in(captured("ibnetdiscover") + captured("dump_fts"));
  ASSERT_EQ(map.cables.size(), 16);
  const Graph graph(map);
  Paths paths(graph);
  std::vector<Hop> hops;
  paths.trace(node_named(map, "node01 mlx5_0"), node_named(map, "node08 mlx5_0"), hops);
  std::vector<std::string> names;
  for (const Hop hop : hops) names.push_back(cable_name(graph, hop.segment));
  EXPECT_THAT(names,
              ElementsAre("node01 mlx5_0, cable to leaf1 port 1", "leaf1 port 6, cable to spine2 port 1",
                          "leaf4 port 6, cable to spine2 port 4", "node08 mlx5_0, cable to leaf4 port 2"));
}

TEST(Maps, TablesAreNotTakenForThePathsWhereSwitchesMayRouteAdaptively) {
  Topology map = map_in(captured("ibnetdiscover"));
  EXPECT_TRUE(routes_are_fixed(map, "auto"));
  map.cables[3].rate = "4xNDR";
  EXPECT_FALSE(routes_are_fixed(map, "auto"));
  EXPECT_TRUE(routes_are_fixed(map, "fixed"));
}

TEST(Maps, TheSwitchesReadingsAreTiedToCables) {
  Topology map = parse_infiniband(captured("ibnetdiscover") + captured("ibqueryerrors"));
  map.is_live = true;
  EXPECT_THAT(
      messages_about(map),
      ElementsAre("leaf4 port 6, cable to spine2 port 4: at leaf4 port 6, symbol_error was already 500",
                  "leaf2 port 5, cable to spine1 port 2: it runs at 1xSDR, and its peers at 4xSDR"));
}

Topology live_map(const std::string& text) {
  Topology map = parse_infiniband(text);
  map.is_live = true;
  map.counter_readings = 1;
  return map;
}

// Without the nodes whose names have one of these.
Topology without(const Topology& map, const std::vector<std::string>& names) {
  std::vector<bool> kept;
  for (const auto& node : map.nodes)
    kept.push_back(
        std::ranges::none_of(names, [&](const std::string& name) { return contains(node.name, name); }));
  return with_only(map, kept);
}

TEST(Maps, APortThatGivesNoCountersHidesOnlyItsOwn) {
  const std::string failure =
      "ibwarn: [9] print_errors: IB_GSI_PORT_COUNTERS query failed on {}, Lid {} port 255\n";
  const auto after = [&](const std::string& warning) {
    Topology map = live_map(captured("ibnetdiscover") + warning);
    note_later_reading(map, live_map(captured("ibnetdiscover") + captured("ibqueryerrors")));
    return messages_about(map).at(0);
  };
  EXPECT_THAT(after(fmt::format(fmt::runtime(failure), "leaf3", 4)), HasSubstr("symbol_error rose by 500"));
  EXPECT_THAT(after(fmt::format(fmt::runtime(failure), "leaf4", 6)),
              HasSubstr("symbol_error was already 500"));
}

TEST(Maps, AReadingFromAHostThatIsCutOffTakesNoCableDown) {
  const Topology whole = without(live_map(captured("ibnetdiscover")), {"leaf2", "node03", "node04"});
  Topology map = whole;
  note_later_reading(map, without(whole, {"spine", "leaf3", "leaf4"}));
  EXPECT_THAT(messages_about(map), IsEmpty());
  note_later_reading(map = whole, without(whole, {"spine2"}));
  EXPECT_THAT(messages_about(map),
              ElementsAre("spine2: the switch went down under the load with its 3 cables"));
}

TEST(Maps, ALeafThatIsGoneNamesItsHosts) {
  const Topology saved = parse_infiniband(captured("ibnetdiscover"));
  const Topology map =
      *compare_with_saved(without(live_map(captured("ibnetdiscover")), {"leaf2", "node03", "node04"}), saved);
  const auto faults = check_cables(Graph(map));
  ASSERT_EQ(faults.size(), 1);
  EXPECT_THAT(faults[0].finding.parts, ElementsAre("leaf2"));
  EXPECT_THAT(faults[0].hosts, ElementsAre("node03", "node04"));
}

TEST(Maps, APortThatIsDownIsMissedInALiveMapThatHasItOnTheOtherHosts) {
  std::vector<PlannedHost> hosts{{"node05"}, {"node06"}, {"node07"}};
  for (auto& host : hosts) host.inventory.port_names = {{"mlx5_0:1"}, {"mlx5_9:1"}};
  std::vector<std::string> notices;
  Topology map = adapters_of_hosts(without(live_map(captured("ibnetdiscover")), {"node06"}), hosts, notices);
  add_dead_adapters(map, hosts);
  EXPECT_THAT(messages_about(between_adapters(map)),
              ElementsAre("node06 mlx5_0: it is down, and is up on the other hosts"));
}

TEST(Maps, ASlowerSubnetOrLeafMayBeTheDesign) {
  const auto severities = [](const std::string& slower, bool is_saved) {
    Topology map = map_in(
        "node01,mlx5_0,a,1,NDR\nnode02,mlx5_0,b,1,NDR\na,8,s,1,NDR\na,9,s,2,NDR\nb,8,s,3,NDR\nb,9,s,4,NDR\n" +
        slower);
    map.is_live = true;
    map.has_saved_rates = is_saved;
    std::vector<Severity> found;
    for (const auto& fault : check_cables(Graph(map))) found.push_back(fault.finding.severity);
    return found;
  };
  EXPECT_THAT(severities("node01,mlx5_1,store,1,HDR\nstore,9,top,1,HDR\n", false), IsEmpty());
  const std::string leaf = "node03,mlx5_0,c,1,NDR\nc,8,s,5,HDR\n";
  EXPECT_THAT(severities(leaf + "c,9,s,6,NDR\n", false), ElementsAre(Severity::error));
  EXPECT_THAT(severities(leaf + "c,9,s,6,HDR\n", false), ElementsAre(Severity::warning, Severity::warning));
  EXPECT_THAT(severities(leaf + "c,9,s,6,HDR\n", true), IsEmpty());
}

TEST(Maps, UnnamedSwitchesAndAdaptersAreKnownByTheirGuids) {
  std::string text = captured("ibnetdiscover");
  for (const auto& [old, description] :
       Dictionary{{"\"spine1\"", "\"Quantum Mellanox Technologies\""},
                  {"\"spine2\"", "\"Quantum Mellanox Technologies\""},
                  {"\"node01 mlx5_0\"", "\"MT4129 ConnectX7   Mellanox Technologies\""}}) {
    for (std::size_t at = 0; (at = text.find(old)) != std::string::npos;)
      text.replace(at, old.size(), description);
  }
  std::vector<PlannedHost> hosts{{"gpu-a"}, {"node08.example.com"}};
  hosts[0].inventory.port_names = {{"mlx5_4:1", plain_guid("0000:0000:0010:0001")}};
  std::vector<std::string> notices;
  const Topology map = between_adapters(adapters_of_hosts(map_in(text), hosts, notices));
  std::set<std::string> names;
  for (const auto& node : map.nodes) names.insert(node.name);
  EXPECT_THAT(names,
              ElementsAre("Quantum Mellanox Technologies 0x200004", "Quantum Mellanox Technologies 0x200005",
                          "gpu-a mlx5_4", "leaf1", "leaf4", "node08 mlx5_0"));
  EXPECT_THAT(notices, IsEmpty());
}

TEST(Maps, SlurmsFileAndItsListingAgree) {
  const auto wanted =
      ElementsAre("node01, cable to s0 at 0", "node02, cable to s1 at 0", "node03, cable to s1 at 0",
                  "s0, cables to top at 0", "s1, cables to top at 0");
  EXPECT_THAT(cables_in(map_in(
                  "# Two leaves\nswitchname=s0 nodes=node01 # one\n\nSwitchName=s1 \\\n Nodes=node02,node03\n"
                  "SwitchName = top Switches=s[0-1] LinkSpeed=4\n")),
              wanted);
  EXPECT_THAT(cables_in(map_in("SwitchName=s0 Level=0 LinkSpeed=1 Nodes=node01\nSwitchName=s1 Level=0 "
                               "LinkSpeed=1 Nodes=node[02-03]\n"
                               "SwitchName=top Level=1 LinkSpeed=1 Nodes=node[01-03] Switches=s[0-1]\n")),
              wanted);
}

TEST(Maps, ACableListMayBeKeptInManyWays) {
  for (
      const char* text : {
          "node01,eth1,leaf1,swp1,400G\nleaf1,swp9,spine1,swp1,800G\n",
          "Cabling, hall 2\n\nSource Device;Source Port;Destination Device;Destination Port;Speed (Gb/s)\n"
          "node01;eth1;leaf1;swp1;400\nleaf1;swp2;;;\nleaf1;swp9;spine1;swp1;800\n;;;;\n",
          "Label\tA-side rack\tA-side host\tA-side port\tZ-side host\tZ-side port\tCable type\tRate\n"
          "c1\tr1\tleaf1\tswp1\tnode01\teth1\tDAC\t400 Gb/s\nc2\tr1\tleaf1\tswp9\tspine1\tswp1\tAOC\t800000\n"
          "c2\tr2\tSPINE1\tswp1\tLeaf1\tSWP9\tAOC\t800000\n",
          "side_a_device,side_a_type,side_a_name,side_b_device,side_b_type,side_b_name,speed\n"
          "node01,dcim.interface,eth1,leaf1,dcim.interface,swp1,400G\nleaf1,dcim.interface,swp9,spine1,dcim."
          "interface,swp1,800G\n",
          "# device port peer peer_port speed\nnode01 eth1 leaf1 swp1 NDR400\nleaf1 swp9 spine1 swp1 4xXDR\n",
      }) {
    SCOPED_TRACE(text);
    const Topology map = map_in(text);
    EXPECT_THAT(cables_in(map), ElementsAre("node01 eth1, cable to leaf1 port swp1 at 400",
                                            "leaf1 port swp9, cable to spine1 port swp1 at 800"));
    EXPECT_EQ(cables_in(map_in(rendering::cable_list_text(map))), cables_in(map));
  }
}

TEST(Maps, HostsThatAreNotInTheRunAreNotTakenForSwitches) {
  for (const auto& node :
       map_in("node01,eth1,leaf1,1\nnode77,eth1,leaf1,2\nstore,mlx5_0,leaf1,IB1/3\n").nodes)
    EXPECT_EQ(node.is_switch(), node.name == "leaf1") << node.name;
}

TEST(Maps, LeavesThatNoCableJoinsAreToldFromSeparateRails) {
  EXPECT_THAT(islands_of(map_in("node01,eth1,a,1\nnode02,eth1,a,2\nnode03,eth1,b,1\n")),
              ElementsAre("node03", "node[01-02]"));
  EXPECT_THAT(islands_of(map_in("node01,eth1,a,1\nnode02,eth1,a,2\nnode01,eth2,b,1\nnode02,eth2,b,2\n")),
              IsEmpty());
}

TEST(Maps, WhatCannotBeUsedIsRefusedWithItsCause) {
  const std::string discovered = captured("ibnetdiscover");
  for (const auto& [text, cause] : Dictionary{
           {"", "it has no cable"},
           {"node01,eth1,leaf1\n", "line 1: 'node01,eth1,leaf1' has 3 columns, and no heading"},
           {"node01,eth1,leaf1,1\nnode02,eth1,leaf1,1\n",
            "line 2: 'leaf1 port 1' has a cable already: node01 eth1"},
           {"node01,eth1,leaf1,1,fast\n", "'fast' is not a speed"},
           {discovered.substr(0, discovered.find("caguid")), "it ends before the lines of the adapters"},
           {"SwitchName=top Switches=s0\n", "'s0' is under 'top', but has no line of its own"},
           {"SwitchName=s0 Nodes=n[1-99999999]\n", "line 1: "},
           {"---\n- topology: a\n  tree:\n", "topology.yaml"},
           {discovered.substr(0, discovered.find("\nvendid", 600)), "it is cut short"}}) {
    EXPECT_THAT(usage_error_of([&text = text] { map_in(text); }), HasSubstr(cause));
  }
}

TEST(Maps, AnAdapterOnTheLeafOfAnotherRailIsNamed) {
  const auto cabled = [](const auto& leaf_of) {
    std::string text;
    for (int host = 1; host <= 4; ++host) {
      for (int rail = 0; rail < 2; ++rail)
        text += fmt::format("node0{},mlx5_{},leaf{},{}{}\n", host, rail, leaf_of(host, rail), host, rail);
    }
    return messages_about(map_in(text));
  };
  EXPECT_THAT(cabled([](int host, int rail) { return host == 3 ? 1 - rail : rail; }),
              ElementsAre("node03 mlx5_1: it is on leaf0 port 31, where the other hosts have their mlx5_0",
                          "node03 mlx5_0: it is on leaf1 port 30, where the other hosts have their mlx5_1"));
  EXPECT_THAT(cabled([](int, int rail) { return rail; }), IsEmpty());
  EXPECT_THAT(cabled([](int host, int) { return host / 3; }), IsEmpty());
}

TEST(Maps, NcclsLogSaysWhichAdaptersItsConnectionsUse) {
  Transport transport;
  for (const char* line :
       {"NCCL INFO NET/IB : Using [0]mlx5_0:1/IB [1]mlx5_3:1:3:0/RoCE [RO]; OOB eth0:10.0.0.1<0>",
        "NCCL INFO Channel 00/1 : 0[3] -> 1[3] [send] via NET/IB/1/GDRDMA/Shared",
        "NCCL INFO Channel 01/1 : 1[3] -> 0[3] [receive] via NET/IB/1",
        "NCCL INFO Channel 02/1 : 0[3] -> 1[3] [send] via NET/IB/0(2)/GDRDMA"})
    read_nccl_log_line(line, transport);
  EXPECT_THAT(transport.adapters, ElementsAre("mlx5_3:1"));
  EXPECT_EQ(net_devices_in("NCCL INFO NET/Socket : Using [0]eth1:10.0.0.1<0>"), (Dictionary{{"0", "eth1"}}));
}

}  // namespace
}  // namespace mndiag::topology
