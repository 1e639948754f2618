// The faults of docs/faults.md that are no cell of its table.
#include "tests/faults/gated_cluster.hpp"
#include "version.hpp"

namespace mndiag::test {
namespace {

class Faults : public GatedCluster {
 protected:
  void SetUp() override {
    OnCluster::SetUp();
    if (!IsSkipped() && !HasFailure()) start_gated_hosts(2);
  }

  // A run in which node02's mndiag is a script, which can call the real one as "$real".
  Result run_with_impostor(const std::string& script) {
    write(state() / "impostor", "#!/bin/sh\nreal=/run/real/bin/mndiag\n" + script + "\n");
    on("node02",
       "chmod +x /mnt/state/impostor; mount -o X-mount.mkdir --bind /mnt/build /run/real; mount --bind "
       "/mnt/state/impostor /mnt/build/bin/mndiag");
    Result run = mndiag(light_run("node[01-02]", 600));
    expect_clean(os::Clock::now());
    on("node02", "umount /mnt/build/bin/mndiag /run/real");
    return run;
  }

  const std::string hello =
      std::string(R"(echo '{"type":"mndiag_agent","protocol":2,"version":")") + version + "\"}'; ";
};

TEST_F(Faults, AHostAcceptsTheConnectionAndStaysSilent) {
  on("node02", "kill -STOP $(cat /run/sshd.pid)");
  const auto fault = os::Clock::now();
  const Result run = mndiag(light_run("node[01-02]", 1));
  EXPECT_EQ(outcome_of(run), "10 node02") << run;
  expect_clean(fault);
  on("node02", "kill -CONT $(cat /run/sshd.pid)");
  expect_next_run_passes();
}

// It would say nothing of its GPUs' defects, and so they would pass.
TEST_F(Faults, AnAgentOfTheFirstProtocol) {
  const Result run =
      run_with_impostor(std::string(R"(echo '{"type":"mndiag_agent","protocol":1,"version":")") + version +
                        "\"}'; cat >/dev/null");
  EXPECT_EQ(outcome_of(run), "14 node02") << run;
}

TEST_F(Faults, AnAgentOfAnotherVersion) {
  const Result run =
      run_with_impostor(R"(echo '{"type":"mndiag_agent","protocol":1,"version":"0.0.1"}'; cat >/dev/null)");
  EXPECT_EQ(outcome_of(run), "14 node02") << run;
  EXPECT_THAT(run.failure(), HasSubstr("'0.0.1'"));
  expect_next_run_passes();
}

TEST_F(Faults, GarbageOrAFloodFromAnAgent) {
  const std::string record =
      R"('{"type":"record","rank":1,"observed":{"type":"notice","text":")" + std::string(2000, 'x') + "\"}}'";
  for (const auto& [script, outcome, cause] : std::vector<std::array<std::string, 3>>{
           {"exec yes", "14 node02", "over 1 MiB"},
           {hello + "exec cat /dev/urandom", "10 node02", "unintelligible"},
           {hello + "exec cat /dev/zero", "10 node02", "limit of 4 MiB"},
           {hello + "exec yes " + record, "10 node02", "flood"}}) {
    const Result run = run_with_impostor(script);
    EXPECT_EQ(outcome_of(run), outcome) << run;
    EXPECT_THAT(run.failure(), HasSubstr(cause));
  }
  expect_next_run_passes();
}

TEST_F(Faults, TheHeadsDiskFillsUpDuringARun) {
  on("head", "mount -o X-mount.mkdir -t tmpfs -o size=256k,mode=777 small /run/small");
  close_gate("node01.warm_up");
  Running running = start_mndiag(with(light_run("node[01-02]", 1), {"--state-dir", "/run/small"}));
  await_gate("node01.warm_up");
  on("head", "cat /dev/zero >/run/small/ballast || :");
  const auto fault = os::Clock::now();
  open_gate("node01.warm_up");
  const Result run = finish(running);
  EXPECT_EQ(outcome_of(run), "18") << run;
  EXPECT_THAT(run.failure(), HasSubstr("No space left"));
  EXPECT_THAT(run.measurements("gemm"), SizeIs(2));
  EXPECT_EQ(run.json["status"], nullptr);
  EXPECT_EQ(run.json["verdict"]["status"], "Pass");
  EXPECT_EQ(run.json["verdict"]["hosts"][1]["entities"][0]["status"], "Pass");
  expect_clean(fault);
  EXPECT_EQ(outcome_of(mndiag(with(light_run("node[01-02]", 1), {"--state-dir", "/run/small"}))), "18");
  expect_next_run_passes();
}

TEST_F(Faults, TheStateFolderVanishesAndTheTableStillHasTheVerdict) {
  Arguments arguments = light_run("node[01-02]", 600);
  std::erase(arguments, "--json");
  Running running = start_mndiag(with(arguments, {"--output", "junit=~/run.xml"}));
  await_load(2);
  const std::string rank = pid_of_rank(1);
  on("head", "mv /home/labuser/.local /home/labuser/gone");
  on("node02", "kill -KILL " + rank);
  const Result run = finish(running);
  EXPECT_EQ(run.status, 18);
  EXPECT_THAT(run.out, ::testing::ContainsRegex("node02 +0 +Fail"));
  EXPECT_THAT(run.err, HasSubstr("cannot write"));
  EXPECT_THAT(os::read_small_file(home() / "run.xml"), HasSubstr(R"(failures="1" errors="1")"));
}

TEST_F(Faults, ASweepKeepsTheVerdictsOfGroupsThatItCouldNotSave) {
  on("head", "mount -o X-mount.mkdir -t tmpfs -o size=512k,mode=777 small /run/small");
  close_gate("node01.warm_up");
  Running running = start_mndiag(
      with({"sweep", "--group-size", "2", "--state-dir", "/run/small"}, light_run("node[01-02]", 1)));
  await_gate("node01.warm_up");
  on("head", "cat /dev/zero >/run/small/ballast || :");
  open_gate("node01.warm_up");
  const Result sweep = finish(running);
  EXPECT_EQ(sweep.status, 18) << sweep;
  EXPECT_EQ(sweep.json["status"], nullptr);
  EXPECT_EQ(sweep.json["verdict"]["status"], "Pass");
  EXPECT_EQ(sweep.json["summary"]["passed"], 2);
}

TEST_F(Faults, TheDaemonHasAHomeThoughTheCommandHadNone) {
  Running running =
      start(with({"env", "-u", "HOME", build_on_hosts + "/bin/mndiag"}, light_run("head", 600)));
  await_load(1);
  EXPECT_THAT(on("head", "tr '\\0' ' ' </proc/" + pid_of("head", daemon_pattern) + "/environ"),
              HasSubstr("HOME=/home/labuser"));
  on("head", "kill " + pid_of("head", "^[^ ]*bin/mndiag --hostList"));
  EXPECT_EQ(finish(running).status, 143);
}

// Slurm then kills the epilog's process group.
TEST_F(Faults, TheEpilogDoesNotReturnBeforeItsWorkHasLeftItsGroup) {
  copy_file(std::filesystem::path(MNDIAG_SOURCE_DIR "/scripts/slurm/attribute-epilog"), state() / "epilog");
  close_gate("head.setsid");
  Running epilog = start({"env", "LD_PRELOAD=" + build_on_hosts + "/tests/faults/libgates.so",
                          "SLURM_JOB_NODELIST=node01", state_on_hosts + "/epilog"});
  await_gate("head.setsid");
  EXPECT_EQ(on("head", "pgrep -c -U labuser -f '^[^ ]*sh /mnt/state/epilog$' || :"), "1");
  open_gate("head.setsid");
  EXPECT_EQ(epilog.finish().status, 0);
}

TEST_F(Faults, NobodyReadsTheOutput) {
  const std::string script =
      R"(mkfifo ~/pipe; : <~/pipe & exec 3>~/pipe; wait; exec "$0" "$@" --verbose >&3 2>&3)";
  const Result run =
      start(with({"sh", "-c", script, build_on_hosts + "/bin/mndiag"}, light_run("node[01-02]", 1))).finish();
  EXPECT_EQ(run.status, 18) << run;
  EXPECT_THAT(os::read_small_file(newest_run() / "result.json"), HasSubstr(R"("status": "Pass")"));
  expect_clean(os::Clock::now());
}

TEST_F(Faults, OfTwoRunsThatEachGotAHostOneGoesAhead) {
  // Each is held from its second host until the other has its first, and the winner until the loser has
  // ended.
  close_gate("node02.reserve");
  close_gate("node02.launch");
  Running first = start_mndiag(light_run("node01=0;node02=0-1", 1, 100));
  await_gate("node02.reserve");
  Running second = start_mndiag(light_run("node01=1;node02=0-1", 1, 100));
  eventually("both have reserved on node01", [&] {
    return on("node01", "grep -o @mndiag/device.* /proc/net/unix | sort -u | wc -l") == "2";
  });
  open_gate("node02.reserve");
  eventually("one has given up", [&] { return first.has_ended() || second.has_ended(); });
  open_gate("node02.launch");
  EXPECT_THAT((std::vector{outcome_of(finish(first)), outcome_of(finish(second))}),
              ::testing::UnorderedElementsAre("Pass", "13 node02"));
  expect_clean(os::Clock::now());
}

class SlowLogs : public Faults {
 protected:
  // Returns when node02, whose rank has died, is asked for its logs and does not answer.
  Running start_failing_run() {
    close_gate("node02.logs");
    Running running = start_mndiag(light_run("node[01-02]", 600));
    await_load(2);
    for (const char* host : {"node01", "node02"})
      on(host, "echo $(date -Is) $(hostname) kernel: last words >>/run/host/var/log/kern.log");
    on("node02", "kill -KILL " + pid_of_rank(1));
    await_gate("node02.logs");
    return running;
  }
};

TEST_F(SlowLogs, AreAwaitedForLongerThanTheStallTimeout) {
  Running running = start_failing_run();
  const auto slow_until = os::from_now(os::Seconds(stall_seconds + 1));
  eventually("the host has been slow", [&] { return os::Clock::now() > slow_until; });
  open_gate("node02.logs");
  EXPECT_EQ(outcome_of(finish(running)), "Fail node02");
  EXPECT_THAT(os::read_small_file(newest_run() / "logs/node02.kernel.log"),
              ::testing::HasSubstr("last words"));
}

TEST_F(SlowLogs, ASignalEndsTheWaitAndKeepsTheVerdict) {
  Running running = start_failing_run();
  on("head", "kill -INT " + pid_of("head", "^[^ ]*bin/mndiag .*--hostList"));
  EXPECT_EQ(outcome_of(finish(running)), "Fail node02");
  // A run that waited to the end would have kept the other host's logs.
  EXPECT_FALSE(exists(newest_run() / "logs/node01.kernel.log"));
}

TEST_F(Faults, AnAgentIsKilledOnACutOffHostWhoseRankIsStopped) {
  // Its guardian, its worker, and both.
  for (const std::string halves : {"-o", "-n", ""}) {
    Running running = start_mndiag(light_run("node[01-02]", 600));
    await_load(2);
    const auto fault = os::Clock::now();
    cluster_command({"cut", "node02"});
    on("node02", "kill -STOP " + pid_of_rank(1) + "; agent=$(pgrep -U labuser " + halves +
                     " -f 'bin/mndiag agent --lease [0-9.]*$'); kill -STOP $agent; kill -KILL $agent");
    EXPECT_EQ(outcome_of(finish(running)), "Fail node02");
    expect_clean(fault);
    cluster_command({"heal", "node02"});
  }
  expect_next_run_passes();
}

TEST_F(Faults, TheHeadIsOneOfTheHosts) {
  for (const auto& [signal, process, outcome] :
       std::vector<std::array<std::string, 3>>{{"STOP", "bin/mndiag agent --lease [0-9.]*$", "Fail head"},
                                               {"KILL", "^/mnt/build/bin/mndiag --hostList", "137"}}) {
    Running running = start_stoppable(light_run("head;node01", 600));
    await_load(2);
    const auto fault = os::Clock::now();
    on("head", "kill -" + signal + " $(pgrep -U labuser -f '" + process + "')");
    EXPECT_EQ(outcome_of(finish(running)), outcome);
    expect_clean(fault);
  }
  expect_next_run_passes(light_run("head;node01", 1));
}

TEST_F(Faults, AProcessThatCannotBeKilledIsNamedAndKeepsItsDevice) {
  Running running = start_mndiag(light_run("node[01-02]", 600));
  await_load(2);
  close_gate("node02.unkillable");
  const std::string rank = pid_of_rank(1);
  on("node02", "kill -STOP " + rank + " " + pid_of("node02", daemon_pattern));
  const Result run = finish(running);
  EXPECT_EQ(outcome_of(run), "17 node02") << run;
  EXPECT_THAT(run.failure(), HasSubstr("pid " + rank));
  EXPECT_EQ(outcome_of(mndiag(light_run("node[01-02]", 1))), "13 node02");
  open_gate("node02.unkillable");
  expect_clean(os::Clock::now());
  expect_next_run_passes();
}

}  // namespace
}  // namespace mndiag::test
