#include <fmt/format.h>
#include <gmock/gmock.h>

#include <filesystem>
#include <fstream>
#include <numeric>
#include <set>
#include <sstream>

#include "results/localisation/fabric_merging.hpp"
#include "results/rendering/page.hpp"
#include "results/topology/cable_checks.hpp"
#include "results/verdicts/judge.hpp"
#include "tests/results/topology/planted_fabrics.hpp"

namespace mndiag::planted {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::SizeIs;

class EachRouting : public ::testing::TestWithParam<Routes> {
 protected:
  // Three levels, with half as many uplinks as adapters on a leaf.
  Fabric fabric{{.hosts = 64,
                 .rails = 2,
                 .hosts_on_a_leaf = 8,
                 .uplinks = 4,
                 .pods = 4,
                 .pod_uplinks = 4,
                 .routes = GetParam()}};

  void expect_named(FabricFault fault) {
    fabric.plant(fault);
    const FabricScore result = score(fabric, diagnose(fabric).causes);
    EXPECT_TRUE(result.exact);
    EXPECT_EQ(result.healthy_blamed, 0);
  }
};
INSTANTIATE_TEST_SUITE_P(Fabrics, EachRouting,
                         ::testing::Values(Routes::fixed, Routes::adaptive, Routes::hashed),
                         [](const auto& routes) { return std::string(name_of(routes.param)); });

TEST_P(EachRouting, ASoundFabricIsCrossedInFullAndHasNoCause) {
  const FabricDiagnosis diagnosis = diagnose(fabric);
  EXPECT_THAT(diagnosis.causes, IsEmpty());
  EXPECT_EQ(diagnosis.cables_not_crossed, 0);
}

TEST_P(EachRouting, AHostsCable) { expect_named({{Scope::cable, 21}, 0.8}); }
TEST_P(EachRouting, AHostWithAllItsAdapters) { expect_named({{Scope::host, 3}, 0.5}); }
TEST_P(EachRouting, ALeafsUplinks) { expect_named({{Scope::switch_, fabric.leaf(5), true}, 0.3}); }
TEST_P(EachRouting, ADeadUplink) { expect_named({{Scope::cable, fabric.uplink(5, 2)}, 0}); }
TEST_P(EachRouting, ADeadSpine) { expect_named({{Scope::switch_, fabric.spine(1, 2)}, 0}); }
TEST_P(EachRouting, ADeadCoreSwitch) { expect_named({{Scope::switch_, fabric.core(6)}, 0}); }

// Two thirds of the transfers between leaves are then slow, and there are few of them.
TEST_P(EachRouting, OneLeafOfThreeAndAllTheSpines) {
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    Fabric small({.hosts = 9, .hosts_on_a_leaf = 3, .uplinks = 2, .routes = GetParam(), .noise = 0.1});
    small.random.seed(seed);
    small.plant({{Scope::switch_, small.leaf(2), true}, 0.15});
    EXPECT_TRUE(score(small, diagnose(small).causes).exact) << seed;
    for (const int spine : {0, 1}) small.plant({{Scope::switch_, small.spine(0, spine)}, 0.1});
    EXPECT_THAT(diagnose(small).causes, ::testing::Not(IsEmpty())) << seed;
  }
}

TEST(Fabrics, RoundsDoNotGrowWithTheHosts) {
  Fabric large({.hosts = 1024,
                .rails = 8,
                .hosts_on_a_leaf = 32,
                .uplinks = 32,
                .pods = 8,
                .pod_uplinks = 32,
                .routes = Routes::adaptive});
  const topology::Graph graph(large.map);
  topology::Paths paths(graph);
  std::vector<int> adapters(large.adapters());
  std::iota(adapters.begin(), adapters.end(), 0);
  const auto rounds = topology::plan_rounds(paths, {adapters});
  EXPECT_LE(rounds.size(), 24);  // Eight are left for the retests.
  for (const auto& round : rounds) {
    std::set<int> busy;
    for (const auto [one, other] : round.pairs) busy.insert({one, other});
    EXPECT_EQ(busy.size(), 2 * round.pairs.size());
    if (round.kind == topology::RoundKind::full_uplinks) {
      EXPECT_GT(busy.size(), adapters.size() * 9 / 10);
    }
  }
}

