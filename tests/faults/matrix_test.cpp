// Each cell of the table in docs/faults.md is a test: the page says what must come of it.
#include <fmt/format.h>

#include <set>

#include "tests/faults/gated_cluster.hpp"

namespace mndiag::test {
namespace {

struct Cell {
  std::string part;
  std::string action;
  std::string stage;
  std::string outcome;

  [[nodiscard]] std::string name() const { return fmt::format("{}_{}_at_{}", part, action, stage); }
};

void PrintTo(const Cell& cell, std::ostream* stream) { *stream << cell.name(); }

std::vector<Cell> documented_cells() {
  const std::string page = os::read_small_file(MNDIAG_SOURCE_DIR "/docs/faults.md");
  std::vector<Cell> cells;
  std::vector<std::string_view> heading;
  for (const auto line : split(page, '\n')) {
    const auto row = words(line, "|");
    if (line.starts_with("| Part ")) heading = row;
    if (!line.starts_with("| ")) heading.clear();
    for (std::size_t column = 2; column < heading.size() && row != heading && !contains(line, "---");
         ++column) {
      const std::string outcome(trim(row.at(column)));
      if (!outcome.empty())
        cells.push_back({identifier(row[0]), identifier(row[1]), identifier(heading[column]), outcome});
    }
  }
  return cells;
}

// Every test run has one cell for each part and each stage.
std::vector<Cell> chosen_cells() {
  static const std::set<std::string> sample{
      "command_killed_at_load",      "remote_head_stopped_at_load", "coordinator_killed_at_launch",
      "coordinator_stopped_at_load", "agent_killed_at_connect",     "agent_stopped_at_load",
      "sshd_killed_at_reserve",      "host_cut_off_at_inventory",   "mpirun_killed_at_launch",
      "agent_stopped_at_connect",    "daemon_stopped_at_launch",    "rank_killed_at_warm_up",
      "host_cut_off_at_cleanup"};
  auto cells = documented_cells();
  if (!whole_matrix()) std::erase_if(cells, [](const Cell& cell) { return !sample.contains(cell.name()); });
  return cells;
}

class FaultMatrix : public GatedCluster, public ::testing::WithParamInterface<Cell> {
 protected:
  // The stages of the agents are held on the victim, node02, and those of the ranks on its peer.
  static std::string gate_of(const std::string& stage) {
    return (stage == "launch" || stage == "warm_up" ? "node01." : "node02.") + stage;
  }

  void await_stage(const std::string& stage) {
    if (stage == "load") return await_load(2);
    await_gate(gate_of(stage));
    if (stage == "launch" || stage == "warm_up")
      eventually("the victim's rank has started", [&] { return exists(newest_run() / "logs/rank-1.log"); });
  }
};

TEST_P(FaultMatrix, EndsAsDocumentedAndLeavesNothing) {
  const Cell& cell = GetParam();
  const bool has_remote_head = cell.part == "command" || cell.part == "remote_head";
  start_gated_hosts(has_remote_head ? 3 : 2);
  close_gate(gate_of(cell.stage));
  const int seconds = cell.stage == "load" ? (cell.outcome == "Pass" ? 3 : 600)
                                           : (cell.stage == "cleanup" || cell.outcome == "Pass" ? 1 : 600);
  Running running = start_stoppable(with(light_run("node[01-02]", seconds),
                                         {"--hostEngineAddress", has_remote_head ? "node03" : "localhost"}));
  await_stage(cell.stage);
  const auto fault = os::Clock::now();
  strike(cell.part, cell.action, "node02");
  if (cell.stage != "launch") open_gate(gate_of(cell.stage));

  const Result run = finish(running);
  EXPECT_EQ(outcome_of(run), cell.outcome) << run;
  expect_clean(fault);
  open_gate(gate_of(cell.stage));
  for (const char* host : {"head", "node02"}) cluster_command({"heal", host});
  expect_next_run_passes();
}

INSTANTIATE_TEST_SUITE_P(Cells, FaultMatrix, ::testing::ValuesIn(chosen_cells()),
                         [](const auto& cell) { return cell.param.name(); });

TEST(FaultTable, HasACellForEachPartAtEachStageThatItExistsIn) {
  EXPECT_THAT(documented_cells(), SizeIs(12 * 7 + 6 * 3));
}

}  // namespace
}  // namespace mndiag::test
