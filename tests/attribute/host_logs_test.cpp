#include "orchestrator/agent/snapshot/host_logs.hpp"

#include "orchestrator/system/channel.hpp"
#include "orchestrator/transport/protocol.hpp"
#include "tests/attribute/host_log_fixtures.hpp"

namespace mndiag::test {
namespace {

class HostLogsTest : public ::testing::Test {
 protected:
  HostSnapshot read(const SnapshotQuestion& question, double booted = 0) const {
    HostSnapshot snapshot{.hostname = "node01", .now = agent::wall_time(), .booted = booted};
    agent::read_host_logs(root.path(), question, os::from_now(os::Seconds(120)), snapshot);
    return snapshot;
  }

  // "LOG PROGRAM: MESSAGE" for each line.
  static std::vector<std::string> messages(const HostSnapshot& snapshot) {
    std::vector<std::string> found;
    for (const auto& log : snapshot.logs) {
      for (const auto line : words(log.text, "\n"))
        found.push_back(log.name + std::string(line.substr(line.find(" node01 ") + 7)));
    }
    return found;
  }

  std::vector<std::string> poll() {
    const HostSnapshot snapshot = read({.since = now - 5, .follow = true, .cursor = cursor});
    cursor = snapshot.cursor;
    return messages(snapshot);
  }

  void shell(const std::string& command) const {
    const os::Captured run = os::run_and_capture(
        {.arguments = {"sh", "-ec", "cd \"$0\"; " + command, root.path()}}, os::Seconds(120));
    ASSERT_TRUE(run.status && run.status->success()) << run.output;
  }

