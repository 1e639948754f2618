#include <fstream>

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
      os::run_and_capture({.arguments = {"ldd", built_mndiag}}, os::Seconds(60)).output;
  EXPECT_THAT(libraries, HasSubstr("libssh"));
  EXPECT_THAT(libraries, Not(::testing::ContainsRegex("libmpi|libcu[bd]|libnccl|libnvidia")));
}

TEST(CommandLine, DurationsAndSizesTakeUnits) {
  const Arguments plan{"--hostList", "a", "--dry-run", "--json"};
  const Json nccl = mndiag_here(with(plan, {"-r", "nccl", "-p", "time_to_run=10m;max_bytes=1G;min_bytes=64",
                                            "--timeout", "1h30m"}))
                        .json;
  EXPECT_EQ(nccl["run"]["parameters"]["nccl.time_to_run"], 600);
  EXPECT_EQ(nccl["run"]["parameters"]["nccl.max_bytes"], 1U << 30U);
  EXPECT_EQ(nccl["run"]["parameters"]["nccl.min_bytes"], 64);
  EXPECT_EQ(nccl["dry_run"]["timeout"], 5400);
  for (const char* size : {"bufferSize=1G", "bufferSize=1024"})
    EXPECT_EQ(mndiag_here(with(plan, {"-r", "mnnvbandwidth", "-p", size}))
                  .json["run"]["parameters"]["mnnvbandwidth.bufferSize"],
              1024);
  EXPECT_THAT(mndiag_here(with(plan, {"-p", "time_to_run=1G"})).failure(), HasSubstr("a time such as 10m"));
  EXPECT_EQ(mndiag_here({"history", "--days", "2w"}).status, 0);
}

TEST(CommandLine, OnlyWhatIsCloseIsSuggested) {
  for (const Arguments& far : {Arguments{"-r", "3"},
                               {"diag"},
                               {"--gpus"},
                               {"-p", "fan=1"},
                               {"--hostList", "a", "--tolerate", "heat"}}) {
    const Result result = mndiag_here(far);
    EXPECT_EQ(result.status, 2);
    EXPECT_THAT(result.err, ::testing::AllOf(HasSubstr("there is no"), Not(HasSubstr("did you mean"))));
  }
  EXPECT_THAT(mndiag_here({"hlep"}).err, HasSubstr("did you mean 'help'"));
  EXPECT_THAT(mndiag_here({"attr"}).err, HasSubstr("did you mean 'attribute'"));
}

TEST(CommandLine, OnlyCommandsThatCanUseKubernetesOfferIt) {
  for (const char* command : {"run", "doctor", "sweep", "qualify", "triage"}) {
    EXPECT_THAT(
        mndiag_here({"help", command}).out,
        ::testing::AllOf(HasSubstr("srun, kubernetes"), HasSubstr("On Kubernetes:\n  --node-selector")));
  }
  for (const char* command : {"status", "stop", "attribute", "watch", "export"})
    EXPECT_THAT(mndiag_here({"help", command}).out, Not(HasSubstr("kubernetes"))) << command;
}

TEST(CommandLine, EveryHelpFitsATerminalAndHasExamplesThatParse) {
  EXPECT_EQ(mndiag_here({"mndiag", "--hostList", "a", "--dry-run"}).status, 0);
  EXPECT_EQ(mndiag_here({"help"}).out, mndiag_here({"--help"}).out);
  const std::string commands = mndiag_here({"complete", ""}).out;
  for (const auto command : words(commands)) {
    const std::string help = mndiag_here({"help", std::string(command)}).out;
    EXPECT_THAT(help, HasSubstr("Examples:\n  mndiag ")) << command;
    for (const auto line : split(help, '\n')) {
      EXPECT_LE(line.size(), 80U) << line;
      // The program's name stays, as it may.
      if (line.starts_with("  mndiag ")) {
        EXPECT_EQ(mndiag_here(with(split_command(line), {"--version"})).status, 0) << line;
      }
    }
  }
}

TEST(CommandLine, ALongDottedKeyIsRefusedInEveryTomlFile) {
  const os::ScratchFolder folder;
  const std::string file = folder.path() / "file.toml";
  const auto dotted = [](const std::string& part, int parts) {
    return join(std::vector<std::string>(parts, part), ".");
  };
  std::string nested;
  for (int level = 0; level < 120; ++level) nested += dotted("a", 900) + " = [\n{";
  for (const std::string& text :
       {dotted("a", 100'000) + " = 1\n", "[" + dotted("\",\" ", 50'000) + "]\n", nested}) {
    std::ofstream(file) << text;
    for (const Arguments& command : {Arguments{"list", "--config"},
                                     {"repair", "--policy"},
                                     {"attribute", "/dev/null", "--rules"},
                                     {"list", "models", "--models"}})
      EXPECT_THAT(mndiag_here(with(command, {file, "--json"})).failure(), HasSubstr("limit of 32 parts"))
          << command.back();
  }
  std::ofstream(file) << "hostList = '"
                      << "n[1-2].a.b" <<
      [] {
        std::string more;
        for (int i = 3; i < 1000; ++i) more += ",n" + std::to_string(i) + ".a.b";
        return more;
      }() << "'\n";
  EXPECT_EQ(mndiag_here({"--config", file, "--dry-run"}).status, 0);
}

TEST(CommandLine, ASignalEndsTheWaitForAFile) {
  const os::ScratchFolder folder;
  const std::string script =
      R"(cd "$1"; mkfifo racks; "$0" --hostList a --racks racks --json & exec 3>racks; kill $!; wait $!)";
  const Result result =
      Running({.arguments = {"sh", "-c", script, built_mndiag, folder.path()}}, folder.path() / "command")
          .finish();
  EXPECT_EQ(result.status, 143);
  EXPECT_EQ(result.json["failure"]["stage"], "signal");
}

TEST(CommandLine, ASweepByRackRefusesARackFileOfOtherHosts) {
  const os::ScratchFolder folder;
  const auto groups_by = [&](const std::string& racks) {
    std::ofstream(folder.path() / "racks") << racks;
    return mndiag_here({"sweep", "--hostList", "n[1-4]", "--group-by", "rack", "--racks",
                        folder.path() / "racks", "--dry-run", "--json"});
  };
  EXPECT_THAT(groups_by("m[1-4] r1\n").failure(), HasSubstr("the rack file has none of these hosts"));
  EXPECT_EQ(json_text(groups_by("r1 n[1,3].site\nr2 n[2,4].site\n").json["dry_run"]["groups"]),
            R"([["n1","n3"],["n2","n4"]])");
}

}  // namespace
}  // namespace mndiag::test
