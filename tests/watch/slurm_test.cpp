#include <fmt/format.h>

#include "tests/cluster/slurm_cluster.hpp"
#include "tests/watch/watched_events.hpp"

namespace mndiag::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// Three nodes, and a job on the first two, whose rank on node02 has the fault.
class WatchingAJob : public OnSlurm {
 protected:
  void start_cluster(const std::string& login_variables = "") {
    start_slurm(3);
    write(home() / ".ssh/environment", "MNDIAG_HOST_ROOT=/run/host\n" + login_variables);
    for (const char* node : {"node01", "node02", "node03"})
      on(node, "install -D -m 666 /dev/null /run/host/var/log/kern.log");
    std::filesystem::copy(MNDIAG_SOURCE_DIR "/tests/watch/staged_job.sh", home());
  }

  std::string stage(const std::string& settings) {
    return submit(
        "MNDIAG_HOST_ROOT=/run/host srun --label --kill-on-bad-exit ./staged_job.sh . style=titan "
        "step_ms=200 " +
            settings,
        {"--nodes", "2"});
  }

  Running start_watch(const std::string& job, const Arguments& options) {
    return start_mndiag(with({"watch", "--slurm-job", job, "--stall-timeout", "100"}, options));
  }

  // Ten steps show a rhythm, and are too few for the slowness of a busy machine to be called a straggler's.
  std::string stage_watched(const std::string& settings) { return stage("held=1 at=10 " + settings); }

  void release_once_watched() {
    for (const char* node : {"node01", "node02"})
      eventually("the node is watched",
                 [&] { return on(node, "pgrep -cf 'bin/mndia[g] agent' || :") != "0"; });
    write(home() / "go", "");
  }

  static Json first_event(const Result& result, const std::string& kind) {
    for (const auto& event : events_in(result.out)) {
      if (event.at("event") == kind) return event;
    }
    throw std::runtime_error("no " + kind + " in " + result.out);
  }
};

TEST_F(WatchingAJob, AnApplicationsBugIsNotRequeuedAndWithoutRecoverNothingIs) {
  start_cluster();
  const std::string buggy = stage("fault=exception at=3 output=slurm-$SLURM_JOB_ID.out");
  const Result bug = start_watch(buggy, {"--recover"}).finish();
  EXPECT_EQ(bug.status, 0);
  EXPECT_THAT(summary_of(bug.out), ElementsAre("crash", "recovery")) << bug;
  EXPECT_THAT(first_event(bug, "recovery").at("message").get<std::string>(), HasSubstr("application's own"))
      << bug << os::read_small_file(home() / ("slurm-" + buggy + ".out"));
  EXPECT_THAT(job_state(buggy), testing::StartsWith("FAILED"));

  const std::string unlucky = stage("fault=xid at=3");
  const Result observed = start_watch(unlucky, {"--strict"}).finish();
  EXPECT_EQ(observed.status, 1);
  EXPECT_THAT(summary_of(observed.out), ElementsAre("crash node02")) << observed;
  EXPECT_THAT(job_state(unlucky), testing::StartsWith("FAILED"));
  await_node("node02", "idle");
}

TEST_F(WatchingAJob, AStoppedRankIsTheSecondSignalThatGetsAHangRequeued) {
  start_cluster();
  const std::string job = stage_watched("fault=stop");
  Running watching = start_watch(job, {"--recover", "--startup-timeout", "60"});
  release_once_watched();
  const Result result = watching.finish();
  EXPECT_THAT(summary_of(result.out), ElementsAre("hang node02", "recovery node02", "completed")) << result;
  EXPECT_EQ(node_state("node02"), "drained mndiag: hang in job " + job + ": stopped-process");
  EXPECT_EQ(os::read_small_file(home() / "restarted"), "node[01,03]");
}

