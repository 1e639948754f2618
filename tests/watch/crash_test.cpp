#include "orchestrator/operations/watch/recovery.hpp"
#include "tests/watch/replayed_job.hpp"

namespace mndiag {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

void log_bus_fault(ReplayedJob& job, int host) {
  job.host(host).logs = {
      {"kernel", fmt::format("2026-01-31T02:00:00.000000+00:00 node{} kernel: {}\n", host, bus_fault)}};
  job.wait(0.5);
  job.host(host).logs.clear();
}

TEST(Crashes, ACaughtExceptionIsNoCrashAndIsNotBlamedForALaterOne) {
  ReplayedJob job({.asks_hosts = true}, "7");
  job.show_hosts();
  job.steps(10);
  job.say(python_error);
  job.steps(10);
  EXPECT_THAT(job.told(), IsEmpty());
  log_bus_fault(job, 2);
  job.say("srun: error: node2: task 2: Killed");
  job.wait(3);
  ASSERT_THAT(job.told(), ElementsAre("crash node2"));
  EXPECT_EQ(job.events[0].attribution->root_cause->xid, 79);
}

TEST(Crashes, AFaultThatNoRankDiesOfWaitsForTheNextStepHoweverSlow) {
  ReplayedJob job;
  const auto step = [&](int number) {
    job.wait(30);
    job.say(fmt::format("step {} loss 2.5", number));
  };
  for (int number = 1; number < 12; ++number) {
    step(number);
    if (number == 8) job.say("node2:71:80 [0] NCCL WARN NET/IB : mlx5_2:1 Got async event : port error");
  }
  EXPECT_THAT(job.told(), IsEmpty());
  job.say("node2:71:80 [0] NCCL WARN NET/IB : mlx5_2:1 Got async event : port error");
  job.wait(120);
  EXPECT_THAT(job.told(), ElementsAre("crash node2"));
}

TEST(Crashes, AnExceptionThatEndsTheStepsIsTheApplications) {
  ReplayedJob job;
  job.steps(10);
  job.say(python_error);
  job.wait(5);
  ASSERT_THAT(job.told(), ElementsAre("crash"));
  EXPECT_EQ(job.events[0].attribution->domain, attribution::FaultDomain::application);
}

TEST(Crashes, AnErrorBeforeTheFirstStepIsNoCrashUntilTheJobStaysSilent) {
  const std::string helper = "srun: error: node0: task 0: Exited with exit code 1";
  for (const std::string& error : {python_error, helper, python_error + "\n" + helper}) {
    ReplayedJob job;
    job.say(error);
    job.wait(40);
    job.steps(10);
    job.say("Training completed.");
    job.wait(20);
    EXPECT_THAT(job.told(), ElementsAre("completed")) << error;

    ReplayedJob silent;
    silent.say(error);
    silent.wait(2000);
    EXPECT_THAT(silent.told(), ElementsAre("crash")) << error;
  }
  ReplayedJob job;
  job.say("[rank2]: KeyError: 'labels'");
  job.wait(5);
  EXPECT_THAT(job.told(), ElementsAre("crash"));
}

TEST(Crashes, RanksThatCrashAfterTheRunHasSucceededAreNoCrash) {
  ReplayedJob job;
  job.steps(10);
  job.say(R"(0: :::MLLOG {"key": "run_stop", "value": null, "metadata": {"status": "success"}})");
  job.say("srun: error: node0: tasks 1-7: Exited with exit code 134");
  job.wait(20);
  EXPECT_THAT(job.told(), ElementsAre("completed"));
}

TEST(Crashes, TheDumpsAreAskedForAgainWhenTheWatchdogHasWrittenThem) {
  ReplayedJob job({.asks_hosts = true}, "7");
  job.show_hosts();
  job.steps(10);
  EXPECT_FALSE(job.monitor.take_wish_for_dumps(job.now));
  job.wait(60);
  EXPECT_TRUE(job.monitor.take_wish_for_dumps(job.now));
  job.monitor.add_hosts({.hang = attribution::HangEvidence{}});
  job.wait(500);
  EXPECT_FALSE(job.monitor.take_wish_for_dumps(job.now));
  job.say("[rank0]: Watchdog caught collective operation timeout: WorkNCCL(Timeout(ms)=600000)");
  job.wait(5);
  EXPECT_TRUE(job.monitor.take_wish_for_dumps(job.now));
  const std::string report =
      "DEAD\n  1 job process is considered dead (unreachable via the RAS network)\n  Process 7 on node node2 "
      "managing GPU 0\n";
  job.monitor.add_hosts({.hang = attribution::HangEvidence{.files = {{.name = "nccl-ras", .text = report}}}});
  job.wait(15);
  ASSERT_THAT(job.told(), testing::Contains("crash"));
  EXPECT_THAT(job.events.back().attribution->nodes, ElementsAre("node2"));
}

TEST(Crashes, AJobThatRestartsItselfIsWatchedAgain) {
  ReplayedJob job({}, "7");
  job.steps(10);
  job.say(python_error);
  job.wait(300);
  job.steps(10);
  job.wait(10);
  EXPECT_THAT(job.told(), ElementsAre("crash", "resumed", "hang"));
}

TEST(Crashes, AHostsFaultIsTheJobsOnlyOnceTheJobStops) {
  ReplayedJob job({.asks_hosts = true}, "7");
  job.show_hosts();
  job.steps(10);
  log_bus_fault(job, 1);
  job.steps(30);
  EXPECT_THAT(job.told(), IsEmpty());
  job.wait(8);
  EXPECT_THAT(job.told(), ElementsAre("crash node1"));
}

TEST(Crashes, AHostThatIsSlowToAnswerIsWaitedFor) {
  ReplayedJob job({.asks_hosts = true}, "7");
  job.show_hosts();
  const watch::PolledHost answering = std::exchange(job.hosts->at(1), {.host = "node1", .is_slow = true});
  job.monitor.end(job.now, attribution::JobOutcome::failed);
  job.wait(12);
  job.hosts->at(1) = answering;
  log_bus_fault(job, 1);
  EXPECT_THAT(job.told(), ElementsAre("crash node1"));
}

TEST(Crashes, AnOldFailureInTheLogCountsOnlyIfNoStepsFollowIt) {
  for (const int later_steps : {0, 12}) {
    std::string text = "step 1\nstep 2\n" + python_error + "\n";
    for (int step = 1; step <= later_steps; ++step) text += fmt::format("step {}\n", step);
    ReplayedJob job;
    job.monitor.add_logs(0, {{"job.log", text, 12.0}});
    job.wait(30);
    EXPECT_THAT(job.told(), ElementsAre(later_steps == 0 ? "crash" : "hang"));
  }
}

TEST(Crashes, OnlyACauseThatWasSeenToArriveIsOfThePresent) {
  const std::string fault = "node1 kernel: " + bus_fault + "\n";
  const auto saw_cause = [](const watch::LogText& first, const std::string& then) {
    ReplayedJob job;
    job.monitor.add_logs(0, {first});
    job.say(then + "srun: error: node1: task 1: Killed");
    job.wait(5);
    EXPECT_EQ(job.events.at(0).attribution->root_cause.value().xid, 79);
    return job.events.at(0).saw_cause;
  };
  EXPECT_TRUE(saw_cause({"job.log", "step 1\nstep 2\n", 2.0}, fault));
  EXPECT_FALSE(saw_cause({"job.log", "step 1\n" + fault, 2.0}, ""));
  EXPECT_FALSE(saw_cause({.log = "job.log", .text = "step 1\n" + fault, .may_be_old = true}, ""));
}

TEST(Crashes, AGpuThatMayNotBeReadIsNotLost) {
  for (const DriverFault fault : {DriverFault::no_permission, DriverFault::lost}) {
    ReplayedJob job({.asks_hosts = true}, "7");
    job.show_hosts();
    job.steps(10);
    job.host(1).gpus[0].unreadable = "an error";
    job.host(1).gpus[0].fault = fault;
    job.wait(30);
    ASSERT_THAT(job.told(), ElementsAre(fault == DriverFault::lost ? "hang node1" : "hang"));
    EXPECT_EQ(job.events[0].saw_cause, fault == DriverFault::lost);
  }
}

TEST(Crashes, TheSchedulersWordNeedsNoLineAndACancellationIsNoCrash) {
  for (const auto outcome : {attribution::JobOutcome::failed, attribution::JobOutcome::cancelled,
                             attribution::JobOutcome::completed}) {
    ReplayedJob job({}, "7");
    job.steps(5);
    job.monitor.end(job.now, outcome);
    job.wait(60);
    ASSERT_THAT(job.told(), ElementsAre(outcome == attribution::JobOutcome::failed ? "crash" : "completed"));
    EXPECT_EQ(job.events[0].attribution->outcome, outcome);
  }
}

class Recovering : public testing::Test {
 protected:
  std::string plan(const std::set<int>& slow_before = {}) const {
    const watch::RecoveryPlan made =
        watch::plan_recovery(event, job, {.max_attempts = 2, .max_drain = 1}, {began, slow_before});
    return fmt::format("drain [{}] {}", fmt::join(made.drain, ","),
                       made.requeue ? "and requeue" : "but " + made.reason);
  }

