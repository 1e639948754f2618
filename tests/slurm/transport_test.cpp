#include "results/model/text.hpp"
#include "tests/cluster/slurm_cluster.hpp"
#include "tests/end_to_end/cpu_runs.hpp"

namespace mndiag::test {
namespace {

class ThroughSrun : public OnSlurm {
 protected:
  void stop_sshd(const Arguments& hosts) {
    for (const auto& host : hosts) on(host, "kill -KILL $(cat /run/sshd.pid)");
  }

  Result in_allocation(const Arguments& resources, const Arguments& arguments,
                       const Arguments& variables = {}) {
    Running running = start(with(with(with(variables, {"salloc", "--quiet"}), resources),
                                 with({build_on_hosts + "/bin/mndiag", "--json"}, arguments)));
    return finish(running);
  }

  const Arguments brief{"--backend", "cpu", "-p", "time_to_run=1"};
};

TEST_F(ThroughSrun, ABatchJobTestsItsOwnHostsWithoutSshd) {
  start_slurm(3);
  stop_sshd({"node01", "node02", "node03"});
  const std::string job =
      submit(build_on_hosts + "/bin/mndiag --json --strict --backend cpu -p time_to_run=1 >result.json",
             {"--nodelist=node[02-03]", "--nodes=2", "--ntasks-per-node=1"});
  await_job(job, "COMPLETED");
  const Result run{.json = parse_json(os::read_small_file(home() / "result.json"))};
  EXPECT_THAT(run.devices("Pass"), ElementsAre("node02=0", "node03=0")) << run;
  EXPECT_THAT(json_text(run.json.at("notices")), Not(HasSubstr("Slurm")));

  const Result over_ssh = in_allocation({"--nodes=1"}, with(brief, {"--transport", "ssh"}));
  EXPECT_EQ(over_ssh.status, 10) << over_ssh;
}

TEST_F(ThroughSrun, FaultsAreBlamedAsOverSshAndCouldNotTestIsNoVerdict) {
  start_slurm(3);
  stop_sshd({"node01", "node02", "node03"});
  const Result crash = in_allocation({"--nodes=3"}, {"--backend", "cpu", "--drill", "crash:node02"});
  EXPECT_THAT(crash.findings(), ElementsAre("crash device node02=0")) << crash;

  const Result outside =
      in_allocation({"--nodelist=node01"}, with(brief, {"--transport", "srun", "--hostList", "node[01-02]"}));
  EXPECT_EQ(outside.status, 10) << outside;
  EXPECT_EQ(outside.json.at("failure").at("hosts"), Json({"node02"})) << outside;

  const Result missing = in_allocation({"--nodes=1"}, with(brief, {"--remote-prefix", "/nowhere"}));
  EXPECT_EQ(missing.status, 14) << missing;
}

TEST_F(ThroughSrun, TestingNodesBehindSlurmsBackGetsANoticeUnlessTheyAreDrained) {
  start_slurm(2);
  as_user({"scontrol", "update", "NodeName=node02", "State=DRAIN", "Reason=maintenance"});
  const Result both = mndiag(cpu_run("node[01-02]"));
  EXPECT_THAT(json_text(both.json.at("notices")), HasSubstr("may be running or start on node01. Drain"))
      << both;

  stop_sshd({"node02"});
  const Result drained = mndiag(with(cpu_run("node02"), {"--transport", "srun"}));
  EXPECT_THAT(drained.devices("Pass"), ElementsAre("node02=0")) << drained;
  EXPECT_THAT(json_text(drained.json.at("notices")), Not(HasSubstr("Slurm")));
}

#ifdef MNDIAG_HAVE_SIMULATOR
TEST_F(ThroughSrun, OnlyTheJobsGpusAreTested) {
  start_hosts(2);
  create_directory(state() / "slurm");
  write(state() / "slurm/gres.conf",
        "Name=gpu Type=sim File=/dev/null,/dev/zero,/dev/full,/dev/urandom Flags=nvidia_gpu_env\n");
  start_slurm(2, {"GresTypes=gpu", "NodeName=DEFAULT Gres=gpu:sim:4 CPUs=2"});
  create_directory(state() / "driver");
  permissions(state() / "driver", std::filesystem::perms::all);
  std::filesystem::copy_file(MNDIAG_SOURCE_DIR "/tests/simulator/clusters/gb200-nvl.toml",
                             state() / "driver/cluster.toml");
  await_job(submit("sleep 600", {"--nodelist=node01", "--gres=gpu:3"}), "RUNNING");

  for (const auto& request : {Arguments{"--gpus=3"}, Arguments{"--ntasks=3", "--gpus-per-task=1"}}) {
    const Result run = in_allocation(with({"--nodes=2"}, request), {"-p", "time_to_run=1"},
                                     {"LD_LIBRARY_PATH=" + build_on_hosts + "/simulator/lib",
                                      "MNDIAG_SIM_CLUSTER=" + state_on_hosts + "/driver/cluster.toml",
                                      "MNDIAG_SIM_STATE=" + state_on_hosts + "/driver"});
    ASSERT_EQ(run.status, 0) << run;
    EXPECT_THAT(run.devices("Pass"), ElementsAre("node01=3", "node02=0", "node02=1")) << run;
    EXPECT_EQ(run.json.at("metadata").at("num_entities"), 3);
  }
  EXPECT_EQ(os::read_small_file(state() / "driver/violations"), "");
}
#endif

class TriageOfAJob : public OnSlurm {};

TEST_F(TriageOfAJob, TakesItsHostsAndItsLogAndLoadsNoneWhileItRuns) {
  start_slurm(3);
  const std::string job = submit(
      "echo 'node02:7:7 [0] NCCL INFO Using network Socket'; echo 'node03:7:7 [0] NCCL INFO Using network "
      "IB'; echo started; sleep 600",
      {"--nodes=2", "--nodelist=node[02-03]"});
  eventually("the job has started",
             [&] { return contains(os::read_small_file(home() / ("slurm-" + job + ".out")), "started"); });
  const Result triage =
      mndiag({"triage", "--slurm-job", job, "--backend", "cpu", "--json", "--output", "junit=~/t.xml"});
  ASSERT_EQ(triage.status, 0) << triage;
  ASSERT_THAT(triage.json["hosts"], SizeIs(2));
  EXPECT_EQ(triage.json["hosts"][0]["hostname"], "node02");
  EXPECT_THAT(triage.json["runs"], IsEmpty());
  EXPECT_THAT(triage.codes(), Contains(HasSubstr("socket-fallback node02"))) << triage;
  EXPECT_THAT(os::read_small_file(home() / "t.xml"), HasSubstr("<failure"));
  EXPECT_EQ(mndiag({"triage", "--slurm-job", "999", "--json"}).status, 2);
}

}  // namespace
}  // namespace mndiag::test
