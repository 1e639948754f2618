#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "orchestrator/agent/reservation.hpp"
#include "orchestrator/run/meetings.hpp"
#include "orchestrator/system/channel.hpp"
#include "orchestrator/system/machine.hpp"
#include "orchestrator/system/process_tree.hpp"
#include "orchestrator/system/subprocess.hpp"
#include "results/model/text.hpp"

namespace mndiag {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

struct ChannelTest : ::testing::Test {
  os::EventLoop loop;
  std::pair<os::Descriptor, os::Descriptor> ends = os::socket_pair();
  std::vector<std::string> lines;
  std::optional<std::string> ended;
  os::Channel channel{loop, std::move(ends.first),
                      [this](std::string_view line) { lines.emplace_back(line); },
                      [this](const std::string& reason) { ended = reason; }};

  void feed(std::string_view text) {
    ::send(ends.second.get(), text.data(), text.size(), MSG_NOSIGNAL);
    loop.run_once(os::Seconds(1));
  }
};

TEST_F(ChannelTest, JoinsLinesThatArriveInPieces) {
  feed("on");
  feed("e\ntwo\nthr");
  ends.second.close();
  loop.run_once(os::Seconds(1));
  EXPECT_THAT(lines, ElementsAre("one", "two"));
  EXPECT_EQ(ended, "");
}

TEST_F(ChannelTest, EndsAnEndlessLine) {
  for (int i = 0; i < 200 && !ended; ++i) feed(std::string(32768, 'x'));
  EXPECT_THAT(ended.value_or(""), HasSubstr("limit"));
}

TEST_F(ChannelTest, NeverBlocksOnAReaderThatDoesNotRead) {
  for (int i = 0; i < 80 && !ended; ++i) channel.send(std::string(std::size_t{1} << 20U, 'x'));
  EXPECT_THAT(ended.value_or(""), HasSubstr("does not read"));
}

TEST(Capturing, WhatAChildPrintsJustBeforeItEndsIsKept) {
  // The handler stands for a crowded machine: the reader wakes with nothing, and then the child prints and
  // ends.
  const auto before = std::signal(SIGUSR1, [](int) {
    siginfo_t ended{};
    waitid(P_ALL, 0, &ended, WEXITED | WNOWAIT);  // NOLINT(bugprone-signal-handler)
  });
  const os::Captured said = os::run_and_capture(
      {.arguments = {"sh", "-c", "sleep 0.02; kill -USR1 $PPID; sleep 0.1; echo last"}}, os::Seconds(60));
  std::signal(SIGUSR1, before);
  EXPECT_EQ(said.output, "last\n");
}

TEST(Subprocess, WordsSurviveTheShell) {
  const std::vector<std::string> hostile{"a b", "it's", "$(true)", "`x`;y", "", "!1", "*", "\\"};
  std::vector<std::string> command{"printf", "%s|"};
  command.insert(command.end(), hostile.begin(), hostile.end());
  EXPECT_EQ(os::run_and_capture({.arguments = {"sh", "-c", shell_command(command)}}, os::Seconds(60)).output,
            join(hostile, "|") + "|");
  EXPECT_EQ(split_command(shell_command(hostile)), hostile);
}

TEST(Subprocess, AMissingProgramIsAnErrorAndASlowOneHasNoStatus) {
  EXPECT_THROW(os::run_and_capture({.arguments = {"/no/such/program"}}, os::Seconds(60)), std::system_error);
  EXPECT_FALSE(os::run_and_capture({.arguments = {"sleep", "600"}}, os::Seconds(0.05)).status);
  EXPECT_TRUE(os::living_descendants().empty());
}

TEST(ProcessTree, FindsAndKillsAChild) {
  os::Subprocess child({.arguments = {"sleep", "600"}});
  const auto found = os::kill_descendants();
  ASSERT_EQ(found.size(), 1);
  EXPECT_EQ(found[0].pid, child.pid());
  EXPECT_EQ(child.status(os::Seconds(60)).value().signal, SIGKILL);
}

TEST(Reservation, ExcludesOthersUntilItIsReleased) {
  os::EventLoop loop;
  const std::string uuid = "TEST-" + std::to_string(getpid());
  auto held = agent::Reservation::take(loop, uuid, "first");
  ASSERT_TRUE(held);
  EXPECT_FALSE(agent::Reservation::take(loop, uuid, "second"));
  EXPECT_THAT(agent::reservation_holder(uuid), HasSubstr("user " + os::user_name(geteuid())));
  held.reset();
  EXPECT_EQ(agent::reservation_holder(uuid), "");
}

TEST(Meetings, EndWhenTheLastRankArrives) {
  run::Meetings meetings(3);
  for (int round = 0; round < 2; ++round) {
    EXPECT_TRUE(meetings.arrive({2, 5, "two", {0, 7}}).empty());
    EXPECT_TRUE(meetings.arrive({0, 4, "zero", {}}).empty());
    const auto outcomes = meetings.arrive({1, 9, "one", {2}});
    ASSERT_EQ(outcomes.size(), 3);
    EXPECT_EQ(outcomes[1].lowest_vote, 4);
    EXPECT_THAT(outcomes[1].offers, ElementsAre("two"));
    EXPECT_THAT(outcomes[2].offers, ElementsAre("zero", ""));
  }
}

}  // namespace
}  // namespace mndiag