TEST_F(WatchingAJob, TheTaskThatHasItsArraysNumberIsFollowedAndRequeuedAlone) {
  start_cluster();
  const std::string array = submit(
      "[ $SLURM_ARRAY_TASK_ID = 2 ] || exec sleep 600; [ -z \"$SLURM_RESTART_COUNT\" ] || exit 0; "
      "until [ -e strike ]; do sleep 0.1; done; echo \"$SLURMD_NODENAME kernel: NVRM: Xid (PCI:0000:3b:00): "
      "79, "
      "GPU has fallen off the bus.\"; exit 1",
      {"--array=1-2"});
  const auto restarts = [&](const std::string& task) {
    return as_user({"squeue", "-h", "-t", "all", "-O", "RestartCnt", "-j", array + task});
  };
  await_job(array + "_1", "RUNNING");
  await_job(array + "_2", "RUNNING");
  Running watching = start_watch(array + "_2", {"--recover", "--no-agents"});
  write(home() / "strike", "");
  const Result result = watching.finish();
  EXPECT_EQ(result.status, 0) << result;
  EXPECT_EQ(first_event(result, "crash").at("job"), array);
  EXPECT_EQ(restarts("_2"), "1") << result;
  EXPECT_EQ(restarts("_1"), "0");
}

#ifdef MNDIAG_HAVE_SIMULATOR
TEST_F(WatchingAJob, TheWholeLoopFromXid79ToTheNodesReturn) {
  start_cluster(
      fmt::format("LD_LIBRARY_PATH={0}/simulator/lib\nMNDIAG_SIM_CLUSTER={1}/driver/"
                  "cluster.toml\nMNDIAG_SIM_STATE={1}/driver\n",
                  build_on_hosts, state_on_hosts));
  create_directory(state() / "driver");
  permissions(state() / "driver", std::filesystem::perms::all);
  write(state() / "driver/cluster.toml",
        "[gpu]\nmodel = 'Simulated H100'\narchitecture = 90\npci_device = 0x2330\n"
        "[[host]]\nname = 'node01'\ngpus = 1\n[[host]]\nname = 'node02'\ngpus = 1\n[[host]]\nname = "
        "'node03'\ngpus = 1\n");
  write(home() / "policy.toml", R"(format_version = 1
      [automatic.xid]
      79 = "reboot"
      [actions.reboot]
      command = ["sh", "-c", "echo $0 $(sinfo -h -n $0 -o %T) >>rebooted", "{host}"]
      [diagnostic]
      seconds = 1
      arguments = ["--stall-timeout", "100"])");

  const std::string job = stage_watched("fault=xid bus=0000:18:00");
  Running watching = start_watch(job, {"--recover", "--on-event", "cat >>events.jsonl"});
  release_once_watched();
  const Result watched = watching.finish();
  ASSERT_THAT(summary_of(watched.out), ElementsAre("crash node02", "recovery node02", "completed"))
      << watched;
  EXPECT_EQ(node_state("node02"), "drained mndiag: crash in job " + job + ": Xid 79");
  EXPECT_EQ(os::read_small_file(home() / "restarted"), "node[01,03]");

  const Result repaired =
      mndiag({"repair", "--from", "events.jsonl", "--policy", "policy.toml", "--apply", "--json"});
  ASSERT_EQ(repaired.status, 0) << repaired;
  ASSERT_EQ(repaired.json.at("actions").size(), 1U) << repaired.out;
  EXPECT_EQ(repaired.json.at("actions").at(0).at("state"), "done") << repaired.out;
  EXPECT_EQ(os::read_small_file(home() / "rebooted"), "node02 drained");
  const Json diagnostic = parse_json(os::read_small_file(newest_run() / "result.json"));
  EXPECT_EQ(diagnostic.at("status"), "Pass");
  EXPECT_EQ(diagnostic.at("run").at("backend"), "cuda");
  EXPECT_EQ(diagnostic.at("hosts").at(0).at("hostname"), "node02");
  await_node("node02", "idle");
  EXPECT_EQ(os::read_small_file(state() / "driver/violations"), "");
}
#endif

}  // namespace
}  // namespace mndiag::test
