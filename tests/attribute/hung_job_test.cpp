#include "tests/attribute/host_log_fixtures.hpp"

namespace mndiag::test {
namespace {

// Six ranks on three hosts. By the dumps, rank 3, on node02, is the one that the others wait for.
class AHungJob : public WithHostLogs {
 protected:
  void start() {
    start_logging_hosts(3);
    start_slurm(3);
    copy(std::filesystem::path(MNDIAG_SOURCE_DIR "/tests/attribute/pytorch/rank-3-of-6-sticks"),
         home() / "real");
    // Dumps from before the job are not its own, so each launch time, a pickled number of 8 bytes, becomes
    // now.

    on("node01",
       R"(perl -i -0777 -pe 's/\x8a\x08.{7}\x18/"\x8a\x08" . pack("q<", time * 1e9)/gse' /home/labuser/real/*)");
    copy_file(MNDIAG_SOURCE_DIR "/tests/attribute/hung_rank.sh", home() / "hung_rank.sh");
    copy_file(MNDIAG_SOURCE_DIR "/tests/attribution/ras/mismatch.txt", home() / "report");
  }

  void TearDown() override {
    if (exists(home() / "real")) {
      for (const char* host : {"node01", "node02", "node03"}) on(host, "rm -f /tmp/pipe_* /tmp/*trace_*");
    }
    WithHostLogs::TearDown();
  }

  std::string launch(const std::string& command) {
    return submit(
        "export TORCH_NCCL_DEBUG_INFO_PIPE_FILE=/tmp/pipe_ TORCH_FR_DUMP_TEMP_FILE=/tmp/trace_; "
        "srun --overcommit --ntasks-per-node=2 " +
            command,
        {"--nodes=3"});
  }

  std::string hang(const std::string& arguments) {
    std::string job = launch("./hung_rank.sh " + arguments);
    for (int rank = 0; rank < 6; ++rank)
      eventually("the rank hangs", [&] { return exists(home() / fmt::format("hangs.{}", rank)); });
    return job;
  }
};

TEST_F(AHungJob, IsAskedForItsDumpsOnlyOnceItIsSilent) {
  start();
  const std::string job = hang("real");
  EXPECT_EQ(attribute({"--slurm-job", job}).json["outcome"], "running");
  EXPECT_EQ(on("node02", "ls /tmp | grep -c trace_ || :"), "0");

  const Result found = attribute({"--slurm-job", job, "--hang-after", "1", "--save", "kept"});
  EXPECT_EQ(found.json["root_cause"]["rule"], "rank-never-entered") << found;
  EXPECT_EQ(found.json["nodes"], Json({"node02"}));
  EXPECT_EQ(found.json["ranks"], Json({3}));
  EXPECT_EQ(attribute({"kept"}).json["nodes"], Json({"node02"}));
}

TEST_F(AHungJob, IsTracedByItsOwnRasAndNotByAnotherJobs) {
  start();
  const std::string job = hang("- report");
  const Result found = attribute({"--slurm-job", job, "--hang-after", "1"});
  ASSERT_EQ(found.json["domain"], "application") << found;
  EXPECT_EQ(found.json["root_cause"]["rule"], "rank-fell-behind");
  EXPECT_EQ(found.json["nodes"], Json({"node02"}));

  const std::string asked =
      as_user({"sh", "-c",
               fmt::format(R"(echo '{{"slurm_job": "{}9"}}' | ssh node02 {}/bin/mndiag agent hang)", job,
                           build_on_hosts)});
  EXPECT_THAT(asked, HasSubstr(R"(\"ras_report\":\"\")"));
}

TEST_F(AHungJob, IsTracedByWatchWhichDrainsNothingForIt) {
  start();
  const std::string job = launch("./hung_rank.sh real");
  Running watching = start_mndiag({"watch", "--slurm-job", job, "--hang-timeout", "5", "--startup-timeout",
                                   "20", "--on-event", "cat >>events"});
  eventually("the rank is named",
             [&] { return contains(os::read_small_file(home() / "events"), R"("ranks":[3])"); });
  const std::string events = os::read_small_file(home() / "events");
  const Json named = parse_json(split(events, '\n').back());
  EXPECT_EQ(named["event"], "hang");
  EXPECT_EQ(named["attribution"]["nodes"], Json({"node02"})) << events;
  EXPECT_THAT(named["nodes"], IsEmpty());
  as_user({"scancel", job});
  watching.finish();
}

TEST_F(AHungJob, ThatHasEndedIsTracedByTheDumpsOnItsHostsButNotByAnEarlierJobs) {
  start();
  const std::string job =
      launch(R"(sh -c 'cp real/dump_$SLURM_PROCID /tmp/nccl_trace_rank_$SLURM_PROCID; exit 1')");
  await_job(job, "FAILED");
  const Result found = attribute({"--slurm-job", job});
  EXPECT_EQ(found.json["nodes"], Json({"node02"})) << found;

  for (const char* host : {"node01", "node02", "node03"})
    on(host, "touch -d '-10 min' /tmp/nccl_trace_rank_*");
  EXPECT_EQ(attribute({"--slurm-job", job}).json["domain"], "unattributed");
}

}  // namespace
}  // namespace mndiag::test