  watch::WatchEvent event{.event = watch::WatchEventKind::crash,
                          .nodes = {"b"},
                          .ranks = {1},
                          .attribution = attribution::Attribution{.domain = attribution::FaultDomain::gpu,
                                                                  .sub_domain = "hardware",
                                                                  .attempt = {.hosts = {"a", "b"}}}};
  std::chrono::system_clock::time_point began = std::chrono::system_clock::now();
  slurm::SlurmJob job{.state = "FAILED", .can_requeue = true};
};

TEST_F(Recovering, TheNodeIsDrainedEvenWhereTheJobIsNotRequeued) {
  EXPECT_EQ(plan(), "drain [b] and requeue");
  job.restarts = 1;
  EXPECT_EQ(plan(), "drain [b] but Slurm has requeued the job already");
  job.restarts = event.restarts = 2;
  EXPECT_EQ(plan(), "drain [b] but the job has had 2 restarts, which is the limit");
  job.state = "CANCELLED";
  EXPECT_EQ(plan(), "drain [b] but the job has ended as CANCELLED");
}

TEST_F(Recovering, NothingIsDoneUnlessTheClusterIsAtFault) {
  for (const char* side : {"application", "unattributed", "ambiguous", "workload_owner"}) {
    event.attribution->sub_domain = side;
    EXPECT_THAT(plan(), HasSubstr("drain [] but")) << side;
  }
}

TEST_F(Recovering, AHangWhoseRankIsKnownIsRequeuedLikeAnyOther) {
  event = {.event = watch::WatchEventKind::hang,
           .attribution =
               attribution::Attribution{.sub_domain = "application",
                                        .nodes = {"b"},
                                        .root_cause = attribution::RootCause{.rule = "rank-never-entered"}}};
  EXPECT_EQ(plan(), "drain [] and requeue");
}

TEST_F(Recovering, AJobThatEndedLongBeforeTheWatchIsOnlyReported) {
  job.ended = began - std::chrono::minutes(1);
  EXPECT_EQ(plan(), "drain [b] and requeue");
  job.ended = began - std::chrono::hours(1);
  EXPECT_THAT(plan(), HasSubstr("drain [] but the job ended at"));
}

TEST_F(Recovering, TheReasonTellsAGpusFault) {
  event.job = "7";
  event.attribution->root_cause = {.rule = "gpu-lost"};
  EXPECT_EQ(watch::drain_reason(event), "crash in job 7: gpu-lost (GPU)");
}

TEST_F(Recovering, NeitherAStrangerNorTooManyAreDrained) {
  event.nodes = {"c"};
  EXPECT_THAT(plan(), HasSubstr("drain [] but 'c' is not one of the job's nodes"));
  event.nodes = {"a", "b"};
  EXPECT_THAT(plan(), HasSubstr("drain [] but 2 nodes"));
}

TEST_F(Recovering, ARankThatIsSlowOnEveryNodeCostsOnlyOne) {
  event.event = watch::WatchEventKind::straggler;
  EXPECT_EQ(plan({0}), "drain [b] and requeue");
  EXPECT_THAT(plan({1}), HasSubstr("drain [] but the same rank"));
}

}  // namespace
}  // namespace mndiag
