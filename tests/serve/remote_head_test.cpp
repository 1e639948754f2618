#include "results/model/text.hpp"
#include "tests/end_to_end/cpu_runs.hpp"

namespace mndiag::test {
namespace {

using RemoteHead = OnCluster;

Arguments through(const std::string& head, const Arguments& arguments) {
  return with(arguments, {"--hostEngineAddress", head});
}

TEST_F(RemoteHead, GivesItsProgressItsResultAndItsExitStatus) {
  start_hosts(3);
  on("head",
     "mount --bind /dev/null " + canonical(mpirun_under_test()).string());  // So it cannot have run here.
  const Result run = mndiag(through(
      "node03:5555", with(cpu_run("node[01-02]", 2), {"--verbose", "--output", "csv=/tmp/here.csv"})));
  EXPECT_THAT(run.devices("Pass"), ElementsAre("node01=0", "node02=0")) << run;
  EXPECT_EQ(run.json, parse_json(os::read_small_file(newest_run() / "result.json")));
  EXPECT_EQ(run.json["run"]["user"], "labuser");
  EXPECT_THAT(run.json["notices"][0].get<std::string>(), HasSubstr("ignored"));
  EXPECT_THAT(run.err, HasSubstr("left"));
  EXPECT_THAT(on("head", "cat /tmp/here.csv; rm /tmp/here.csv"), HasSubstr("node02"));

  EXPECT_EQ(
      mndiag(through("node03", with(endless_run("node[01-02]"), {"--drill", "crash:node02", "--strict"})))
          .status,
      1);
  const Result lost = mndiag(through("node03", cpu_run("node01;nowhere")));
  EXPECT_EQ(lost.status, 10);
  EXPECT_EQ(lost.json["failure"]["hosts"], Json({"nowhere"}));
}

TEST_F(RemoteHead, ItsOwnProblemsNameIt) {
  start_hosts(2);
  on("node01", "mount --bind /dev/null /home/labuser/.ssh/authorized_keys");
  on("node02", "mount --bind /dev/null /mnt/build/bin/mndiag");
  for (const auto& [head, status] :
       std::map<std::string, int>{{"nowhere", 10}, {"node01", 11}, {"node02", 14}}) {
    const Result run = mndiag(through(head, cpu_run("localhost")));
    EXPECT_EQ(run.status, status) << run;
    EXPECT_EQ(run.json["failure"]["hosts"], Json({head}));
    EXPECT_THAT(run.failure(), HasSubstr("the head"));
  }
  EXPECT_EQ(mndiag(through("node[01-02]", cpu_run("localhost"))).status, 2);
  EXPECT_EQ(mndiag(through("unix:///run/none", cpu_run("localhost"))).status, 10);
}

TEST_F(RemoteHead, AnInterruptionReachesIt) {
  start_hosts(2);
  Running running = start_mndiag(through("node02", endless_run("node01")));
  await_load(1);
  on("head", "kill -INT " + pid_of("head", "bin/mndiag --hostList"));
  const Result run = finish(running);
  EXPECT_EQ(run.status, 130) << run;
  EXPECT_EQ(run.json["run"]["id"], newest_run().filename().string());
  EXPECT_EQ(on("node01", "pgrep -c mndiag-workload || :"), "0");
}

TEST_F(RemoteHead, AResultLongerThanALineArrivesWhole) {
  start_hosts(1);
  Arguments arguments = through("node01", with(cpu_run("nowhere"), {"--config", "/mnt/state/labels.toml"}));
  std::string accents;
  for (int count = 0; count < 200'000; ++count) accents += "é€";
  write(state() / "labels.toml", "[label]\nlong = \"" + accents + "\"\n");
  EXPECT_TRUE(mndiag(arguments).json["run"]["labels"]["long"] == accents);
}

}  // namespace
}  // namespace mndiag::test
