#include "results/model/text.hpp"
#include "tests/end_to_end/cpu_runs.hpp"

namespace mndiag::test {
namespace {

// These need no cluster.
Result mndiag_here(const Arguments& arguments) {
  const os::ScratchFolder folder;
  Result result = mndiag_at(folder.path(), arguments);
  EXPECT_FALSE(exists(folder.path() / ".local"));
  return result;
}

TEST(CommandLine, BadArgumentsGiveOneDocumentAndStatusTwo) {
  for (const auto& [cause, arguments] : std::map<std::string, Arguments>{
           {"--hostList is required", {}},
           {"did you mean '--strict'", {"--hostList", "a", "--strcit"}},
           {"did you mean 'list'", {"lst"}},
           {"'b' was not expected", {"--hostList", "a", "b"}},
           {"did you mean 'mnubergemm'", {"--hostList", "a", "--run", "ubergemm"}},
           {"cuda or cpu", {"--hostList", "a", "--backend", "rocm"}},
           {"'nan' is not a number", {"--hostList", "a", "--timeout", "nan"}},
           {"not in the host list", {"--hostList", "a=0", "--drill", "crash:a=1"}},
           {"KIND:HOST", {"--hostList", "a", "--drill", "melt:a"}},
           {"NAME=VALUE", {"--hostList", "a", "--env", "A B=1"}},
           {"absolute", {"--hostList", "a", "--remote-prefix", "opt"}},
       }) {
    const Result result = mndiag_here(with(arguments, {"--json"}));
    EXPECT_EQ(result.status, 2) << cause;
    EXPECT_EQ(result.json["failure"]["stage"], "usage");
    EXPECT_THAT(result.failure(), HasSubstr(cause));
    EXPECT_THAT(mndiag_here(arguments).err, HasSubstr(cause));
  }
}

TEST(CommandLine, ADryRunShowsThePlanAndTouchesNothing) {
  const Arguments arguments{"--hostList", "[fd00::1]", "--hostList", "n[1-2]=0,2", "-p",
                            "freq=50",    "-p",        "duty=1",     "--dry-run"};
  const Result result = mndiag_here(with(arguments, {"-j"}));
  ASSERT_EQ(result.status, 0) << result;
  EXPECT_EQ(result.json["dry_run"]["host_list"], "[fd00::1];n[1-2]=0,2");
  EXPECT_EQ(result.json["dry_run"]["timeout"], 3600 + 300 + 60);
  EXPECT_EQ(result.json["run"]["parameters"]["mnubergemm.freq"], 50);
  EXPECT_TRUE(result.json["status"].is_null());
  EXPECT_THAT(mndiag_here(arguments).out, HasSubstr("mpirun"));
}

TEST(CommandLine, ListAndVersion) {
  EXPECT_THAT(mndiag_here({"list"}).out, HasSubstr("mnubergemm.freq=10000"));
  EXPECT_EQ(mndiag_here({"list", "--json"}).json["workloads"][0]["parameters"][0]["default"], 3600);
  EXPECT_THAT(mndiag_here({"--version"}).out, ::testing::MatchesRegex("mndiag [0-9]+\\.[0-9]+\\.[0-9]+"));
}

std::string man_page(const std::string& name) {
  std::string page = os::read_small_file(MNDIAG_BUILD_DIR "/man/" + name + ".1");
  std::erase(page, '\\');
  return page;
}

// A command's page may leave the options of a run to mndiag(1).
TEST(CommandLine, EveryCommandHasAManPageWithEveryOption) {
  const std::string main_page = man_page("mndiag");
  const std::string commands = mndiag_here({"complete", ""}).out;
  EXPECT_THAT(words(commands), Contains(::testing::Eq("serve")));
  for (const auto name : words(commands)) {
    const std::string command(name);
    const std::string page =
        command == "run" || command == "list" ? main_page : man_page("mndiag-" + command);
    EXPECT_THAT(page, HasSubstr(".SH SYNOPSIS")) << command;
    EXPECT_TRUE(page == main_page || contains(main_page, "mndiag-" + command)) << command;
    const std::string options = mndiag_here({"complete", command, "--"}).out;
    EXPECT_THAT(words(options), Contains(::testing::Eq("--json")));
    for (const auto option : words(options))
      EXPECT_TRUE(contains(page + main_page, option)) << command << " " << option;
  }
}

TEST(CommandLine, TheProgramLinksNeitherMpiNorCuda) {
  const std::string libraries =
      os::run_and_capture({.arguments = {"ldd", MNDIAG_BUILD_DIR "/bin/mndiag"}}, os::Seconds(60)).output;
  EXPECT_THAT(libraries, HasSubstr("libssh"));
  EXPECT_THAT(libraries, Not(::testing::ContainsRegex("libmpi|libcu[bd]|libnccl|libnvidia")));
}

}  // namespace
}  // namespace mndiag::test
