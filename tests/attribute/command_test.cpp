#include "tests/attribute/host_log_fixtures.hpp"

namespace mndiag::test {
namespace {

class AttributeCommandLine : public ::testing::Test {
 protected:
  AttributeCommandLine() {
    append(logs / "job.log", peer_output);
    append(logs / "node02/kern.log", "2026-01-31T02:00:00Z node02 kernel: " + lost_gpu_message + "\n");
  }
  [[nodiscard]] Result attribute(const Arguments& arguments) const {
    return mndiag_at(home.path(), with({"attribute"}, arguments));
  }

  os::ScratchFolder home;
  std::filesystem::path logs = home.path() / "logs";
};

TEST_F(AttributeCommandLine, ItNamesTheHostAndExitsWithZeroUnlessStrict) {
  const Result text = attribute({logs, home.path() / "missing"});
  EXPECT_EQ(text.status, 0) << text;
  EXPECT_THAT(text.out, ::testing::AllOf(HasSubstr("node02"), HasSubstr("Xid 79"), HasSubstr("missing")));
  const Result strict = attribute({logs, "--json", "--strict", "--explain"});
  EXPECT_EQ(strict.status, 1);
  EXPECT_EQ(strict.json["command"], "attribute");
  EXPECT_EQ(strict.json["nodes"], Json({"node02"}));
  EXPECT_THAT(strict.json["rules_fired"], Not(IsEmpty()));
  EXPECT_FALSE(exists(home.path() / ".local")) << "nothing is recorded unless that is asked for";
}

TEST_F(AttributeCommandLine, PipedInputNeedsNoDash) {
  const Result piped = Running({.arguments = {"sh", "-c", R"(cat "$1"/node02/* | "$0" attribute --json)",
                                              std::string(MNDIAG_BUILD_DIR) + "/bin/mndiag", logs}},
                               home.path() / "piped")
                           .finish();
  EXPECT_EQ(piped.json["root_cause"]["xid"], 79) << piped;
}

// scripts/test-pytorch made these logs.
TEST_F(AttributeCommandLine, ARealPyTorchJobIsPutDownToTheRankThatRaised) {
  for (const auto& [log, host] :
       Dictionary{{"rank-3-of-6-raises", "node02"}, {"rank-2-of-3-raises-labelled", "node03"}}) {
    const Result found = attribute({"--json", MNDIAG_SOURCE_DIR "/tests/attribute/pytorch/" + log + ".out"});
    EXPECT_EQ(found.json["outcome"], "failed") << found;
    EXPECT_EQ(found.json["domain"], "application");
    EXPECT_EQ(found.json["nodes"], Json({host}));
    EXPECT_THAT(json_text(found.json["evidence"][0]),
                HasSubstr("ValueError: a sample of shard 7 has no label"));
  }
}

TEST_F(AttributeCommandLine, AMistakeIsAUsageFailureThatNamesIt) {
  for (const auto& [arguments, complaint] :
       std::map<Arguments, std::string>{{{}, "nothing to read"},
                                        {{home.path() / "missing"}, "No such file"},
                                        {{logs, "--since", "soonish"}, "--since"},
                                        {{logs, "--since", "-1h", "--until", "-2h"}, "is after --until"},
                                        {{logs, "--rules", logs / "job.log"}, "job.log"},
                                        {{logs, "--save", home.path() / "kept"}, "--save needs"}}) {
    const Result refused = attribute(with(arguments, {"--json"}));
    EXPECT_EQ(refused.status, 2) << refused;
    EXPECT_THAT(refused.failure(), HasSubstr(complaint));
  }
}

}  // namespace
}  // namespace mndiag::test
