#include <csignal>
#include <fstream>

#include "tests/watch/replayed_job.hpp"
#include "tests/watch/watched_events.hpp"

namespace mndiag::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class WatchingALog : public testing::Test {
 protected:
  std::string path(const std::string& name) const { return folder.path() / name; }
  // The script runs in the folder, where "$0" is mndiag.
  Running start(const std::string& script) {
    return {{.arguments = {"sh", "-c", "cd; " + script, MNDIAG_BUILD_DIR "/bin/mndiag"},
             .environment = {{"HOME", folder.path()}, {"PATH", "/usr/bin:/bin"}}},
            folder.path() / "watch"};
  }

  os::ScratchFolder folder;
};

TEST_F(WatchingALog, ACrashAfterARotationReachesTheHookAsDataAndNotAsACommand) {
  Running running = start(
      R"("$0" watch --log job.log --strict --on-event 'cat >got; echo "$MNDIAG_EVENT $MNDIAG_NODES" >told; echo noise')");
  eventually("it waits for the log",
             [&] { return contains(os::read_small_file(path("watch.err")), "waiting for"); });
  std::ofstream(path("job.log")) << "step 1\n";
  std::filesystem::rename(path("job.log"), path("job.log.1"));
  std::ofstream(path("job.log")) << "Jan 31 02:00:00 node07 kernel: " << bus_fault << " $(touch hacked)\n";

  const Result result = running.finish();
  EXPECT_EQ(result.status, 1) << result;
  ASSERT_THAT(summary_of(result.out), ElementsAre("crash node07"));
  const Json event = events_in(result.out).front();
  EXPECT_EQ(event.at("command"), "watch");
  EXPECT_EQ(event.at("format_version"), 1);
  EXPECT_EQ(event.at("attribution").at("root_cause").at("xid"), 79);
  EXPECT_EQ(os::read_small_file(path("got")), result.out);
  EXPECT_EQ(os::read_small_file(path("told")), "crash node07");
  EXPECT_FALSE(std::filesystem::exists(path("hacked")));
}

TEST_F(WatchingALog, AnUndatedCauseGetsTheTimeOnlyIfItCameDuringTheWatch) {
  const auto time_of_cause = [](Running running) {
    return events_in(running.finish().out).at(0).at("attribution").at("root_cause").at("time");
  };
  Running live = start(R"("$0" watch --log job.log)");
  eventually("it waits for the log",
             [&] { return contains(os::read_small_file(path("watch.err")), "waiting for"); });
  std::ofstream(path("job.log")) << "step 1\n" << bus_fault << "\n";
  EXPECT_TRUE(time_of_cause(std::move(live)).is_string());
  EXPECT_TRUE(time_of_cause(start(R"("$0" watch --log job.log)")).is_null());
  EXPECT_TRUE(time_of_cause(start(R"(cat job.log | "$0" watch --log -)")).is_null());
}

TEST_F(WatchingALog, TheEndOfStandardInputIsTheEndOfTheJob) {
  const Result result = start(R"(printf 'step 1\r\nstep 2' | "$0" watch --log - --strict)").finish();
  EXPECT_EQ(result.status, 0) << result;
  ASSERT_THAT(summary_of(result.out), ElementsAre("completed"));
  EXPECT_EQ(events_in(result.out).front().at("last_step"), 2);
}

TEST_F(WatchingALog, ASignalEndsItWithoutAnEvent) {
  Running running = start(R"(echo $$ >pid; exec "$0" watch --json --log job.log)");
  eventually("it waits for the log",
             [&] { return contains(os::read_small_file(path("watch.err")), "waiting for"); });
  kill(std::stoi(os::read_small_file(path("pid"))), SIGTERM);
  const Result result = running.finish();
  EXPECT_EQ(result.status, 128 + SIGTERM);
  EXPECT_EQ(result.out, "");
}

TEST_F(WatchingALog, AMistakeIsOneLineThatNamesIt) {
  const std::vector<std::pair<Arguments, std::string>> mistakes{
      {{}, "--log or --slurm-job"},
      {{"--log", "a", "--recover"}, "needs --slurm-job"},
      {{"--log", "a", "--progress", "["}, "regular expression"},
      {{"--log", "/"}, "Is a directory"},
      {{"--slurm-job", "1;x"}, "not a Slurm job id"}};
  for (const auto& [arguments, cause] : mistakes) {
    const Result result = mndiag_at(folder.path(), with({"watch", "--json"}, arguments));
    EXPECT_EQ(result.status, 2);
    EXPECT_THAT(parse_json(result.out).at("failure").at("message").get<std::string>(), HasSubstr(cause));
    EXPECT_FALSE(contains(result.out, "\n"));
  }
}

}  // namespace
}  // namespace mndiag::test
