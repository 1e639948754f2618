#include <fmt/format.h>

#include "results/storage/stored_runs.hpp"
#include "tests/cluster/slurm_cluster.hpp"
#include "tests/sweep/sweeps.hpp"

namespace mndiag::test {
namespace {

class Sweeping : public OnCluster {
 protected:
  [[nodiscard]] std::filesystem::path stored() const { return home() / ".local/state/mndiag"; }

  void signal_head(const std::string& signal, const std::string& pattern) {
    on("head", fmt::format("kill -{} {}", signal, pid_of("head", "bin/mndiag " + pattern)));
  }

  // Holds the host's device as a run does, with next to no load.
  Running reserve(const std::string& host) {
    Running holder = start_mndiag(with(cpu_run(host, 600), {"--state-dir", "/home/labuser/other",
                                                            "--stall-timeout", "100", "-p", light_load}));
    eventually("the host is reserved",
               [&] { return on(host, "grep -c @mndiag/device /proc/net/unix || :") != "0"; });
    return holder;
  }

  // Its first group is node01 and node02, which passes. Its second never gets past its start.
  Running start_sweep_that_sticks() {
    start_hosts(3);
    Running sweep =
        start_mndiag(with(with(cpu_sweep("node[01-02];node03=0-1", 2), planted("stopped_before_main", 2, 0)),
                          {"--stall-timeout", "100"}));
    eventually("a group has been recorded", [&] {
      const auto folders = storage::sweep_folders(stored());
      return !folders.empty() &&
             !std::get<rendering::SweepReport>(storage::read_result(folders[0])).runs.empty();
    });
    return sweep;
  }
};

TEST_F(Sweeping, OfTwentyFourHostsThreeBadOnesCostThree) {
  start_hosts(24);
  on("node05", "kill $(cat /run/sshd.pid)");
  Running holder = reserve("node12");

  const Result sweep =
      mndiag(with(cpu_sweep("node[01-24]", 4),
                  {"--drill", "corrupt:node19", "--strict", "--stall-timeout", "60", "-p",
                   "activities=gemm,allreduce", "--max-concurrent", "3", "--output", "junit=sweep.xml"}));
  signal_head("TERM", "--hostList");
  holder.finish();

  ASSERT_EQ(sweep.status, 1) << sweep;
  EXPECT_EQ(fates(sweep), (Dictionary{{"Pass", "node[01-04,06-11,13-18,20-24]"},
                                      {"Skip unreachable", "node05"},
                                      {"Skip busy", "node12"},
                                      {"Fail corruption", "node19"}}))
      << sweep;
  EXPECT_EQ(sweep.json["summary"]["passed"], 21);
  EXPECT_THAT(sweep.findings(), ElementsAre("corruption device node19=0"));
  EXPECT_THAT(sweep.json["hosts"][11]["reason"].get<std::string>(), HasSubstr("reserved by"));
  EXPECT_THAT(os::read_small_file(home() / "sweep.xml"), HasSubstr("<failure"));
  EXPECT_EQ(mndiag({"show", "last", "--json"}).json, sweep.json);
  EXPECT_THAT(mndiag({"show", "last"}).out, HasSubstr("21 Pass, 2 Skip, 1 Fail"));
  EXPECT_EQ(mndiag({"history", "node05", "--json"}).json["verdicts"][0]["reason_code"], "unreachable");
}

TEST_F(Sweeping, ItRefusesToOverlapItselfAndKeepsFinishedGroupsWhenInterrupted) {
  Running first = start_sweep_that_sticks();
  const Result second = mndiag(cpu_sweep("node01", 2));
  EXPECT_EQ(second.status, 13);
  EXPECT_THAT(second.failure(), HasSubstr(storage::sweep_folders(stored()).at(0).filename().string()));

  EXPECT_EQ(mndiag({"stop", storage::sweep_folders(stored()).at(0).filename()}).status, 0);
  const Result interrupted = first.finish();
  EXPECT_EQ(interrupted.status, 143);
  EXPECT_TRUE(interrupted.json["status"].is_null());
  EXPECT_EQ(fates(interrupted), (Dictionary{{"Pass", "node[01-02]"}, {"Skip interrupted", "node03"}}));
  EXPECT_EQ(mndiag({"show", "last", "--json"}).json, interrupted.json);
}

TEST_F(Sweeping, OneThatIsKilledLeavesItsFinishedGroupsAndNoLock) {
  Running first = start_sweep_that_sticks();
  signal_head("KILL", "sweep");
  first.finish();
  const Result left = mndiag({"show", "last", "--json"});
  EXPECT_TRUE(left.json["status"].is_null());
  EXPECT_EQ(fates(left)["Pass"], "node[01-02]");
  const Result next = mndiag(with(cpu_sweep("nowhere", 2), {"--strict"}));
  EXPECT_EQ(next.status, 3) << next;
  EXPECT_EQ(fates(next), (Dictionary{{"Skip unreachable", "nowhere"}}));
  on("head", "rm -rf /tmp/mndiag*");
}

TEST_F(Sweeping, ABudgetStartsNoGroupThatCannotFinishAndStopsOneThatDoesNot) {
  start_hosts(2);
  const Result too_short = mndiag(with(cpu_sweep("node[01-02]", 2, 600), {"--budget", "5m", "--strict"}));
  EXPECT_EQ(too_short.status, 3) << too_short;
  EXPECT_EQ(fates(too_short), (Dictionary{{"Skip budget", "node[01-02]"}}));
  EXPECT_THAT(too_short.json["runs"], IsEmpty());

  const Result stuck = mndiag(with(with(cpu_sweep("node[01-02]", 2), planted("stopped_before_main", 1, 0)),
                                   {"--budget", "3", "--stall-timeout", "100"}));
  EXPECT_EQ(fates(stuck), (Dictionary{{"Skip budget", "node[01-02]"}})) << stuck;
}

TEST_F(Sweeping, TroubleOnTheHeadIsAFailureAndNoHostsFault) {
  start_hosts(1);
  const Arguments sweep = cpu_sweep("node01", 2);
  EXPECT_EQ(mndiag(sweep, {"DCGM_MNDIAG_MPIRUN_PATH=/nowhere"}).status, 14);
  EXPECT_EQ(mndiag(with(sweep, {"--state-dir", "/proc/nowhere"})).status, 18);
  EXPECT_EQ(mndiag(with(sweep, {"--baseline", "missing"})).status, 2);
  EXPECT_EQ(mndiag(with(sweep, {"--group-by", "rack"})).status, 2);
  EXPECT_THAT(storage::sweep_folders(stored()), IsEmpty());

  write(stored() / "history.db", std::string(5000, 'x'));
  const Result without_history = mndiag(with(sweep, {"--budget", "1h", "--hostEngineAddress", "node01"}));
  EXPECT_EQ(without_history.json["status"], "Pass") << without_history;
  const auto notices = without_history.json["notices"].get<Arguments>();
  EXPECT_EQ(std::ranges::count_if(notices, ::testing::Matches(HasSubstr("--rebuild"))), 1) << without_history;
  EXPECT_THAT(notices, Contains(HasSubstr("node01 ran alone")));
}

using SweepingAPartition = OnSlurm;

TEST_F(SweepingAPartition, PlannedAndReservedNodesAreTakenAndSleepingOnesLeft) {
  start_slurm(4, {"SchedulerParameters=bf_interval=1,batch_sched_delay=0", "SuspendProgram=/bin/true",
                  "ResumeProgram=/bin/false", "SuspendTime=36000", "SuspendTimeout=1"});
  as_user({"scontrol", "update", "nodename=node04", "state=power_down"});
  as_user({"scontrol", "create", "reservation", "reservation=repairs", "nodes=node03", "users=labuser",
           "flags=maint", "starttime=now", "duration=120"});
  await_job(submit("sleep 600", {"--nodelist=node02", "--time=60"}), "RUNNING");
  submit("true", {"--nodelist=node[01-02]", "--time=10"});
  await_node("node01", "planned");
  await_node("node03", "maint");
  await_node("node04", "idle~");

  const Arguments partition{"sweep",       "--backend", "cpu", "--json", "-p", "time_to_run=1;" + light_load,
                            "--partition", "p"};
  const Result sweep = mndiag(partition);
  EXPECT_EQ(fates(sweep), (Dictionary{{"Pass", "node01"}, {"Skip busy", "node[02-04]"}})) << sweep;
  EXPECT_THAT(json_text(sweep.json["hosts"][2]), HasSubstr("--reservation"));
  EXPECT_THAT(json_text(sweep.json["hosts"][3]), HasSubstr("powered down"));
  EXPECT_EQ(node_state("node04"), "idle~");

  as_user({"scontrol", "update", "reservation=repairs", "nodes=node[03-04]"});
  await_node("node04", "maint");
  EXPECT_EQ(fates(mndiag(with(partition, {"--reservation", "repairs"}))),
            (Dictionary{{"Pass", "node03"}, {"Skip busy", "node04"}}));
  EXPECT_THAT(mndiag(with(partition, {"--reservation", "none"})).failure(),
              HasSubstr("no reservation 'none'"));
}

TEST_F(SweepingAPartition, IdleNodesAreHeldThroughSlurmTestedWithoutSshAndGivenBack) {
  start_slurm(4);
  for (const auto& node : expand_host_pattern("node[01-04]")) on(node, "kill $(cat /run/sshd.pid)");
  const std::string running = submit("sleep 600", {"--nodelist=node03"});
  await_job(running, "RUNNING");
  as_user({"scontrol", "update", "nodename=node04", "state=drain", "reason=new cable"});

  const Arguments partition{"sweep",          "--backend", "cpu",
                            "--json",         "-p",        "time_to_run=1;" + light_load,
                            "--min-coverage", "50",        "--partition"};
  Running started = start_mndiag(with(partition, {"p"}));
  eventually("the nodes are held",
             [&] { return node_state("node01") == "allocated" || !newest_run().empty(); });
  // It looks for the sweep's only run having finished.
  const std::string next = submit("ls .local/state/mndiag/runs/*/result.json", {"--nodelist=node01"});
  const Result sweep = started.finish();
  EXPECT_EQ(sweep.json["status"], "Pass") << sweep;
  EXPECT_EQ(fates(sweep), (Dictionary{{"Pass", "node[01-02]"}, {"Skip busy", "node[03-04]"}}));
  EXPECT_THAT(sweep.json["hosts"][3]["reason"].get<std::string>(), HasSubstr("new cable"));
  await_job(next, "COMPLETED");
  EXPECT_EQ(job_state(running), "RUNNING node03");

  EXPECT_EQ(fates(mndiag(with(partition, {"p", "--hostList", "node03"}))),
            (Dictionary{{"Skip busy", "node03"}}));
  EXPECT_EQ(mndiag(with(partition, {"p", "--hostList", "node09"})).status, 2);
  EXPECT_EQ(mndiag(with(partition, {"nowhere"})).status, 2);

  await_node("node02", "idle");
  Running killed = start_mndiag(with(partition, {"p", "--hostList", "node02", "-p", "time_to_run=600"}));
  await_load(1);
  EXPECT_EQ(node_state("node02"), "allocated");
  on("head", "kill -KILL " + pid_of("head", "bin/mndiag sweep"));
  killed.finish();
  await_node("node02", "idle");
  on("head", "rm -rf /tmp/mndiag*");
}

}  // namespace
}  // namespace mndiag::test
