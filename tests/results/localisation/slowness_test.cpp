#include <gtest/gtest.h>

#include "tests/results/localisation/describe.hpp"

namespace mndiag::planted {
namespace {

Fault slow_sender(int rank, double loss) {
  return {Scope::device, {rank, rank + 1}, {}, Direction::send, loss};
}

TEST(LocaliseSlowness, OneLostNvlinkShowsInEverySampling) {
  for (const Sampling sampling : {Sampling::full, Sampling::ring, Sampling::gpu_to_rack}) {
    const auto causes =
        diagnose(
            {.hosts = 18, .devices_per_host = 4, .sampling = sampling, .faults = {slow_sender(30, 0.056)}})
            .causes;
    ASSERT_EQ(describe(causes), "slow device 30 send");
    EXPECT_NEAR(causes.front().ratio, 0.944, 0.01);
  }
}

TEST(LocaliseSlowness, APerfectlyQuietGroupToleratesTwoPercent) {
  EXPECT_EQ(first_causes({.hosts = 8, .noise = 0, .faults = {slow_sender(3, 0.02)}}), "");
  EXPECT_EQ(final_causes({.hosts = 8, .noise = 0, .faults = {slow_sender(3, 0.056)}}), "slow device 3 send");
}

TEST(LocaliseSlowness, NoiseRaisesNoAlarm) {
  for (std::uint64_t seed = 0; seed < 100; ++seed) {
    const int hosts = 2 + static_cast<int>(seed % 5);
    EXPECT_EQ(final_causes({.hosts = hosts, .network = true, .noise = 0.3, .testcases = 2, .seed = seed}),
              "");
    EXPECT_EQ(
        final_causes({.hosts = hosts, .network = true, .noise = 0.1, .heavy_tails = true, .seed = seed}), "");
  }
}

TEST(LocaliseSlowness, AThrottledSenderShowsAmongFewNoisyHosts) {
  for (std::uint64_t seed = 0; seed < 30; ++seed) {
    const int hosts = 3 + static_cast<int>(seed % 3);
    const Cluster cluster{.hosts = hosts,
                          .network = true,
                          .noise = 0.3,
                          .testcases = 2,
                          .faults = {slow_sender(1, 0.99)},
                          .seed = seed};
    EXPECT_EQ(final_causes(cluster), "slow host 1 send") << seed;
  }
}

TEST(LocaliseSlowness, AFaintFaultDoesNotHideASevereOne) {
  const std::vector<Fault> faults{{Scope::rack, {0, 32}, {}, {}, 0.08},
                                  {Scope::link, {3, 4}, {70, 71}, {}, 0.9}};
  const Cluster cluster{.hosts = 24, .devices_per_host = 4, .racks = 3, .noise = 0.1, .faults = faults};
  EXPECT_NE(first_causes(cluster).find("slow link 3,70"), std::string::npos);
  EXPECT_NE(final_causes(cluster).find("link 3,70"), std::string::npos);
}

TEST(LocaliseSlowness, MostOfAGroupMayBeFaulty) {
  EXPECT_EQ(final_causes({.hosts = 3, .faults = {{Scope::device, {2, 3}, {}, {}, 0.2}}}), "slow device 2");
}

TEST(LocaliseSlowness, TwoRanksAreAmbiguous) {
  EXPECT_EQ(final_causes({.hosts = 2, .network = true, .faults = {slow_sender(0, 0.5)}}),
            "slow host 0 send | link 0,1 | host 1 receive");
}

TEST(LocaliseSlowness, ASlowAdapterLeavesNvlinkNormal) {
  const Fault adapter{Scope::host, {4, 8}, {}, Direction::receive, 0.3};
  EXPECT_EQ(final_causes({.devices_per_host = 4, .network = true, .faults = {adapter}}),
            "slow host 4-7 receive");
}

TEST(LocaliseSlowness, AFaultMayShowInOneTestCase) {
  const Fault copy_engine{Scope::device, {6, 7}, {}, {}, 0.1, 1};
  EXPECT_EQ(final_causes({.devices_per_host = 4, .testcases = 3, .repeats = 2, .faults = {copy_engine}}),
            "slow device 6");
}

TEST(LocaliseSlowness, SlowerTransfersBetweenAllRacksAreTheDesign) {
  Cluster cluster{.hosts = 6, .devices_per_host = 4, .racks = 3, .cross_rack_share = 0.5};
  EXPECT_EQ(first_causes(cluster), "");
  cluster.faults = {{Scope::rack, {8, 16}, {}, {}, 0.2}};
  EXPECT_EQ(final_causes(cluster), "slow rack 8-15");
}

TEST(LocaliseSlowness, TheBoundaryOfTwoRacksIsAmbiguous) {
  EXPECT_EQ(final_causes({.devices_per_host = 4, .racks = 2, .cross_rack_share = 0.5}),
            "slow rack 0-7 | rack 0-15 | rack 8-15");
}

TEST(LocaliseSlowness, SlowAndDeadPartsAreNamedTogether) {
  const std::vector<Fault> faults{
      slow_sender(1, 0.4), {Scope::device, {9, 10}}, {Scope::link, {4, 5}, {14, 15}, {}, 0.1}};
  EXPECT_EQ(final_causes({.devices_per_host = 4, .faults = faults}),
            "failed device 9; slow device 1 send; slow link 4,14");
}

TEST(LocaliseSlowness, NothingIsSlowUnlessRetestsAgree) {
  const Cluster cluster{.hosts = 8, .faults = {slow_sender(3, 0.5)}};
  const auto places = cluster.places();
  auto trials = measure(cluster);
  const std::size_t first_retest = trials.size();
  const auto causes = localisation::localise(places, trials);
  ASSERT_EQ(describe(causes), "slow device 3 send");
  EXPECT_TRUE(localisation::localise_with_retests(places, trials, first_retest).empty());
  for (const localisation::Retest& retest : localisation::plan_retests(places, trials, causes))
    trials.push_back({retest.from, retest.to, 99, false, 800});
  EXPECT_TRUE(localisation::localise_with_retests(places, trials, first_retest).empty());
}

TEST(LocaliseSlowness, RetestsKeepToTheOddPathAndDoNotGrowWithTheCluster) {
  for (const int hosts : {4, 144}) {
    const Fault adapter{Scope::host, {4, 8}, {}, Direction::send, 0.3};
    const auto retests = diagnose({.hosts = hosts,
                                   .devices_per_host = 4,
                                   .network = true,
                                   .sampling = Sampling::gpu_to_rack,
                                   .faults = {adapter}})
                             .retests;
    EXPECT_GT(retests.size(), 0U);
    EXPECT_LT(retests.size(), 60U);
    EXPECT_TRUE(std::ranges::all_of(retests, &localisation::Trial::over_network));
  }
}

TEST(LocaliseSlowness, TheOrderOfTrialsDoesNotMatter) {
  const std::vector<Fault> faults{
      slow_sender(1, 0.55), {Scope::device, {9, 10}}, {Scope::host, {12, 16}, {}, {}, 0.3}};
  for (std::uint64_t seed = 0; seed < 30; ++seed) {
    const Cluster cluster{.devices_per_host = 4,
                          .noise = 0.1,
                          .sampling = static_cast<Sampling>(seed % 3),
                          .testcases = 2,
                          .faults = faults,
                          .seed = seed};
    auto trials = measure(cluster);
    Dice{seed}.shuffle(trials);
    EXPECT_EQ(describe(localisation::localise(cluster.places(), trials)), first_causes(cluster));
  }
}

// The benchmark's figures are worth only what its scorer rejects.
TEST(PlantedFaults, TheScorerRejectsWrongAnswers) {
  const Cluster cluster{.faults = {slow_sender(1, 0.5)}};
  const localisation::Part right{Scope::device, {1}, Direction::send};
  const localisation::Part link{Scope::link, {1, 2}};
  EXPECT_TRUE(score(cluster, {{true, {right}}}).exact);
  EXPECT_FALSE(score(cluster, {}).exact);
  EXPECT_FALSE(score(cluster, {{false, {right}}}).exact);
  EXPECT_FALSE(score(cluster, {{true, {right, link}}}).exact);
  EXPECT_FALSE(score(cluster, {{true, {{Scope::device, {1}}}}}).exact);
  EXPECT_EQ(score(cluster, {{true, {link}}}).healthy_blamed, 1);
}

}  // namespace
}  // namespace mndiag::planted
