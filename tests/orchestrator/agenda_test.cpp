#include "orchestrator/run/traffic/agenda.hpp"

#include <gmock/gmock.h>

#include "tests/results/scenario.hpp"
#include "workloads/catalogue/parameters.hpp"

namespace mndiag {
namespace {

struct PairwiseRun {
  std::map<std::string, int> passes;
  int verified = 0;
  bool was_cut_short = false;
  double seconds = 0;

  // On two GPUs, by a clock that only the rounds move.
  PairwiseRun(int time_to_run, double seconds_per_pass) {
    const Scenario hosts(2, 1);
    const auto parameters = catalogue::resolve_parameters(
        catalogue::find_workload("nvloom"), {"suite=pairwise", "time_to_run=" + std::to_string(time_to_run)});
    const Abilities able{.free_bytes = 1U << 31U, .largest_useful_bytes = 1U << 20U};
    const auto note = [this](int /*rank*/, const Observation& observed) {
      const auto* transfer = std::get_if<record::Transferred>(&observed);
      verified += transfer != nullptr && transfer->outcome == TransferOutcome::verified ? 1 : 0;
      was_cut_short |= std::holds_alternative<record::Notice>(observed);
    };
    traffic::Agenda agenda(
        hosts.plan, traffic::traffic_settings("nvloom", parameters.values), {able, able}, note, false,
        [this] {
          return traffic::Agenda::Clock::time_point(std::chrono::milliseconds(std::llround(1000 * seconds)));
        });
    while (const auto round = agenda.next()) {
      seconds += seconds_per_pass / static_cast<double>(agenda.current().rounds.size());
      passes[agenda.current().test.name] += round->flows == agenda.current().rounds.back().flows ? 1 : 0;
      for (const auto flow : round->flows)
        agenda.scores().add_result(flow, {{flow.to, {.values = {10}, .verified = true}}});
    }
  }
};

TEST(Agenda, MoreTimeNeverTestsLess) {
  for (int time_to_run = 100; time_to_run <= 700; time_to_run += 10) {
    const PairwiseRun run(time_to_run, 19);
    EXPECT_FALSE(run.was_cut_short) << time_to_run;
    EXPECT_EQ(run.verified, 8 * 2) << time_to_run;
    EXPECT_LE(run.seconds, std::max(8 * 19, time_to_run - 30)) << time_to_run;
    EXPECT_GT(run.seconds, time_to_run - 30 - 19) << time_to_run;
  }
}

TEST(Agenda, TheCasesShareTheTimeAndTooLittleOfItIsSaid) {
  EXPECT_THAT(PairwiseRun(110, 1).passes, ::testing::Each(::testing::Pair(::testing::_, 10)));
  EXPECT_TRUE(PairwiseRun(10, 19).was_cut_short);
}

}  // namespace
}  // namespace mndiag
