// Runs the blocks of docs/recipes.md.
#include <fmt/format.h>

#include "results/model/text.hpp"
#include "results/model/text_file.hpp"
#include "tests/sweep/sweeps.hpp"

namespace mndiag::test {
namespace {

class Recipes : public OnCluster {
 protected:
  // On the head, the installed mndiag is one that makes short runs on CPUs.
  void install() {
    start_hosts(2);
    write(home() / "hosts.txt", "# The fleet\r\nnode[01-02]\r\n");
    write(home() / "short", fmt::format(R"(#!/bin/sh
case "$*" in
    history*) ;;
    *nccl*) set -- "$@" --backend cpu -p 'collectives=all_reduce;max_bytes=4096' ;;
    # On a busy machine one CPU's GEMM may really be slower than the other's, and that is mailed.
    *--quiet*) set -- "$@" --backend cpu -p 'time_to_run=1;activities=allreduce' ;;
    *) set -- "$@" --backend cpu -p 'time_to_run=1;{}' ;;
esac
exec {}/bin/mndiag "$@"
)",
                                        light_load, build_on_hosts));
    on("head",
       "mount -t tmpfs -o mode=755 lab /usr/local/bin && install /home/labuser/short /usr/local/bin/mndiag");
  }

  static Arguments blocks(const std::string& language) {
    const std::string page = read_user_file(MNDIAG_SOURCE_DIR "/docs/recipes.md", "page");
    const std::string fence = "```" + language + "\n";
    Arguments found;
    for (std::size_t start = 0; (start = page.find(fence, start)) != std::string::npos;) {
      start += fence.size();
      found.push_back(page.substr(start, page.find("```", start) - start));
    }
    return found;
  }

  // What follows `start` on the lines that have it.
  static Arguments after(const std::string& start, const std::string& block) {
    Arguments found;
    for (const auto line : split(block, '\n')) {
      if (line.starts_with(start)) found.emplace_back(line.substr(start.size()));
    }
    return found;
  }

  Result run(const Arguments& command) { return start(command).finish(); }
};

TEST_F(Recipes, CronMailsOnlyWhenSomethingIsWrong) {
  install();
  const std::string table = blocks("crontab").at(0);
  ASSERT_THAT(table, Not(HasSubstr("%"))) << "cron ends a command there";
  const auto mail = [&] {
    std::string text;
    for (const auto& line : content_lines(table)) {
      const auto fields = words(line.text);
      if (fields.size() < 6) continue;
      const Result job = run({"env", "-i", "HOME=/home/labuser", "PATH=" + after("PATH=", table).at(0),
                              "/bin/sh", "-c", line.text.substr(fields[5].data() - line.text.data())});
      text += job.out + job.err;
    }
    return text;
  };
  EXPECT_EQ(mail(), "");
  EXPECT_EQ(mndiag({"show", "last", "--json"}).json["status"], "Pass");
  write(home() / "hosts.txt", "nowhere\n");
  EXPECT_THAT(mail(), HasSubstr("unreachable"));
}

TEST_F(Recipes, SystemdAcceptsTheUnitsAndTheServiceLeavesMetrics) {
  install();
  const Arguments units = blocks("ini");
  write(home() / "mndiag-sweep.service", units.at(0));
  write(home() / "mndiag-sweep.timer", units.at(1));
  const bool has_option = contains(on("head", "systemd-analyze --help"), "--recursive-errors");  // From 250.
  // An older one reads the cgroups, which lie under the host's own /sys. Without root, it can change none.
  const std::string verify = has_option ? "systemd-analyze verify --recursive-errors=no"
                                        : "unshare --mount sh -c 'umount --lazy /sys && exec runuser -u "
                                          "labuser -- \"$@\"' - systemd-analyze verify";
  EXPECT_EQ(on("head", "cd /home/labuser; " + verify + " ./mndiag-sweep.* 2>&1"), "");

  for (std::string line : with(after("ExecStartPre=", units[0]), after("ExecStart=", units[0]))) {
    while (contains(line, "%h")) line.replace(line.find("%h"), 2, "/home/labuser");
    const Result step = run(split_command(line));
    EXPECT_EQ(step.status, 0) << step;
  }
  EXPECT_THAT(os::read_small_file(home() / "metrics/mndiag.prom"), HasSubstr("node02"));
}

TEST_F(Recipes, TheCiJobLeavesItsArtifactsWhetherItPassesOrNot) {
  install();
  const std::string job = blocks("yaml").at(0);
  const auto artifact = [&](const std::string& key) {
    return os::read_small_file(home() / words(after(key, job).at(0), " []").at(0));
  };
  const Arguments script{"sh", "-ec", join(after("    - ", job), "\n")};
  const Result passed = run(script);
  EXPECT_EQ(passed.status, 0) << passed;
  EXPECT_THAT(artifact("      junit:"), ::testing::AllOf(HasSubstr("node02"), Not(HasSubstr("<skipped"))));
  EXPECT_THAT(artifact("    paths:"), HasSubstr("<html"));

  write(home() / "hosts.txt", "nowhere\n");
  EXPECT_EQ(run(script).status, 3);
  EXPECT_THAT(artifact("      junit:"), HasSubstr("<skipped"));
}

TEST_F(Recipes, TheDrillIsCaughtAndTheHostsRecover) {
  install();
  write(home() / "drill", blocks("sh").at(0));
  const Result drill = run({"sh", "drill", "node01", "node02"});
  EXPECT_EQ(drill.status, 0) << drill;
  const Json record = mndiag({"history", "node02", "--json"}).json;
  EXPECT_EQ(record["verdicts"][1]["status"], "Fail");
  EXPECT_EQ(record["hosts"][0]["failed"], 0);
  EXPECT_EQ(record["hosts"][0]["status"], "Pass");
  EXPECT_NE(run({"sh", "drill", "node01", "nowhere"}).status, 0);
}

}  // namespace
}  // namespace mndiag::test