TEST(Fabrics, CollisionsOnHashedRoutesAreNoFault) {
  for (const int hosts_on_a_leaf : {2, 4, 8}) {
    for (const int pods : {1, 4}) {
      Fabric fabric({.hosts = 16 * hosts_on_a_leaf,
                     .hosts_on_a_leaf = hosts_on_a_leaf,
                     .uplinks = std::min(hosts_on_a_leaf, 4),
                     .pods = pods,
                     .pod_uplinks = pods > 1 ? 2 : 0,
                     .routes = Routes::hashed});
      EXPECT_THAT(diagnose(fabric).causes, IsEmpty())
          << hosts_on_a_leaf << " hosts on a leaf, " << pods << " pods";
    }
  }
}

std::vector<localisation::FabricTrial> trials_in(std::istream& run, int first_retest) {
  std::vector<localisation::FabricTrial> trials;
  int round = 0;
  int one = 0;
  int other = 0;
  double rate = 0;
  for (char mark = 0; run >> round >> mark >> one >> mark >> other >> mark >> rate;)
    trials.push_back({{one - 1}, {other - 1}, round, 0, false, rate, round >= first_retest});
  return trials;
}

using PartsByFault = std::map<std::string, std::vector<localisation::FabricPart>>;

// Returns how many runs the file has.
int expect_named_in(const std::string& captured, int first_retest, const Fabric& fabric,
                    const PartsByFault& parts) {
  const topology::Graph graph(fabric.map);
  topology::Paths paths(graph);
  std::ifstream file(std::filesystem::path(__FILE__).parent_path() / "captured" / captured);
  int runs = 0;
  for (std::string line; std::getline(file, line);) {
    std::istringstream run(line);
    std::string fault;
    if (run >> fault; fault == "#") continue;
    EXPECT_THAT(localisation::localise_in_fabric(paths, trials_in(run, first_retest), 0.35),
                ElementsAre(::testing::Field(&localisation::FabricCause::candidates, parts.at(fault))))
        << "run " << runs + 1;
    ++runs;
  }
  return runs;
}

TEST(Fabrics, TcpOverHashedRoutesNamesThePlantedPartAndNoOther) {
  const Fabric fabric({.hosts = 8, .hosts_on_a_leaf = 2, .uplinks = 2, .routes = Routes::hashed});
  const PartsByFault parts{
      {"lossy-uplink", {{Scope::cable, fabric.uplink(2, 0)}, {Scope::cable, fabric.uplink(2, 1)}}},
      {"slow-uplinks", {{Scope::switch_, fabric.leaf(1), true}}},
      {"slow-cable", {{Scope::cable, 2}}}};
  EXPECT_EQ(expect_named_in("ecmp_rates.txt", 14, fabric, parts), 30);
}

TEST(Fabrics, AnUplinkThatDropsPacketsOneWayIsNamedThoughTcpGetsThroughAtTimes) {
  const Fabric fabric({.hosts = 8, .hosts_on_a_leaf = 2, .uplinks = 2, .routes = Routes::fixed});
  EXPECT_EQ(expect_named_in("fixed_rates.txt", 9, fabric,
                            {{"lossy-uplink", {{Scope::cable, fabric.uplink(2, 1)}}}}),
            16);
}

