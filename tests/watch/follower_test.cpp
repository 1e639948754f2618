#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/stat.h>
#include <unistd.h>

#include <fstream>

#include "orchestrator/operations/watch/log_follower.hpp"
#include "orchestrator/system/machine.hpp"
#include "tests/results/usage_error.hpp"

namespace mndiag {
namespace {

class FollowingLogs : public testing::Test {
 protected:
  std::string path(const std::string& name = "job.log") const { return folder_.path() / name; }
  void append(const std::string& text, const std::string& name = "job.log") const {
    std::ofstream(path(name), std::ios::app) << text;
  }
  // A second later. Text from before the start is in <>, and a torn line in ().
  std::string news() {
    std::string all;
    for (const auto& text : follower.read(++now_))
      all += text.written_over ? "<" + text.text + ">" : text.is_torn ? "(" + text.text + ")" : text.text;
    return all;
  }

  watch::LogFollower follower;

 private:
  os::ScratchFolder folder_;
  double now_ = 0;
};

TEST_F(FollowingLogs, WhatWasThereIsMarkedAndNothingComesTwice) {
  append("old\n");
  follower.follow(path());
  follower.follow(path("job*"));
  EXPECT_EQ(news(), "<old\n>");
  append("new\n");
  EXPECT_EQ(news(), "new\n");
  EXPECT_EQ(news(), "");
}

TEST_F(FollowingLogs, FilesMayAppearLater) {
  follower.follow(path("rank*.log"));
  EXPECT_THAT(follower.take_notices(), testing::ElementsAre(testing::HasSubstr("waiting for")));
  append("a\n", "rank0.log");
  append("b\n", "rank1.log");
  EXPECT_EQ(news(), "a\nb\n");
}

TEST_F(FollowingLogs, RotationLosesNothingWhicheverFileTheWriterUses) {
  append("");
  follower.follow(path());
  for (int round = 0; round < 8; ++round) {
    append("before\n");
    std::filesystem::rename(path(), path("job.log.1"));
    append("fresh\n");
    EXPECT_EQ(news(), "before\nfresh\n");
    append("late\n", "job.log.1");
    EXPECT_EQ(news(), "late\n");
  }
}

TEST_F(FollowingLogs, TruncationIsNoticedEvenIfTheFileHasGrownAgain) {
  append("step 1\nstep 2\n");
  follower.follow(path(), false);
  EXPECT_EQ(news(), "");
  std::ofstream(path()) << "a longer file than the one before\n";
  EXPECT_EQ(news(), "a longer file than the one before\n");
  std::ofstream(path()) << "short\n";
  EXPECT_EQ(news(), "short\n");
}

TEST_F(FollowingLogs, AWriterThatKeepsItsOffsetAfterTruncationLeavesNoZeros) {
  std::ofstream writer(path());
  follower.follow(path());
  writer << std::string(100'000, 'x') << "\n" << std::flush;
  EXPECT_EQ(news().size(), 100'001U);
  std::filesystem::resize_file(path(), 0);
  writer << "step 2\n" << std::flush;
  EXPECT_EQ(news(), "step 2\n");
}

TEST_F(FollowingLogs, HalfALineWaitsForItsEndButABarDoesNot) {
  follower.follow(path());
  append("step 12");
  EXPECT_EQ(news(), "");
  EXPECT_EQ(news(), "(step 12)");
  EXPECT_EQ(news(), "");
  append("34\n\r1/9 [00:01<00:08]");
  EXPECT_EQ(news(), "step 1234\n\r1/9 [00:01<00:08]\r");
}

TEST_F(FollowingLogs, AFileThatIsMovedHereAndWhatAPipeGivesAtFirstMayBeOld) {
  follower.follow(path());
  append("old\n", "kept");
  std::filesystem::last_write_time(path("kept"),
                                   std::filesystem::last_write_time(path("kept")) - std::chrono::hours(1));
  std::filesystem::rename(path("kept"), path());
  EXPECT_TRUE(follower.read(1).at(0).may_be_old);
  append("new\n");
  EXPECT_FALSE(follower.read(2).at(0).may_be_old);

  ASSERT_EQ(mkfifo(path("pipe").c_str(), 0600), 0);
  std::fstream pipe(path("pipe"), std::ios::in | std::ios::out);
  follower.follow(path("pipe"));
  pipe << "old\n" << std::flush;
  EXPECT_TRUE(follower.read(3).at(0).may_be_old);
  EXPECT_THAT(follower.read(5), testing::IsEmpty());
  pipe << "new\n" << std::flush;
  EXPECT_FALSE(follower.read(6).at(0).may_be_old);
}

TEST_F(FollowingLogs, AFolderIsRefused) {
  EXPECT_THAT(usage_error_of([&] { follower.follow(path("")); }), testing::HasSubstr("Is a directory"));
}

}  // namespace
}  // namespace mndiag
