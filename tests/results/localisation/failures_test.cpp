#include <gtest/gtest.h>

#include "tests/results/localisation/describe.hpp"

namespace mndiag::planted {
namespace {

template <typename Fails>
std::vector<localisation::Trial> sweep(const Cluster& cluster, Fails fails) {
  auto trials = measure(cluster);
  for (localisation::Trial& trial : trials) {
    trial.rate.reset();
    trial.failed = fails(trial.from, trial.to);
  }
  return trials;
}

template <typename Fails>
std::string swept_causes(const Cluster& cluster, Fails fails) {
  return describe(localisation::localise(cluster.places(), sweep(cluster, fails)));
}

std::vector<localisation::Trial> ring_failing_from(int ranks, const std::vector<int>& senders) {
  std::vector<localisation::Trial> trials(ranks);
  for (int rank = 0; rank < ranks; ++rank) trials[rank] = {rank, (rank + 1) % ranks};
  for (const int sender : senders) trials[sender].failed = true;
  return trials;
}

// Answers the planned retests of failed causes, and localises again.
template <typename Fails>
std::string retested_causes(const std::vector<localisation::Place>& places,
                            std::vector<localisation::Trial> trials, Fails fails) {
  const std::size_t first_retest = trials.size();
  for (const localisation::Retest& retest :
       localisation::plan_retests(places, trials, localisation::localise(places, trials))) {
    trials.push_back({retest.from, retest.to, 99, fails(retest.from, retest.to)});
  }
  return describe(localisation::localise_with_retests(places, trials, first_retest));
}

const Cluster one_host_of_eight{.hosts = 1, .devices_per_host = 8};

TEST(LocaliseFailures, NoTrialsHaveNoCause) {
  EXPECT_TRUE(localisation::localise({}, {}).empty());
  EXPECT_TRUE(localisation::plan_retests({}, {}, {}).empty());
  EXPECT_TRUE(localisation::localise_with_retests({}, {}, 0).empty());
}

TEST(LocaliseFailures, OneBadPairIsThatLinkWhicheverItIs) {
  for (int a = 0; a < 4; ++a) {
    for (int b = a + 1; b < 4; ++b) {
      const auto is_pair = [&](int from, int to) { return std::minmax(from, to) == std::minmax(a, b); };
      EXPECT_EQ(swept_causes({.network = true}, is_pair),
                "failed " + describe(localisation::Part{Scope::link, {a, b}}));
    }
  }
}

TEST(LocaliseFailures, ALinkMayFailOneWay) {
  EXPECT_EQ(swept_causes({}, [](int from, int to) { return from == 3 && to == 1; }), "failed link 1,3");
}

TEST(LocaliseFailures, ADeadDeviceClearsItsPeers) {
  const auto fails = [](int from, int to) { return from == 5 || to == 5; };
  EXPECT_EQ(swept_causes({.devices_per_host = 4}, fails), "failed device 5");
}

TEST(LocaliseFailures, ALoneDeviceIsAHostOnlyOnTheNetwork) {
  const auto fails = [](int, int to) { return to == 2; };
  EXPECT_EQ(swept_causes({.network = true}, fails), "failed host 2 receive");
  EXPECT_EQ(swept_causes({.network = false}, fails), "failed device 2 receive");
}

TEST(LocaliseFailures, AHostThatFillsItsRackIsAHost) {
  EXPECT_EQ(first_causes({.devices_per_host = 4, .racks = 4, .faults = {{Scope::host, {4, 8}}}}),
            "failed host 4-7");
}

TEST(LocaliseFailures, NamesALinkBetweenHosts) {
  EXPECT_EQ(first_causes({.devices_per_host = 4, .faults = {{Scope::link, {0, 4}, {8, 12}}}}),
            "failed link 0-3,8-11");
}

TEST(LocaliseFailures, OneHealthyDeviceClearsItsHost) {
  const auto fails = [](int from, int to) { return from < 3 || to < 3; };
  EXPECT_EQ(swept_causes({.devices_per_host = 4}, fails),
            "failed device 0; failed device 1; failed device 2");
}

TEST(LocaliseFailures, TwoRanksAreAmbiguous) {
  const auto always = [](int, int) { return true; };
  EXPECT_EQ(swept_causes({.hosts = 2, .network = true}, always), "failed host 0 | link 0,1 | host 1");
  EXPECT_EQ(swept_causes({.hosts = 1, .devices_per_host = 2}, always),
            "failed device 0 | link 0,1 | device 1");
}

TEST(LocaliseFailures, WhenEverythingFailsEveryHostIsACandidate) {
  EXPECT_EQ(swept_causes({.hosts = 3, .network = true}, [](int, int) { return true; }),
            "failed host 0 | host 1 | host 2");
}

TEST(LocaliseFailures, OneBadStepOfARingIsAmbiguous) {
  EXPECT_EQ(describe(localisation::localise(one_host_of_eight.places(), ring_failing_from(8, {2}))),
            "failed device 2 send | link 2,3 | device 3 receive");
}

TEST(LocaliseFailures, TheDeviceBetweenTwoDeadOnesIsNotBlamed) {
  for (int first = 1; first < 5; ++first) {
    const auto trials = ring_failing_from(8, {first - 1, first, first + 1, first + 2});
    EXPECT_EQ(describe(localisation::localise(one_host_of_eight.places(), trials)),
              "failed device " + std::to_string(first) + "; failed device " + std::to_string(first + 2));
  }
}

TEST(LocaliseFailures, ADeviceThatDiesDuringASweepIsOneCause) {
  const auto fails = [](int from, int to) { return (from == 1 && to > 4) || (to == 1 && from > 4); };
  EXPECT_EQ(swept_causes(one_host_of_eight, fails), "failed device 1");
}

TEST(LocaliseFailures, AHostThatDiesDuringASweepIsOneCause) {
  const auto fails = [](int from, int to) { return (from < 4) != (to < 4) && (from + to) % 3 != 0; };
  EXPECT_EQ(swept_causes({.hosts = 6, .devices_per_host = 4}, fails), "failed host 0-3");
}

TEST(LocaliseFailures, APairThatAlsoPassedIsAmbiguous) {
  auto trials = sweep({.repeats = 2}, [](int, int) { return false; });
  std::ranges::find_if(trials, [](const localisation::Trial& trial) {
    return trial.from == 0 && trial.to == 1;
  })->failed = true;
  EXPECT_EQ(describe(localisation::localise(Cluster{}.places(), trials)),
            "failed device 0 send | link 0,1 | device 1 receive");
}

TEST(LocaliseFailures, RetestsTellTwoLinksFromALateDeath) {
  const auto places = Cluster{}.places();
  const auto two_links = [](int from, int to) { return std::min(from, to) == 0 && std::max(from, to) > 1; };
  const auto trials = sweep({}, two_links);
  EXPECT_EQ(describe(localisation::localise(places, trials)), "failed device 0 | link 0,2 | link 0,3");
  EXPECT_EQ(retested_causes(places, trials, two_links), "failed link 0,2; failed link 0,3");
  EXPECT_EQ(retested_causes(places, trials, [](int from, int to) { return from == 0 || to == 0; }),
            "failed device 0");
}

TEST(LocaliseFailures, RetestsSeparateTheEndsOfARingStep) {
  const auto places = one_host_of_eight.places();
  const auto trials = ring_failing_from(8, {2});
  EXPECT_EQ(retested_causes(places, trials, [](int from, int) { return from == 2; }), "failed device 2 send");
  EXPECT_EQ(retested_causes(places, trials, [](int, int to) { return to == 3; }), "failed device 3 receive");
  EXPECT_EQ(retested_causes(places, trials, [](int from, int to) { return from == 2 && to == 3; }),
            "failed link 2,3");
}

TEST(LocaliseFailures, AFailureThatDoesNotComeBackKeepsItsCandidates) {
  EXPECT_EQ(
      retested_causes(one_host_of_eight.places(), ring_failing_from(8, {2}), [](int, int) { return false; }),
      "failed device 2 send | link 2,3 | device 3 receive");
}

TEST(LocaliseFailures, FewRetestsFail) {
  Cluster cluster{.hosts = 18, .devices_per_host = 4, .faults = {{Scope::device, {9, 10}}}};
  EXPECT_TRUE(diagnose(cluster).retests.empty());
  cluster.sampling = Sampling::ring;
  EXPECT_LE(std::ranges::count_if(diagnose(cluster).retests, &localisation::Trial::failed), 3);
}

TEST(LocaliseFailures, EachFailureIsExplainedOnceWhateverThePattern) {
  const Cluster cluster{.hosts = 4, .devices_per_host = 2, .racks = 2, .network = true, .repeats = 2};
  for (std::uint64_t seed = 0; seed < 60; ++seed) {
    Dice dice{seed};
    const int percent = 1 + dice.below(100);
    const auto trials = sweep(cluster, [&](int, int) { return dice.below(100) < percent; });
    std::vector<int> explained(trials.size());
    for (const localisation::Cause& cause : localisation::localise(cluster.places(), trials)) {
      EXPECT_FALSE(cause.candidates.empty());
      for (const std::size_t trial : cause.trials) ++explained[trial];
    }
    for (std::size_t at = 0; at < trials.size(); ++at)
      ASSERT_EQ(explained[at], trials[at].failed ? 1 : 0) << seed;
  }
}

}  // namespace
}  // namespace mndiag::planted