TEST(Fabrics, SlownessAmongTheSpinesOfWhichOneIsDeadIsNoSecondCause) {
  Fabric fabric({.hosts = 8, .hosts_on_a_leaf = 2, .uplinks = 2, .routes = Routes::hashed});
  fabric.plant({{Scope::switch_, fabric.spine(0, 1)}, 0});
  const topology::Graph graph(fabric.map);
  topology::Paths paths(graph);
  std::vector<localisation::FabricTrial> trials;
  for (int number = 0; const auto& round : topology::plan_rounds(paths, {{0, 1, 2, 3, 4, 5, 6, 7}}))
    fabric.run(round, number++, false, trials);
  const localisation::FabricEvidence evidence(paths, trials, 0.35);
  localisation::FabricExplanation slow{
      .cause = {.candidates = {{Scope::switch_, fabric.spine(0, 0)}, {Scope::switch_, fabric.spine(0, 1)}}}};
  localisation::FabricExplanation dead = slow;
  dead.cause.is_partial = true;
  for (std::uint32_t position = 0; position < evidence.passages.size(); ++position) {
    if (evidence.passages[position].level > 1)
      (trials[evidence.observations[position].trial].failed ? dead : slow).explained.push_back(position);
  }
  ASSERT_THAT(slow.explained, ::testing::Not(IsEmpty()));
  std::vector found{slow, dead};
  localisation::merge_explanations(graph, localisation::FabricSuspects(paths, evidence, 0), evidence, found);
  ASSERT_THAT(found, SizeIs(1));
  EXPECT_EQ(found[0].explained, dead.explained);
}

// One of a pod's two spines costs each of its leaves 11%, and the noise is 10%.
TEST(Fabrics, NoLeafIsBlamedForASpineThatIsTooFaintToBeNamed) {
  Fabric fabric = random_fabric(593);
  EXPECT_EQ(score(fabric, diagnose(fabric).causes).healthy_blamed, 0);
}

TEST(Fabrics, TwoLeavesCannotBeToldApart) {
  Fabric fabric({.hosts = 8, .routes = Routes::adaptive});
  fabric.plant({{Scope::switch_, fabric.leaf(0), true}, 0.3});
  const auto causes = diagnose(fabric).causes;
  ASSERT_THAT(causes, SizeIs(1));
  EXPECT_TRUE(causes[0].is_by_design);
  EXPECT_THAT(causes[0].candidates, SizeIs(2 + 4));  // With the spines.
}

TEST(Fabrics, ARailThatIsSlowOnAllTheHostsOfSlurmsSwitchIsThatSwitch) {
  Fabric fabric({.hosts = 16, .rails = 2, .routes = Routes::adaptive});
  fabric.plant({{Scope::switch_, fabric.leaf(3)}, 0.3});
  Topology coarse = fabric.map;
  coarse.source = MapSource::slurm;
  coarse.cables.resize(fabric.adapters());
  for (Cable& cable : coarse.cables) cable = {cable.from, fabric.leaf((cable.to - fabric.leaf(0)) / 2 * 2)};
  for (int leaf = 0; leaf < fabric.leaves(); leaf += 2)
    coarse.cables.push_back({.from = fabric.leaf(leaf), .to = fabric.spine(0, 0), .is_trunk = true});
  const topology::Graph graph(coarse);
  topology::Paths paths(graph);
  std::vector<int> adapters(fabric.adapters());
  std::iota(adapters.begin(), adapters.end(), 0);
  std::vector<localisation::FabricTrial> trials;
  for (int number = 0; const auto& round : topology::plan_rounds(paths, {adapters}))
    fabric.run(round, number++, false, trials);
  const auto causes = localisation::localise_in_fabric(paths, trials, 0);
  ASSERT_THAT(causes, SizeIs(1));
  EXPECT_THAT(causes[0].candidates, ElementsAre(localisation::FabricPart{Scope::switch_, fabric.leaf(2)}));
}

