#include "tests/doctor/doctor_runs.hpp"

namespace mndiag::test {
namespace {

class NvidiaProgram : public OnCluster {
 protected:
  // Three ranks, of which the victim is node02=1.
  Result run_with(const std::string& parameters, const Arguments& more = {}) {
    return mndiag(with(with(cpu_run("node01;node02=0-1"), {"-p", "victim=2;" + parameters}), more),
                  nvidia_stand_in());
  }

  static void expect_only_victim_fails(const Result& run, const std::string& kind) {
    ASSERT_EQ(run.status, 0) << run;
    EXPECT_THAT(run.findings(), ElementsAre(kind + " device node02=1")) << run;
    EXPECT_THAT(run.devices("Fail"), ElementsAre("node02=1"));
    EXPECT_THAT(run.suspects(), IsEmpty());
  }
};

TEST_F(NvidiaProgram, GetsDcgmsDefaultsAndTheUsersParameters) {
  start_hosts(2);
  const Result run = run_with("mnubergemm.mm_n=7;mnubergemm.no_graphs;freq=20;note=a b$(c)");
  ASSERT_EQ(run.json["status"], "Pass") << run;
  EXPECT_THAT(
      os::read_small_file(newest_run() / "logs/rank-1.log"),
      HasSubstr(
          "arguments: --CE_size 200000 --CE_type H --MM_M_per_sm 32 --MM_N 7 --MM_max_workload 65536 "
          "--MM_sm_count 144 --MM_type ST_ST_SSS --NET_link_order snake --duty 0.5 --dynamic_adj --freq 20 "
          "--max_workload 65536 --no_graphs --note a b$(c) --time_to_run 1 --victim 2 --workload GC\n"));
  EXPECT_THAT(os::read_small_file(newest_run() / "logs/rank-1.log"), Not(HasSubstr("G: 2")));
  EXPECT_THAT(run.measurements("nvidia_G"), SizeIs(3));
  EXPECT_THAT(run.out, Not(HasSubstr("Ignored")));
}

TEST_F(NvidiaProgram, AnErrorFailsItsDeviceAndSilenceDoesNotPass) {
  start_hosts(2);
  const Result error = run_with("fault=error");
  expect_only_victim_fails(error, "error");
  EXPECT_THAT(error.devices("Pass"), SizeIs(2));
  expect_only_victim_fails(run_with("fault=abort"), "error");

  const Result silent = run_with("fault=silent");
  EXPECT_THAT(silent.devices("Skip"), ElementsAre("node02=1")) << silent;
  EXPECT_EQ(silent.json["status"], "Skip");

  const Result nameless = run_with("fault=nameless");
  EXPECT_EQ(nameless.json["status"], "Fail") << nameless;
  EXPECT_THAT(nameless.devices("Fail"), IsEmpty());
  EXPECT_THAT(nameless.suspects(), ElementsAre("node02=1"));
}

TEST_F(NvidiaProgram, ACrashOrAFreezeIsTracedAndAHangIsNot) {
  start_hosts(2);
  expect_only_victim_fails(run_with("fault=crash"), "crash");
  expect_only_victim_fails(run_with("fault=freeze", {"--stall-timeout", "6"}), "hang");
  const Result hung = run_with("fault=hang", {"--stall-timeout", "6"});
  EXPECT_THAT(hung.findings(), ElementsAre("hang ambiguous node01=0 node02=0 node02=1")) << hung;
}

TEST_F(NvidiaProgram, OneThatCannotStartGivesNoVerdict) {
  start_hosts(2);
  const Result refused = run_with("fault=refuse");
  EXPECT_EQ(refused.status, 15) << refused;
  EXPECT_EQ(refused.json["failure"]["hosts"], Json({"node02"}));
  EXPECT_THAT(refused.failure(), HasSubstr("unknown option"));

  on("node01", "mount -t tmpfs none " + build_on_hosts + "/tests/doctor");
  const Result missing = run_with("");
  EXPECT_EQ(missing.status, 14) << missing;
  EXPECT_EQ(missing.json["failure"]["hosts"], Json({"node01"}));
}

}  // namespace
}  // namespace mndiag::test