  os::ScratchFolder root;
  std::filesystem::path kern_log = root.path() / "var/log/kern.log";
  double now = agent::wall_time();
  Dictionary cursor;
};

TEST(LogLine, EverySyslogSpellingGivesTheSameEntry) {
  constexpr double instant = 1767225599;  // The last second of 2025, in UTC.
  const std::string local = agent::local_stamp(instant);
  std::array<char, 32> yearless{};
  const auto whole = static_cast<std::time_t>(instant);
  std::strftime(yearless.data(), yearless.size(), "%b %e %H:%M:%S", std::localtime(&whole));
  for (const std::string& line :
       Arguments{"2025-12-31T23:59:59Z n1 kernel: Xid", "2026-01-01T05:29:59.000+05:30 n1 kernel: Xid\r",
                 "2025-12-31T18:59:59,0-0500 n1 kernel[1]: Xid", local.substr(0, 19) + " n1 kernel: Xid",
                 "<4>1 2025-12-31T23:59:59Z n1 kernel - - [a b=\"c\"] \xEF\xBB\xBFXid",
                 fmt::format("<4>{} n1 kernel: Xid", yearless.data())}) {
    const auto entry = agent::parse_log_line(line, instant + (3 * 24 * 3600));
    ASSERT_TRUE(entry) << line;
    EXPECT_EQ(fmt::format("{:.0f} {} {}", entry->time, entry->program, entry->message),
              "1767225599 kernel Xid")
        << line;
  }
  for (const char* line : {"", "<", "1 ", "[", "2025-12-31T23:59:59", "no stamp kernel: Xid"})
    EXPECT_FALSE(agent::parse_log_line(line, instant)) << line;
}

TEST_F(HostLogsTest, AWindowSpansRotatedAndCompressedFiles) {
  append(kern_log, kernel_line(now - 900, "before") + kernel_line(now - 500, "first"));
  shell("cd var/log; gzip <kern.log >kern.log.2.gz; rm kern.log");
  append(kern_log.string() + ".1", kernel_line(now - 400, "second"));
  append(kern_log, kernel_line(now - 300, "third \x1b[2J") + kernel_line(now - 10, "after"));
  const HostSnapshot snapshot = read({.since = now - 600, .until = now - 100});
  EXPECT_THAT(messages(snapshot),
              ElementsAre("kernel kernel: first", "kernel kernel: second", "kernel kernel: third \\x1b[2J"));
  EXPECT_THAT(snapshot.gaps, IsEmpty());
}

TEST_F(HostLogsTest, TheWindowFollowsAClockThatIsBehind) {
  append(kern_log, kernel_line(now - 30, "in the window"));
  EXPECT_THAT(read({.asked = now + 3600, .since = now + 3500}).logs, SizeIs(1));
}

TEST_F(HostLogsTest, PollingGivesEachLineOnceAcrossRotationAndTruncation) {
  append(kern_log, kernel_line(now - 100, "old") + kernel_line(now, "one"));
  EXPECT_THAT(poll(), ElementsAre("kernel kernel: one"));
  const std::string two = kernel_line(now, "two");
  append(kern_log, two.substr(0, 40));
  EXPECT_THAT(poll(), IsEmpty());
  append(kern_log, two.substr(40));
  shell("mv var/log/kern.log var/log/kern.log.1");
  append(kern_log, kernel_line(now - 10, "three, which is longer"));
  EXPECT_THAT(poll(), ElementsAre("kernel kernel: three, which is longer", "kernel kernel: two"));
  shell("rm var/log/kern.log.1; : >var/log/kern.log");
  append(kern_log, kernel_line(agent::wall_time(), "four"));
  EXPECT_THAT(poll(), ElementsAre("kernel kernel: four"));
  EXPECT_THAT(poll(), IsEmpty());
}

TEST_F(HostLogsTest, TheRingIsPolledByItsNumbersWhateverItsStampsSay) {
  const auto ring = root.path() / "dev/kmsg";
  append(ring, fmt::format("6,0,0,-;boot\n4,1,{0:.0f},-;a\\x0ab\n SUBSYSTEM=pci\n12,2,{0:.0f},-;a program\n",
                           (now - agent::boot_time()) * 1e6));
  EXPECT_THAT(poll(), ElementsAre("kernel kernel: a", "kernel kernel: b"));
  append(ring, "4,3,5,-;drifted\n");
  EXPECT_THAT(poll(), ElementsAre("kernel kernel: drifted"));
  EXPECT_THAT(poll(), IsEmpty());
}

TEST_F(HostLogsTest, SyslogFillsInWhatIsOlderThanTheRing) {
  const double booted = agent::boot_time();
  append(root.path() / "dev/kmsg", "6,0,0,-;boot\n");
  EXPECT_THAT(read({.since = booted - 100}).gaps, ElementsAre(HasSubstr("goes back only to")));
  append(root.path() / "var/log/messages", kernel_line(booted - 50, "before the reboot") +
                                               kernel_line(booted, "boot") + agent::local_stamp(now) +
                                               " h slurmd[3]: job\n" + agent::local_stamp(now) +
                                               " h sudo: private\n");
  const HostSnapshot snapshot = read({.since = booted - 100});
  EXPECT_THAT(messages(snapshot),
              ElementsAre("kernel kernel: before the reboot", "kernel kernel: boot", "syslog slurmd: job"));
  EXPECT_THAT(snapshot.gaps, IsEmpty());
}

TEST_F(HostLogsTest, TheJournalGivesTheKernelTheJobsDaemonsAndErrors) {
  constexpr double booted = 1750000000;  // See journal/README.md.
  shell("mkdir -p var/log/journal; xz -dc " MNDIAG_SOURCE_DIR
        "/tests/attribute/journal/system.journal.xz >var/log/journal/system.journal");
  const SnapshotQuestion question{
      .since = booted + 900, .until = booted + 2000, .earlier_xids = true, .follow = true};
  const HostSnapshot snapshot = read(question, booted);
  EXPECT_THAT(messages(snapshot),
              ElementsAre("journal slurmd: launch task", "journal multipathd: path down",
                          "journal unknown: NVRM: not the kernel", HasSubstr("95, pid=7"),
                          HasSubstr("The NVIDIA GPU"), "kernel kernel: NVRM: fallen off the bus"));
  EXPECT_THAT(snapshot.gaps, IsEmpty());
  EXPECT_THAT(messages(read({.follow = true, .cursor = snapshot.cursor})),
              ElementsAre("kernel kernel: much later"));
}

TEST_F(HostLogsTest, FabricManagersOwnLogIsReadAndAMissingKernelLogIsAGap) {
  append(root.path() / "var/log/fabricmanager.log",
         "[Jul 23 2020 07:53:55] [INFO] old\n[Jul 23 2024 07:53:55] [ERROR] [tid 841] fatal\n");
  const HostSnapshot snapshot = read({.since = 1.7e9});
  EXPECT_THAT(messages(snapshot), ElementsAre("fabricmanager nv-fabricmanager: [ERROR] [tid 841] fatal"));
  EXPECT_THAT(snapshot.gaps, ElementsAre("the kernel's log cannot be read"));
}

TEST_F(HostLogsTest, AFloodKeepsItsEndsAndWhatMattersAndFitsInAnAnswer) {
  std::string flood;
  for (int i = 0; i < 1500; ++i) flood += kernel_line(now, std::string(1000, '"'));
  append(kern_log,
         kernel_line(now, "first") + flood + kernel_line(now, "oom-kill") + flood + kernel_line(now, "last"));
  const HostSnapshot snapshot = read({.since = now - 1, .keywords = {"oom-kill"}});
  EXPECT_THAT(messages(snapshot), ::testing::IsSupersetOf({"kernel kernel: first", "kernel kernel: oom-kill",
                                                           "kernel kernel: last"}));
  EXPECT_THAT(snapshot.gaps, IsEmpty());
  EXPECT_LT(transport::encode_from_agent(transport::message::Reply{.answer = encode(snapshot)}).size(),
            os::Channel::max_line_bytes / 10);
  EXPECT_THAT(read({.since = now - 1}).gaps, ElementsAre(HasSubstr("did not fit")));
}

}  // namespace
}  // namespace mndiag::test
