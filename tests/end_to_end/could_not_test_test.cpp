#include "tests/end_to_end/cpu_runs.hpp"

namespace mndiag::test {
namespace {

class CouldNotTest : public OnCluster {
 protected:
  static void expect_no_verdict(const Result& run, int status, const std::string& stage,
                                const Arguments& hosts) {
    ASSERT_EQ(run.status, status) << run;
    EXPECT_EQ(run.json["failure"]["stage"], stage);
    EXPECT_EQ(run.json["failure"]["hosts"], Json(hosts)) << run;
    EXPECT_NE(run.json["failure"]["next_step"], "");
    EXPECT_EQ(run.json["runtime_error"], run.failure());
    EXPECT_TRUE(run.json["status"].is_null());
    EXPECT_EQ(run.json["test_categories"][0]["tests"][0]["status"], "Not Run");
    EXPECT_THAT(run.json["test_categories"][0]["tests"][0]["results"], IsEmpty());
  }

  // Only that host loses the file.
  void hide(const std::string& host, const std::string& path) { on(host, "mount --bind /dev/null " + path); }
};

TEST_F(CouldNotTest, HostsWithoutGpusAreNoFallBackToCpus) {
  start_hosts(2);
  const Result run = mndiag({"--hostList", "node[01-02]", "--json"});
  expect_no_verdict(run, 12, "inventory", {"node01", "node02"});
  EXPECT_THAT(run.failure(), HasSubstr("driver"));
  EXPECT_THAT(run.json["failure"]["next_step"].get<std::string>(), HasSubstr("--backend cpu"));
}

TEST_F(CouldNotTest, EveryHostWithAProblemIsNamedAtOnce) {
  start_hosts(4);
  hide("node02", "/home/labuser/.ssh/authorized_keys");
  hide("node03", build_on_hosts + "/bin/mndiag");
  hide("node04", build_on_hosts + "/libexec/mndiag/mndiag-workload-cpu");
  expect_no_verdict(mndiag(cpu_run("node[01-04];nowhere")), 10, "connection",
                    {"nowhere", "node02", "node03", "node04"});
  expect_no_verdict(mndiag(cpu_run("node[01-02]")), 11, "authorization", {"node02"});
  expect_no_verdict(mndiag(cpu_run("node01;node[03-04]")), 14, "executable", {"node03", "node04"});

  const Arguments open_ssh{"--ssh-command", "ssh -o BatchMode=yes"};
  expect_no_verdict(mndiag(with(cpu_run("node01;nowhere"), open_ssh)), 10, "connection", {"nowhere"});
  expect_no_verdict(mndiag(with(cpu_run("node[01-03]"), open_ssh)), 11, "authorization",
                    {"node02", "node03"});
}

TEST_F(CouldNotTest, HostKeysAreChecked) {
  start_hosts(1);
  const auto known_hosts = home() / ".ssh/known_hosts";
  const std::string right_key = os::read_small_file(state() / "etc/host_key.pub");
  const std::string other_key = os::read_small_file(home() / ".ssh/id_ed25519.pub");
  for (const auto& [contents, complaint] :
       Dictionary{{"", "unknown"},
                  {"node01 " + other_key, "changed"},
                  {"node01 " + right_key + "\n@revoked * " + right_key, "revoked"}}) {
    write(known_hosts, contents + "\n");
    const Result run = mndiag(cpu_run("node01"));
    expect_no_verdict(run, 11, "authorization", {"node01"});
    EXPECT_THAT(run.failure(), HasSubstr(complaint));
  }
}

TEST_F(CouldNotTest, RootNeedsLeave) {
  start_hosts(1);
  const auto as_root = [&](const Arguments& first) {
    Running running = start(with(first, with({build_on_hosts + "/bin/mndiag", "--state-dir", "/tmp/state"},
                                             cpu_run("localhost"))),
                            "root");
    return finish(running);
  };
  create_directory(state() / "home/root");
  expect_no_verdict(as_root({}), 11, "authorization", {});
  EXPECT_EQ(as_root({"DCGM_MPIRUN_ALLOW_RUN_AS_ROOT=1"}).json["status"], "Pass");
}

TEST_F(CouldNotTest, OneMachineUnderTwoNames) {
  start_hosts(1);
  expect_no_verdict(mndiag(cpu_run("node01;10.77.0.1")), 12, "inventory", {"node01", "10.77.0.1"});
}

TEST_F(CouldNotTest, ReservedDevicesNameTheirHolderAndLeaveTheOthersFree) {
  start_hosts(2);
  Running first = start_mndiag(endless_run("node01"));
  await_load(1);
  const std::string holder = newest_run().filename();

  Running guest = start(with({build_on_hosts + "/bin/mndiag"}, cpu_run("node[01-02]")), "labguest");
  const Result second = finish(guest);
  expect_no_verdict(second, 13, "reservation", {"node01"});
  EXPECT_THAT(second.failure(), HasSubstr("run " + holder + " of user labuser"));
  EXPECT_EQ(mndiag(cpu_run("node01=1;node02")).json["status"], "Pass");

  on("head", "kill -TERM " + pid_of("head", "bin/mndiag --hostList"));
  EXPECT_EQ(finish(first).status, 143);
}

TEST_F(CouldNotTest, MpirunOrItsDaemonIsMissing) {
  start_hosts(2);
  expect_no_verdict(mndiag(cpu_run("node01"), {"DCGM_MNDIAG_MPIRUN_PATH=/no/such/mpirun"}), 14, "executable",
                    {});
  expect_no_verdict(mndiag(cpu_run("node01"), {"DCGM_MNDIAG_MPIRUN_PATH=/bin/true"}), 14, "executable", {});
  hide("node02", daemon_under_test());
  expect_no_verdict(mndiag(cpu_run("node[01-02]")), 14, "executable", {"node02"});
}

TEST_F(CouldNotTest, ADaemonThatOnlyLostMpirunIsNotNamed) {
  start_hosts(2);
  // node01's daemon fails once mpirun has given up, and the coordinator hears of that first.
  write(state() / "mpirun", "#!/bin/sh\n" + mpirun_under_test().string() +
                                " \"$@\" && exit\ntouch /mnt/state/home/labuser/gave-up\nsleep 1\nexit 1\n");
  write(state() / "node01", "#!/bin/sh\nuntil [ -e /home/labuser/gave-up ]; do sleep 0.02; done\nexit 1\n");
  write(state() / "node02", "#!/bin/sh\nexit 1\n");
  on("head", "chmod +x /mnt/state/mpirun /mnt/state/node0?");
  for (const std::string host : {"node01", "node02"})
    on(host, "mount --bind /mnt/state/" + host + " " + daemon_under_test());
  expect_no_verdict(mndiag(cpu_run("node[01-02]"), {"DCGM_MNDIAG_MPIRUN_PATH=/mnt/state/mpirun"}), 15,
                    "launch", {"node02"});
}

TEST_F(CouldNotTest, MpiCannotStart) {
  start_hosts(2);
  const Result run = mndiag(with(cpu_run("node[01-02]"), {"--env", "OMPI_MCA_pml=nonsense"}));
  EXPECT_EQ(run.status, 15) << run;
  EXPECT_THAT(run.json["findings"], IsEmpty());
}

TEST_F(CouldNotTest, StartUpAndTheWholeRunHaveDeadlines) {
  start_hosts(2);
  const Result stuck =
      mndiag(with(with(cpu_run("node[01-02]"), planted("gemm_hangs", 1, 1)), {"--startup-timeout", "2"}));
  EXPECT_EQ(stuck.status, 15) << stuck;
  EXPECT_THAT(stuck.json["failure"]["hosts"], Contains("node02"));
  expect_no_verdict(mndiag(with(cpu_run("node[01-02]", 600), {"--timeout", "2"})), 16, "timeout", {});
}

TEST_F(CouldNotTest, EachSignalStopsEverythingAndStillGivesAResult) {
  start_hosts(2);
  for (const auto& [signal, status] : std::map<std::string, int>{{"HUP", 129}, {"INT", 130}, {"TERM", 143}}) {
    Running running = start_mndiag(endless_run("node[01-02]"));
    await_load(2);
    on("head", "kill -" + signal + " " + pid_of("head", "bin/mndiag --hostList"));
    expect_no_verdict(finish(running), status, "signal", {});
    EXPECT_EQ(on("node02", "pgrep -c mndiag-workload || :"), "0");
    EXPECT_TRUE(exists(newest_run() / "result.json"));
  }
}

TEST_F(CouldNotTest, TheResultCannotBeWritten) {
  start_hosts(1);
  expect_no_verdict(mndiag(with(cpu_run("node01"), {"--state-dir", "/proc/nowhere"})), 18, "rendering", {});
  const Result full = start(with({"sh", "-c", R"(exec "$0" "$@" >/dev/full)", build_on_hosts + "/bin/mndiag"},
                                 cpu_run("node01")))
                          .finish();
  EXPECT_EQ(full.status, 18) << full;
  EXPECT_THAT(os::read_small_file(newest_run() / "result.json"), HasSubstr(R"("status": "Pass")"));
}

TEST_F(CouldNotTest, LosingEveryHostIsTheHeadsProblem) {
  start_hosts(2);
  Running running = start_mndiag(endless_run("node[01-02]"));
  await_load(2);
  cluster_command({"cut", "head"});
  expect_no_verdict(finish(running), 10, "connection", {"node01", "node02"});
}

}  // namespace
}  // namespace mndiag::test
