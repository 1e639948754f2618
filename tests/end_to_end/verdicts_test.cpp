#include "tests/end_to_end/cpu_runs.hpp"

namespace mndiag::test {
namespace {

class Verdicts : public OnCluster {
 protected:
  void SetUp() override {
    OnCluster::SetUp();
    if (!IsSkipped() && !HasFailure()) start_hosts(4);
  }

  Result run_while(const std::function<void()>& disturb) {
    Running running = start_mndiag(endless_run(four_hosts));
    await_load(5);
    disturb();
    return finish(running);
  }

  Result run_with(const Arguments& more) { return mndiag(with(endless_run(four_hosts), more)); }

  static void expect_only_rank_2_fails(const Result& run, const std::string& kind) {
    ASSERT_EQ(run.status, 0) << run;
    EXPECT_EQ(run.json["status"], "Fail");
    EXPECT_THAT(run.findings(), ElementsAre(kind + " device node02=1")) << run;
    EXPECT_THAT(run.devices("Fail"), ElementsAre("node02=1"));
    EXPECT_THAT(run.devices("Skip"), SizeIs(4));
    EXPECT_THAT(run.suspects(), IsEmpty());
  }

  static void expect_nobody_blamed(const Result& run) {
    ASSERT_EQ(run.status, 0) << run;
    EXPECT_THAT(run.devices("Skip"), SizeIs(5)) << run;
  }
};

TEST_F(Verdicts, AKilledRankFailsAlone) {
  for (const std::string signal : {"KILL", "TERM", "SEGV"}) {
    expect_only_rank_2_fails(run_while([&] { on("node02", "kill -" + signal + " " + pid_of_rank(2)); }),
                             "crash");
  }
}

TEST_F(Verdicts, AStoppedRankFailsAlone) {
  expect_only_rank_2_fails(run_while([&] { on("node02", "kill -STOP " + pid_of_rank(2)); }), "hang");
}

TEST_F(Verdicts, ARankThatIsStoppedBeforeItHasConnectedFailsAlone) {
  expect_only_rank_2_fails(run_with(planted("stopped_before_main", 2, 1)), "hang");
}

TEST_F(Verdicts, AnAbortingRankFailsAlone) {
  expect_only_rank_2_fails(run_with(planted("gemm_aborts", 2, 2000)), "crash");
}

TEST_F(Verdicts, OneWrongBitFailsItsDeviceWhicheverProductHasIt) {
  // The exact product, the reference, its repeat, and one under load.
  for (const int call : {1, 2, 3, 2000})
    expect_only_rank_2_fails(run_with(planted("gemm_bit", 2, call)), "corruption");
}

TEST_F(Verdicts, ABitThatIsAlwaysWrongIsFound) {
  expect_only_rank_2_fails(run_with(planted("gemm_stuck_bit", 2, 1)), "corruption");
}

TEST_F(Verdicts, AStaleProductDoesNotPass) {
  expect_only_rank_2_fails(run_with(planted("gemm_does_nothing", 2, 2000)), "corruption");
}

TEST_F(Verdicts, AStuckDeviceWithALiveHeartbeatFailsAlone) {
  expect_only_rank_2_fails(run_with(planted("gemm_hangs", 2, 2000)), "hang");
}

TEST_F(Verdicts, ARankStuckInTheReductionFailsAndThoseThatWaitedDoNot) {
  expect_only_rank_2_fails(run_with(planted("reduce_hangs", 2, 5)), "hang");
}

TEST_F(Verdicts, ABadContributorIsTraced) {
  expect_only_rank_2_fails(run_with(planted("contribution", 2, 5)), "corruption");
}

TEST_F(Verdicts, AWrongSumThatDoesNotRecurBlamesNobody) {
  const Result run = run_with(planted("contribution_once", 2, 5));
  expect_nobody_blamed(run);
  EXPECT_EQ(run.json["status"], "Fail");
  EXPECT_THAT(run.suspects(), SizeIs(5));
  EXPECT_THAT(run.json["global_errors"], SizeIs(1));
}

TEST_F(Verdicts, ACutOffHostIsUnreachableAndCleansUpByItself) {
  const Result run = run_while([&] {
    on("node03", "kill -STOP " + pid_of_rank(3));
    cluster_command({"cut", "node03"});
  });
  EXPECT_THAT(run.findings(), ElementsAre("unreachable host node03=0")) << run;
  EXPECT_THAT(run.devices("Fail"), ElementsAre("node03=0"));
}

TEST_F(Verdicts, EitherHalfOfAnAgentCleansUpForTheOther) {
  for (const bool worker : {false, true}) {
    const Result run = run_while(
        [&] { on("node02", "kill -KILL " + pid_of("node02", "bin/mndiag agent --lease [0-9.]*$", worker)); });
    EXPECT_THAT(run.findings(), ElementsAre("unreachable host node02=0 node02=1")) << run;
  }
}

TEST_F(Verdicts, ABrokenNetworkBetweenHealthyHostsIsAmbiguous) {
  const Result run = run_while([&] {
    on("node01",
       "nft 'add table ip t; add chain ip t c { type filter hook input priority 0; }; add rule ip t c ip "
       "saddr 10.77.0.2-10.77.0.4 drop'");
  });
  expect_nobody_blamed(run);
  EXPECT_THAT(run.findings(), ElementsAre("hang ambiguous node01=0 node02=0 node02=1 node03=0 node04=0"));
}

TEST_F(Verdicts, TheLaunchersDeathIsNotHeldAgainstADevice) {
  const Result without_mpirun =
      run_while([&] { on("head", "kill -KILL " + pid_of("head", mpirun_pattern)); });
  expect_nobody_blamed(without_mpirun);
  EXPECT_EQ(without_mpirun.json["status"], "Skip");

  const Result without_daemon =
      run_while([&] { on("node03", "kill -KILL " + pid_of("node03", daemon_pattern)); });
  expect_nobody_blamed(without_daemon);
  EXPECT_THAT(without_daemon.suspects(), ElementsAre("node03=0"));
}

TEST_F(Verdicts, DrillsAreDetectedLikeRealFaults) {
  for (const auto& [drill, kind] :
       Dictionary{{"crash", "crash"}, {"hang", "hang"}, {"corrupt", "corruption"}}) {
    const Result run = run_with({"--drill", drill + ":node02=1"});
    expect_only_rank_2_fails(run, kind);
    EXPECT_EQ(run.json["run"]["drills"], Json::array({{{"kind", drill}, {"host", "node02"}, {"device", 1}}}));
  }
  EXPECT_EQ(run_with({"--drill", "crash:node01", "--strict"}).status, 1);
}

TEST_F(Verdicts, ASlowDeviceIsAWarning) {
  // Products far shorter than a time slice, so that on any machine their median holds no wait for a core.
  const Result run = mndiag(with(
      cpu_run(four_hosts, 3), {"-p", "activities=gemm;gemm_size=128", "--drill", "slow:node03", "--strict"}));
  EXPECT_EQ(run.status, 0) << run;
  EXPECT_THAT(run.findings("warning"), ElementsAre("slow device node03=0")) << run;
}

}  // namespace
}  // namespace mndiag::test
