#include <random>

#include "tests/watch/replayed_job.hpp"

namespace mndiag {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

TEST(Hangs, ComeOnceAndSoonerForAFasterJob) {
  for (const auto& [rhythm, within] : {std::pair(0.1, 9.0), {1.0, 9.0}, {60.0, 330.0}}) {
    ReplayedJob job;
    job.steps(20, rhythm);
    const double stopped = job.now;
    job.wait(3600);
    ASSERT_THAT(job.told(), ElementsAre("hang"));
    EXPECT_THAT(job.times[0] - stopped, testing::AllOf(testing::Gt(5 * rhythm), testing::Lt(within)));
    EXPECT_EQ(job.events[0].last_step, 20);
    EXPECT_FALSE(job.events[0].confirmed);
  }
}

TEST(Hangs, AreNotCalledNamelessWhileAStoppedRankAwaitsItsSecondLook) {
  ReplayedJob job({.patience = {.hang = 2}, .asks_hosts = true}, "17");
  job.show_hosts();
  job.steps(20, 0.2);
  job.host(2).processes[0].state = "T";
  const auto hosts = *std::exchange(job.hosts, std::nullopt);
  for (int look = 0; look < 2; ++look) {
    job.wait(2.5);
    job.monitor.add_hosts({job.now, hosts});
  }
  job.wait(1);
  EXPECT_THAT(job.told(), ElementsAre("hang node2"));
}

TEST(Hangs, ChatterAndARedrawnBarAreNoProgress) {
  ReplayedJob job;
  job.steps(10);
  for (int i = 0; i < 10; ++i) {
    job.wait(1);
    job.say(fmt::format("heartbeat {}\nstep 10 loss 2.5", i));
  }
  EXPECT_THAT(job.told(), ElementsAre("hang"));
}

TEST(Hangs, StartUpHasItsOwnLimit) {
  ReplayedJob job;
  for (int shard = 1; shard <= 10; ++shard) {
    job.wait(0.5);
    job.say(fmt::format("{}/10 [00:01<00:01]", shard));
  }
  job.wait(500);
  job.say("resuming from step 0");
  job.steps(2, 1500);
  EXPECT_THAT(job.told(), IsEmpty());
  job.wait(2000);
  EXPECT_THAT(job.told(), ElementsAre("hang"));
}

TEST(Hangs, AnAnnouncedPauseIsAllowedAtOnceAndHeldToItsUsualLengthLater) {
  ReplayedJob job;
  for (int i = 0; i < 3; ++i) {
    job.steps(10);
    job.say("saving checkpoint");
    job.wait(40);
  }
  job.steps(10);
  job.say("saving checkpoint");
  job.wait(150);
  EXPECT_THAT(job.told(), IsEmpty());
  job.wait(40);
  EXPECT_THAT(job.told(), ElementsAre("hang"));
}

TEST(Hangs, AnAnnouncedPauseLastsUntilTheLastRankHasComeOutOfIt) {
  ReplayedJob job;
  const auto step_of = [&](std::initializer_list<int> ranks) {
    for (const int rank : ranks) job.say(fmt::format("{0}: step {1}\n{0}: batch {1}", rank, job.step));
  };
  for (int checkpoint = 0; checkpoint < 4; ++checkpoint) {
    for (int i = 0; i < 10; ++i) {
      job.wait(1);
      ++job.step;
      step_of({0, 1, 2});
    }
    job.say("0: saving checkpoint");
    job.wait(5);
    ++job.step;
    step_of({1, 2});
    job.wait(60);
    step_of({0});
  }
  EXPECT_THAT(job.told(), IsEmpty());
  job.wait(9);
  EXPECT_THAT(job.told(), ElementsAre("hang"));
}

TEST(Hangs, ASilentPauseIsReportedOnlyTheFirstTimeAndHidesNoHangBetweenPauses) {
  ReplayedJob job;
  for (int i = 0; i < 5; ++i) {
    job.steps(20);
    job.wait(60);
    job.say("checkpoint saved");
  }
  job.steps(7);
  EXPECT_THAT(job.told(), ElementsAre("hang", "resumed"));
  job.wait(9);
  EXPECT_THAT(job.told(), ElementsAre("hang", "resumed", "hang"));
}

TEST(Hangs, RanksThatLogOneAfterAnotherDoNotMakeASlowJobLookFast) {
  ReplayedJob job;
  for (int step = 1; step <= 10; ++step) {
    for (int rank = 0; rank < 8; ++rank) {
      job.wait(0.2);
      job.say(fmt::format("{}: step {}", rank, step));
    }
    job.wait(60);
  }
  EXPECT_THAT(job.told(), IsEmpty());
}

TEST(Hangs, BufferedOutputHasTheRhythmOfItsBursts) {
  ReplayedJob job;
  for (int burst = 0; burst < 8; ++burst) {
    job.wait(90);
    job.steps(90, 0);
  }
  EXPECT_THAT(job.told(), IsEmpty());
}

TEST(Hangs, ASecondSignalNamesTheHostAndOnlyThatOrTheWaitConfirms) {
  ReplayedJob job({.hang_wait = 100, .asks_hosts = true}, "7");
  job.show_hosts();
  job.steps(10);
  job.host(1).processes[0].state = "D";
  job.wait(100);
  ASSERT_THAT(job.told(), ElementsAre("hang"));
  EXPECT_FALSE(job.events[0].confirmed);
  EXPECT_THAT(job.events[0].attribution->suspects, ElementsAre("node1"));
  job.wait(20);
  job.host(2).processes[0].state = "T";
  job.wait(20);
  ASSERT_THAT(job.told(), ElementsAre("hang", "hang", "hang node2"));
  EXPECT_TRUE(job.events[1].confirmed);
  EXPECT_THAT(job.events[2].ranks, ElementsAre(2));
}

TEST(Hangs, WhatBefallsEveryHostNamesNone) {
  for (const int affected : {1, 4}) {
    ReplayedJob stopped({.asks_hosts = true}, "7");
    ReplayedJob cut_off({.asks_hosts = true}, "7");
    for (auto* job : {&stopped, &cut_off}) {
      job->show_hosts();
      job->steps(10);
      for (int host = 0; host < affected; ++host) {
        job->host(host).processes[0].state = "T";
        if (job == &cut_off) job->hosts->at(host) = {.host = job->hosts->at(host).host, .is_lost = true};
      }
      job->wait(30);
      EXPECT_THAT(job->told(), ElementsAre(affected == 1 ? "hang node0" : "hang"));
    }
  }
}

TEST(Hangs, AProcessThatWasStoppedAllAlongMayBeAnotherJobs) {
  ReplayedJob job({.asks_hosts = true});
  job.show_hosts();
  job.host(2).processes.push_back({.pid = 5, .state = "T", .rank = 0});
  job.steps(10);
  job.wait(30);
  EXPECT_THAT(job.told(), ElementsAre("hang"));
}

TEST(Hangs, TheLastStepIsCompletionUnlessTheSchedulerHasTheWord) {
  ReplayedJob alone;
  ReplayedJob scheduled({}, "7");
  for (auto* job : {&alone, &scheduled}) {
    for (int step = 1; step <= 10; ++step) {
      job->wait(1);
      job->say(fmt::format("iteration {}/10", step));
    }
    job->wait(600);
  }
  EXPECT_THAT(alone.told(), ElementsAre("completed"));
  EXPECT_THAT(scheduled.told(), IsEmpty());
}

// Hours of jobs in all, with up to 50% of jitter, an odd slow step, and pauses that may be 100 steps
// long.
TEST(Hangs, HealthyJobsRaiseNothingAndTheirHangIsFound) {
  for (unsigned seed = 1; seed <= 16; ++seed) {
    std::mt19937 random(seed);
    const auto between = [&](double least, double most) {
      return least + (most - least) * static_cast<double>(random() % 1000) / 1000;
    };
    const double rhythm = std::exp(between(-1, 4.5));
    const double jitter = between(0, 0.5);
    const double pause = std::min(400.0, between(5, 100) * rhythm);
    const int period = static_cast<int>(between(10, 50));
    ReplayedJob job;
    job.wait(between(0, 900));
    while (job.step < 150) {
      job.steps(1, rhythm * between(1 - jitter, 1 + jitter) * (random() % 50 == 0 ? 2 : 1));
      if (job.step % period != 0 || job.step == 150) continue;
      job.say(seed % 2 == 0 ? "Saving model checkpoint to out" : "running evaluation");
      job.wait(pause * between(0.7, 1.3));
    }
    EXPECT_THAT(job.told(), IsEmpty()) << "seed " << seed;
    job.wait(10 * rhythm + 9);
    EXPECT_THAT(job.told(), ElementsAre("hang")) << "seed " << seed;
  }
}

}  // namespace
}  // namespace mndiag
