#include <random>

#include "tests/watch/replayed_job.hpp"

namespace mndiag {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

// Ranks that do not wait for each other; `seconds` gives the length of a rank's step.
void run_freely(ReplayedJob& job, int ranks, double duration,
                const std::function<double(int rank, int step)>& seconds) {
  std::multimap<double, std::string> lines;
  for (int rank = 0; rank < ranks; ++rank) {
    double time = job.now + 0.3 * rank;
    for (int step = 1; (time += seconds(rank, step)) < job.now + duration; ++step)
      lines.emplace(time, fmt::format("[rank{}]: step {}", rank, step));
  }
  for (const auto& [time, line] : lines) {
    job.wait(time - job.now);
    job.say(line);
  }
}

// Each rank logs when its own work is done, or with `reports` all together, with how long theirs took.
void run_in_lockstep(ReplayedJob& job, int steps, const std::vector<double>& work, bool reports) {
  for (int i = 0; i < steps; ++i) {
    ++job.step;
    std::multimap<double, int> order;
    for (std::size_t rank = 0; rank < work.size(); ++rank)
      order.emplace(job.now + (reports ? std::ranges::max(work) : work[rank]), rank);
    for (const auto& [time, rank] : order) {
      job.wait(time - job.now);
      job.say(fmt::format("{}: step {}{}", rank, job.step,
                          reports ? fmt::format(" compute_time={}", work[rank]) : ""));
    }
  }
}

TEST(Stragglers, ARankIsNamedByItsOwnTimesOrByLoggingLast) {
  for (const bool reports : {true, false}) {
    ReplayedJob job({.asks_hosts = true}, "7");
    job.show_hosts();
    run_in_lockstep(job, 20, {1, 1, 1, 1}, reports);
    const double began = job.now;
    run_in_lockstep(job, 60, {1, 1, 2, 1}, reports);
    ASSERT_THAT(job.told(), ElementsAre("straggler node2")) << reports;
    EXPECT_THAT(job.events[0].ranks, ElementsAre(2));
    EXPECT_TRUE(job.events[0].confirmed);
    EXPECT_LT(job.times[0] - began, 13);
  }
}

TEST(Stragglers, ARankThatFallsBehindOrStopsIsNamedButNotItsHostIfThatIsUnknown) {
  for (const double slow : {1.2, 3.0, 1000.0}) {
    ReplayedJob job;
    run_freely(job, 4, 70, [&](int rank, int step) { return rank == 3 && step > 10 ? slow : 1; });
    ASSERT_THAT(job.told(), ElementsAre("straggler")) << slow;
    EXPECT_THAT(job.events[0].ranks, ElementsAre(3));
    EXPECT_FALSE(job.events[0].confirmed);
  }
}

TEST(Stragglers, ASlowdownOfAllNamesNobodyNotEvenTheRankThatAlwaysLogsLast) {
  ReplayedJob job({.asks_hosts = true}, "7");
  job.show_hosts();
  run_in_lockstep(job, 20, {0.4, 0.4, 0.4, 1}, false);
  run_in_lockstep(job, 60, {1.4, 1.4, 1.4, 2}, false);
  ASSERT_THAT(job.told(), ElementsAre("straggler"));
  EXPECT_THAT(job.events[0].ranks, IsEmpty());
  EXPECT_THAT(job.events[0].message, testing::HasSubstr("whole job"));
  EXPECT_FALSE(job.events[0].confirmed);
}

TEST(Stragglers, AThrottledGpuExplainsASlowdownAndAloneIsNotActedOn) {
  for (const double seconds : {1, 2}) {
    ReplayedJob job({.asks_hosts = true}, "7");
    job.show_hosts();
    job.steps(20);
    job.host(1).gpus[0].slowdowns = {Slowdown::hardware_thermal};
    job.steps(70, seconds);
    ASSERT_THAT(job.told(), ElementsAre("straggler node1"));
    EXPECT_EQ(job.events[0].attribution->root_cause->device, "GPU 0");
    EXPECT_EQ(job.events[0].confirmed, seconds == 2);
  }
}

TEST(Stragglers, JitterAndAFewSlowStepsAreNotPersistent) {
  for (unsigned seed = 1; seed <= 8; ++seed) {
    std::mt19937 random(seed);
    ReplayedJob job;
    run_freely(job, 2 + static_cast<int>(seed % 3), 120, [&](int rank, int step) {
      const double jitter = 0.05 * seed * (static_cast<double>(random() % 2001) / 1000 - 1);
      return (1 + jitter) * (rank == 1 && step % 40 >= 38 ? 2.5 : 1);
    });
    EXPECT_THAT(job.told(), IsEmpty()) << "seed " << seed;
  }
}

TEST(Stragglers, UnderTorchrunATasksLabelIsAHostAndNotARank) {
  watch::HostSigns signs(true);
  const auto host = [](const std::string& name, int task) {
    return watch::PolledHost{name,
                             HostSnapshot{.processes = {{.pid = 1, .rank = task},
                                                        {.pid = 2, .parent = 1, .rank = 2 * task},
                                                        {.pid = 3, .parent = 1, .rank = 2 * task + 1}}}};
  };
  signs.add({0, {host("a", 0), host("b", 1)}});
  EXPECT_EQ(signs.host_of(watch::OriginReader().read("log", "1: step 5")), "b");
  EXPECT_EQ(signs.host_of(watch::OriginReader().read("log", "[rank1]: step 5")), "a");
  EXPECT_EQ(signs.host_of(watch::OriginReader().read("log", "[rank9]: step 5")), "");
}

}  // namespace
}  // namespace mndiag
