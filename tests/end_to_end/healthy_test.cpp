#include "results/model/text.hpp"
#include "tests/end_to_end/cpu_runs.hpp"

namespace mndiag::test {
namespace {

using Healthy = OnCluster;

TEST_F(Healthy, FiveDevicesOnFourHostsPass) {
  start_hosts(4);
  const Result run =
      mndiag(with(cpu_run(four_hosts, 3), {"--strict", "--label", "rack=r1", "--env", "A=b c"}),
             {"NCCL_DEBUG=WARN"});
  ASSERT_EQ(run.status, 0) << run;
  EXPECT_EQ(run.err, "");
  EXPECT_EQ(run.json["status"], "Pass");
  EXPECT_THAT(run.devices("Pass"), ElementsAre("node01=0", "node02=0", "node02=1", "node03=0", "node04=0"));
  EXPECT_EQ(run.json["hosts"][0]["entities"][0]["entity_group"], "CPU");
  EXPECT_EQ(run.json["run"]["user"], "labuser");
  EXPECT_EQ(run.json["run"]["labels"]["rack"], "r1");
  EXPECT_EQ(run.json["run"]["environment"], Json({{"A", "b c"}, {"NCCL_DEBUG", "WARN"}}));
  EXPECT_EQ(run.json["coverage"]["measured"], 15);
  for (const char* testcase : {"gemm", "gemm_unpulsed", "gemm_frequency", "gemm_duty", "copy", "allreduce"}) {
    EXPECT_THAT(run.measurements(testcase), SizeIs(5)) << testcase;
  }
  EXPECT_EQ(run.measurements("copy").at(1)["to"], "node02=1");

  EXPECT_EQ(parse_json(os::read_small_file(newest_run() / "result.json")), run.json);
  EXPECT_THAT(os::read_small_file(newest_run() / "mpirun-command.txt"), HasSubstr("-x 'A=b c'"));
  EXPECT_TRUE(exists(newest_run() / "logs/rank-4.log"));
}

TEST_F(Healthy, TheHeadCanBeOneOfTheHosts) {
  start_hosts(1);
  Running running = start_mndiag(endless_run("node01;head=0-1"));
  await_load(3);
  EXPECT_EQ(on("head", "ps -o user= -p " + pid_of_rank(1)), "labuser");
  on("head", "kill -KILL " + pid_of_rank(2));
  const Result run = finish(running);
  EXPECT_THAT(run.devices("Fail"), ElementsAre("head=1")) << run;
}

TEST_F(Healthy, HostsMayBeAddressesOrSshAliases) {
  start_hosts(3);
  write(home() / ".ssh/config", "Host gpu_b.example\n  HostName node02\nHost third\n  HostName node03\n");
  const Result run = mndiag(cpu_run("10.77.0.1;gpu_b.example;third:5555"));
  EXPECT_THAT(run.devices("Pass"), ElementsAre("10.77.0.1=0", "gpu_b.example=0", "third=0")) << run;
  EXPECT_THAT(run.json["notices"][0].get<std::string>(), HasSubstr("ignored"));
}

TEST_F(Healthy, OpenSshAndMpirunsOwnLaunchWork) {
  start_hosts(2);
  const Result run = mndiag(
      with(cpu_run("node[01-02]"), {"--ssh-command", "ssh -o 'BatchMode yes'", "-p", "openmpi.launch=ssh"}));
  EXPECT_EQ(run.json["status"], "Pass") << run;
}

TEST_F(Healthy, TheTableEndsWithWhatToDoAndQuietPrintsNothing) {
  start_hosts(2);
  const Arguments arguments{
      "run", "--backend", "cpu", "-r", "MNUBERGEMM", "-p", "mnubergemm.time_to_run=1;mnubergemm.MM_N=0"};
  const Result run =
      mndiag(with(arguments, {"--verbose"}), {"SLURM_JOB_NODELIST=node[01-02]", "SLURM_JOBID=7"});
  EXPECT_THAT(run.out, HasSubstr("node[01-02]  0     Pass")) << run;
  EXPECT_THAT(run.out, HasSubstr("mnubergemm.MM_N"));
  EXPECT_THAT(run.out, HasSubstr("What to do next"));
  EXPECT_THAT(run.err, HasSubstr("left"));

  const Result quiet = mndiag(with(arguments, {"--quiet", "--hostList", "node01"}));
  EXPECT_EQ(quiet.out + quiet.err, "");
}

TEST_F(Healthy, ALowFrequencyIsHeldAndDutyOneHasNoPulses) {
  start_hosts(1);
  const Result pulsed = mndiag(with(cpu_run("node01"), {"-p", "freq=20;duty=0.1;activities=gemm"}));
  ASSERT_THAT(pulsed.measurements("gemm_frequency"), SizeIs(1)) << pulsed;
  EXPECT_LE(pulsed.measurements("gemm_frequency")[0]["value"], 20.5);  // A busy machine can only miss edges.
  EXPECT_THAT(pulsed.measurements("copy"), IsEmpty());

  const Result burn = mndiag(with(cpu_run("node01"), {"-p", "duty=1"}));
  EXPECT_EQ(burn.json["status"], "Pass") << burn;
  EXPECT_THAT(burn.measurements("gemm_frequency"), IsEmpty());
}

TEST_F(Healthy, AnInstallationWorksWhereverItIsMoved) {
  start_hosts(2);
  const auto installed = os::run_and_capture(
      {.arguments = {"cmake", "--install", MNDIAG_BUILD_DIR, "--prefix", state() / "first"}},
      os::Seconds(60));
  ASSERT_TRUE(installed.status && installed.status->success()) << installed.output;
  rename(state() / "first", state() / "it's moved");
  Running running = start(with({state_on_hosts + "/it's moved/bin/mndiag"}, cpu_run("node[01-02]")));
  const Result run = finish(running);
  EXPECT_EQ(run.json["status"], "Pass") << run;
  EXPECT_TRUE(exists(state() / "it's moved/share/man/man1/mndiag.1"));
}

TEST_F(Healthy, RanksWithoutAnAgentPrintTheirRecords) {
  start_hosts(1);
  const Result run =
      start({"mpirun", "--host", "head:2", build_on_hosts + "/libexec/mndiag/mndiag-workload-cpu",
             "mnubergemm", "time_to_run=1"})
          .finish();
  EXPECT_EQ(run.status, 0) << run;
  EXPECT_THAT(run.out, HasSubstr(R"("type":"completed","cases":3)"));
}

class Timings : public OnCluster {};

TEST_F(Timings, EachStageHasItsTimeAndAReplayTheSame) {
  start_hosts(2);
  const Result run = mndiag(cpu_run("node[01-02]", 2));
  std::vector<std::string> stages;
  for (const auto& timing : run.json.at("timings")) stages.push_back(timing["stage"]);
  ASSERT_THAT(stages, ElementsAre("connect", "inventory", "reserve", "launch", "warm-up", "load", "cleanup"));
  EXPECT_GT(run.json["timings"][5]["seconds"], 0);
  EXPECT_EQ(mndiag({"show", "last", "--replay", "--json"}).json["timings"], run.json["timings"]);
}

}  // namespace
}  // namespace mndiag::test