// As the coordinator records a run, with one CPU on each host.
struct FabricRun {
  explicit FabricRun(Fabric& fabric)
      : plan{.backend = Backend::cpu, .workload = "fabric", .topology = fabric.map} {
    std::vector<int> adapters;
    for (int rank = 0; rank < fabric.adapters(); ++rank) {
      plan.hosts.push_back({fabric.map.nodes[rank].host, {.devices = {{}}}});
      adapters.push_back(rank);
      records.insert(records.end(), {{rank, 0, record::Planned{1, 1}}, {rank, 0, record::Completed{}}});
    }
    const topology::Graph graph(fabric.map);
    topology::Paths paths(graph);
    std::vector<localisation::FabricTrial> trials;
    for (int number = 0; const auto& round : topology::plan_rounds(paths, {adapters}))
      fabric.run(round, number++, false, trials);
    for (const auto& trial : trials) {
      for (const auto& [from, to] :
           {std::pair(trial.one[0], trial.other[0]), std::pair(trial.other[0], trial.one[0])}) {
        records.push_back(
            {from, 0,
             record::Transferred{.figure = {"within_leaf", "median", *trial.rate, "GB/s", 4096, to},
                                 .outcome = TransferOutcome::verified,
                                 .by_message = true,
                                 .round = trial.round}});
      }
    }
  }

  Plan plan;
  std::vector<Record> records;
};

TEST(Fabrics, ARisingCounterTurnsASuspectIntoANamedCable) {
  Fabric fabric({.uplinks = 2, .routes = Routes::adaptive});
  fabric.plant({{Scope::switch_, fabric.leaf(2), true}, 0.4});
  FabricRun run(fabric);
  const Report by_rates = verdicts::judge(run.plan, run.records);
  ASSERT_THAT(by_rates.findings, SizeIs(1));
  EXPECT_EQ(by_rates.findings[0].message, "leaf2's uplinks carry 40% of what its peers' do");
  EXPECT_EQ(name_of(by_rates.findings[0].scope), "switch");

  run.plan.topology.is_live = true;
  run.plan.topology.counter_readings = 2;
  run.plan.topology.cables[fabric.uplink(2, 1)].noted().to.after = {{"symbol_error", 40}};
  const Report by_counters = verdicts::judge(run.plan, run.records);
  ASSERT_THAT(by_counters.findings, SizeIs(1));
  EXPECT_EQ(by_counters.findings[0].message,
            "leaf2, cable to spine1: at spine1, symbol_error rose by 40; transfers run at 40% of the rate of "
            "others");
  EXPECT_EQ(std::ranges::count(by_counters.hosts, Status::Pass, &HostReport::status), 12);
  EXPECT_EQ(std::ranges::count(by_counters.hosts, Status::Fail, &HostReport::status), 0);
}

TEST(Fabrics, ACableThatCountsNoErrorLeavesTheAdapter) {
  Fabric fabric({});
  fabric.plant({{Scope::cable, 7}, 0.4});
  fabric.map.is_live = true;
  fabric.map.counter_readings = 2;
  const FabricRun run(fabric);
  const Report report = verdicts::judge(run.plan, run.records);
  ASSERT_THAT(report.findings, SizeIs(1));
  EXPECT_EQ(report.findings[0].scope, Scope::adapter);
  EXPECT_THAT(report.findings[0].parts, ElementsAre("node7 mlx5_0"));
}

TEST(Fabrics, ThePageOfAThousandHostsDrawsEverySwitchAndOnlyTheFaultyCable) {
  const Fabric fabric({.hosts = 1024,
                       .rails = 8,
                       .hosts_on_a_leaf = 32,
                       .uplinks = 32,
                       .pods = 8,
                       .pod_uplinks = 16,
                       .routes = Routes::adaptive});
  rendering::ResultView view{.report = {.status = Status::Fail, .findings = {{}}, .topology = fabric.map}};
  view.report.findings[0].parts = {topology::cable_name(topology::Graph(fabric.map), fabric.uplink(70, 3))};
  const std::string page = rendering::page_text(view);
  const auto count = [&](const std::string& part) {
    int found = 0;
    for (std::size_t at = 0; (at = page.find(part, at)) != std::string::npos; ++at) ++found;
    return found;
  };
  EXPECT_EQ(count("class=\"switch"), 256 + 256 + 512);
  EXPECT_EQ(count("class=\"wire"), 1);
  EXPECT_THAT(page, HasSubstr(">leaf70</text>"));
  EXPECT_EQ(count("</text>"), 2);
}

}  // namespace
}  // namespace mndiag::planted
