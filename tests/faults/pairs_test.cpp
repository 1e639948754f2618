// Each cell of the table of pairs in docs/faults.md is a test.
#include "tests/doctor/doctor_runs.hpp"
#include "tests/faults/gated_cluster.hpp"

namespace mndiag::test {
namespace {

struct FaultPair {
  std::string first;  // As "rank stopped".
  std::string second;
  std::vector<std::string> findings;

  [[nodiscard]] std::string name() const { return identifier(first + " and " + second); }
};

void PrintTo(const FaultPair& pair, std::ostream* stream) { *stream << pair.name(); }

std::vector<FaultPair> documented_pairs() {
  const std::string page = os::read_small_file(MNDIAG_SOURCE_DIR "/docs/faults.md");
  std::vector<FaultPair> pairs;
  const auto lines = split(std::string_view(page).substr(page.find("| On node02 |")), '\n');
  const auto heading = words(lines[0], "|");
  for (std::size_t line = 2; lines[line].starts_with('|'); ++line) {
    const auto row = words(lines[line], "|");
    for (std::size_t column = 1; column < heading.size(); ++column) {
      FaultPair& pair =
          pairs.emplace_back(FaultPair{std::string(trim(row[0])), std::string(trim(heading[column]))});
      for (const auto finding : words(row.at(column), ",")) pair.findings.emplace_back(trim(finding));
    }
  }
  return pairs;
}

std::vector<FaultPair> chosen_pairs() {
  auto pairs = documented_pairs();
  std::erase_if(pairs, [](const FaultPair& pair) {
    return !whole_matrix() && pair.first != "rank stopped" && pair.name() != "host_cut_off_and_rank_killed";
  });
  return pairs;
}

class FaultPairs : public GatedCluster, public ::testing::WithParamInterface<FaultPair> {
 protected:
  void strike_with(const std::string& fault, const std::string& victim) {
    const std::size_t space = fault.find(' ');
    strike(fault.substr(0, space), identifier(fault.substr(space)), victim);
  }
};

TEST_P(FaultPairs, BothAreReportedAndNothingElse) {
  start_gated_hosts(3);
  Running running = start_mndiag(light_run("node[01-03]", 600));
  await_load(3);
  const auto fault = os::Clock::now();
  strike_with(GetParam().first, "node02");
  if (GetParam().first == "rank stopped")
    eventually("the signal has taken effect",
               [&] { return on("node02", "ps -L -o state= -p " + pid_of_rank(1) + " | sort -u") == "T"; });
  strike_with(GetParam().second, "node03");
  const Result run = finish(running);

  std::vector<std::string> findings;
  for (const auto& finding : run.json["findings"])
    findings.push_back(join(with({finding["code"]}, finding["hosts"]), " "));
  EXPECT_THAT(findings, ::testing::UnorderedElementsAreArray(GetParam().findings)) << run;
  expect_clean(fault);
}

INSTANTIATE_TEST_SUITE_P(Cells, FaultPairs, ::testing::ValuesIn(chosen_pairs()),
                         [](const auto& pair) { return pair.param.name(); });

class TwoFaults : public GatedCluster {};

TEST_F(TwoFaults, AHostThatIsLostAfterItHasAnsweredTheHaltIsNamedToo) {
  start_gated_hosts(3);
  close_gate("node02.logs");
  Running running = start_mndiag(light_run("node[01-03]", 600));
  await_load(3);
  strike("rank", "killed", "node03");
  await_gate("node02.logs");
  strike("host", "cut_off", "node02");
  EXPECT_THAT(finish(running).codes(),
              ::testing::UnorderedElementsAre("unreachable node02=0", "crash node03=0"));
}

// As Open MPI's daemon does when its pause between the two is cut short.
TEST_F(TwoFaults, AStoppedRankIsNamedThoughItIsTerminatedAsSoonAsItIsContinued) {
  start_gated_hosts(3);
  Running running = start_mndiag(light_run("node[01-03]", 600, 100));
  await_load(3);
  close_gate("node02.hasty");
  strike("rank", "stopped", "node02");
  eventually("the signal has taken effect",
             [&] { return on("node02", "ps -L -o state= -p " + pid_of_rank(1) + " | sort -u") == "T"; });
  strike("rank", "killed", "node03");
  EXPECT_THAT(finish(running).codes(), ::testing::UnorderedElementsAre("hang node02=0", "crash node03=0"));
}

// The daemon's pause before SIGKILL ends with the first rank that dies, so a slower one has no last words.
TEST_F(TwoFaults, ARankThatMpirunKillsAfterAnothersAbortIsNoSecondFault) {
  start_gated_hosts(2);
  close_gate("node02.impatient");
  const Result run =
      mndiag(with(cpu_run("node01;node02=0-1"), {"-p", "victim=2;fault=abort"}), nvidia_stand_in());
  EXPECT_THAT(run.findings(), ::testing::ElementsAre("error device node02=1")) << run;
}

TEST_F(TwoFaults, AtLaunchBothHostsAreNamed) {
  start_gated_hosts(3);
  close_gate("node01.launch");
  Running running = start_mndiag(light_run("node[01-03]", 600));
  eventually("two ranks have started", [&] {
    return exists(newest_run() / "logs/rank-1.log") && exists(newest_run() / "logs/rank-2.log");
  });
  strike("host", "cut_off", "node02");
  strike("rank", "killed", "node03");
  EXPECT_EQ(outcome_of(finish(running)), "10 node02 node03");
}

}  // namespace
}  // namespace mndiag::test
