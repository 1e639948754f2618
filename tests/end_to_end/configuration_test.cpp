#include <fstream>

#include "results/model/text.hpp"
#include "tests/end_to_end/cpu_runs.hpp"

namespace mndiag::test {
namespace {

class ConfigurationFile : public ::testing::Test {
 protected:
  void save(const std::string& name, const std::string& text) {
    create_directories((home_.path() / name).parent_path());
    std::ofstream(home_.path() / name) << text;
  }

  Result plan_with(const std::string& text, const Arguments& more = {}) {
    save("site/site.toml", text);
    return mndiag_at(home_.path(),
                     with({"--config", home_.path() / "site/site.toml", "--dry-run", "--json"}, more));
  }

  os::ScratchFolder home_;
};

TEST_F(ConfigurationFile, GivesDefaultsThatTheCommandLineOverrides) {
  const std::string text = R"(
hostList = ["a", "b=1"]
stall-timeout = 20
timeout = 100
group-size = 4
label = {site = "x", team = "y"}
[parameters]
mnubergemm.freq = 50
duty = 0.25
activities = ["gemm", "copy"]
[run]
timeout = 200
)";
  const Result plain = plan_with(text);
  ASSERT_EQ(plain.status, 0) << plain;
  EXPECT_EQ(plain.json["dry_run"]["host_list"], "a;b=1");
  EXPECT_EQ(plain.json["dry_run"]["stall_timeout"], 20);
  EXPECT_EQ(plain.json["dry_run"]["timeout"], 200);
  EXPECT_EQ(plain.json["run"]["parameters"]["mnubergemm.activities"], "gemm,copy");

  const Result changed =
      plan_with(text, {"--hostList", "c", "--timeout", "9", "-p", "freq=60", "--label", "team=z"});
  EXPECT_EQ(changed.json["dry_run"]["host_list"], "c");
  EXPECT_EQ(changed.json["dry_run"]["timeout"], 9);
  EXPECT_EQ(changed.json["run"]["parameters"]["mnubergemm.freq"], 60);
  EXPECT_EQ(changed.json["run"]["parameters"]["mnubergemm.duty"], 0.25);
  EXPECT_EQ(changed.json["run"]["labels"], Json({{"site", "x"}, {"team", "z"}}));
}

TEST_F(ConfigurationFile, WorksAsPeopleSaveItAndFindsFilesBesideItself) {
  save("site/hosts.txt", "n1\r\nn2\r\n");
  const Result plan =
      plan_with("\xef\xbb\xbf# Ours\r\n\r\nHOST_LIST = '@hosts.txt'\r\n[RUN]\r\nStall_Timeout = \"7\"\r\n");
  EXPECT_EQ(plan.json["dry_run"]["host_list"], "n[1-2]") << plan;
  EXPECT_EQ(plan.json["dry_run"]["stall_timeout"], 7);
}

TEST_F(ConfigurationFile, TheUsersOwnIsReadUnlessAnotherIsNamedAndItsFlagsCanBeUndone) {
  save(".config/mndiag/config.toml", "hostList = 'a'\ndry-run = true\njson = true\n");
  EXPECT_EQ(mndiag_at(home_.path(), {}).json["dry_run"]["host_list"], "a");
  EXPECT_THAT(mndiag_at(home_.path(), {"--json=false"}).out, HasSubstr("This is a dry run"));
  EXPECT_THAT(mndiag_at(home_.path(), {"--config", "/dev/null"}).err, HasSubstr("--hostList is required"));
}

TEST_F(ConfigurationFile, AMistakeIsRefusedWithItsLine) {
  for (const auto& [line, cause] : Dictionary{{"stal-timeout = 5", "did you mean 'stall-timeout'"},
                                              {"timeout = -1", "not a number"},
                                              {"timeout = [1, 2]", "one value"},
                                              {"strict = 'maybe'", "true or false"},
                                              {"backend = cpu", "not TOML"},
                                              {"hostlist = 'b'", "twice"},
                                              {"stop = {hostList = 'b'}", "mndiag stop has no option"},
                                              {"[swep]", "did you mean 'sweep'"}}) {
    const Result result = plan_with("hostList = 'a'\n" + line + "\n");
    EXPECT_EQ(result.status, 2) << line;
    EXPECT_THAT(result.failure(), ::testing::AllOf(HasSubstr("site.toml, line 2: "), HasSubstr(cause)));
  }
}

std::string completed_by_bash(const std::string& line) {
  const std::string script =
      R"(compopt() { :; }; . "$0"; read -ra COMP_WORDS <<<"$1"; COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _mndiag; echo "${COMPREPLY[@]}")";
  const std::string completion = MNDIAG_SOURCE_DIR "/scripts/packaging/completion/mndiag.bash";
  return std::string(trim(os::run_and_capture({.arguments = {"bash", "-c", script, completion,
                                                             MNDIAG_BUILD_DIR "/bin/mndiag " + line}},
                                              os::Seconds(60))
                              .output));
}

TEST(Completion, OffersCommandsOptionsAndValues) {
  EXPECT_EQ(completed_by_bash("st"), "status stop");
  EXPECT_EQ(completed_by_bash("--host"), "--hostList --hostEngineAddress");
  EXPECT_EQ(completed_by_bash("stop --host"), "--hostEngineAddress");
  EXPECT_EQ(completed_by_bash("run --strict -r n"), "nvloom nccl");
  EXPECT_EQ(completed_by_bash("-p mnubergemm.d"), "mnubergemm.duty=");
}

}  // namespace
}  // namespace mndiag::test
