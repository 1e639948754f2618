#include "orchestrator/operations/attribute/job_state.hpp"
#include "orchestrator/run/post_mortem.hpp"
#include "results/attribution/host_snapshots.hpp"
#include "tests/attribute/host_log_fixtures.hpp"

namespace mndiag::test {
namespace {

// One rank on each of the hosts a, b and so on, in these states.
std::vector<attribution::HostProcesses> ranks_in(std::string_view states) {
  std::vector<attribution::HostProcesses> look;
  for (const char state : states) {
    const int rank = static_cast<int>(look.size());
    look.push_back(
        {std::string(1, static_cast<char>('a' + rank)), {{.pid = 9, .state = {state}, .rank = rank}}});
  }
  return look;
}

std::string judged(std::string_view before, std::string_view after, std::optional<double> silence) {
  const attribution::JobState state =
      attribution::judge_running_job(ranks_in(before), ranks_in(after), silence, 600);
  std::string text(name_of(state.outcome));
  for (const auto& entry : state.facts) text += " " + entry.first;
  return text;
}

TEST(RunningJob, OnlyARankThatStandsStillAmongOthersIsBlamed) {
  EXPECT_EQ(judged("RS", "SR", 5), "running");
  EXPECT_EQ(judged("RT", "RT", std::nullopt), "hung b");
  EXPECT_EQ(judged("RS", "RT", 5), "running") << "a profiler stops a rank for a moment";
  EXPECT_EQ(judged("TT", "TT", 900), "running") << "the job is suspended";
  EXPECT_EQ(judged("DS", "DS", 60), "running") << "a checkpoint";
  EXPECT_EQ(judged("DS", "DS", 900), "hung a");
  EXPECT_EQ(judged("DD", "DD", 900), "hung") << "all wait for the same thing";
  EXPECT_EQ(judged("RR", "RR", 900), "hung");
}

TEST(HostClock, ASlowAnswerIsNoSkew) {
  EXPECT_EQ(attribution::clock_of({.now = 107}, 100, 110).skew_s, 0);
  EXPECT_EQ(attribution::clock_of({.now = 170}, 100, 110).skew_s, 60);
  EXPECT_EQ(attribution::clock_of({.now = 40}, 100, 110).skew_s, -60);
}

TEST(GpuState, OnlyALostGpuIsBlamedAndOnlyAnAddressThatOneHostHasNamesIt) {
  const auto blamed = [](DeviceInfo gpu, DriverFault fault) {
    attribution::Analysis analysis;
    analysis.add_text("job.log", peer_output);
    gpu.fault = fault;
    for (const auto& fact : attribution::facts_about_gpus({.gpus = {gpu}}))
      analysis.add_fact("gpus", fact, "node07");
    attribution::add_addresses(analysis, {{"node07", {"10.77.0.2"}}, {"node08", {"10.77.0.2"}}});
    const attribution::Attribution attribution = analysis.attribution();
    return std::pair(attribution.domain == attribution::FaultDomain::gpu,
                     std::ranges::count(attribution.nodes, "node07") > 0);
  };
  EXPECT_EQ(blamed({.pci_bus_id = "00000000:3B:00.0"}, DriverFault::lost), std::pair(true, true));
  EXPECT_EQ(blamed({.id = 3}, DriverFault::lost), std::pair(true, true));
  EXPECT_EQ(blamed({.id = 3}, DriverFault::no_permission), std::pair(false, false));
}

TEST(Facts, OnceSavedAsTextTheyAreReadBackAsTheSameFacts) {
  std::vector<attribution::Fact> facts =
      attribution::facts_about_gpus({.gpus = {{.pci_bus_id = "00000000:3B:00.0", .fault = DriverFault::lost},
                                              {.id = 3, .fault = DriverFault::lost}}});
  facts.push_back(attribution::fact_of_no_answer("node08"));
  for (const auto& [state, function] :
       {std::pair{"T", ""}, {"D", "rpc_wait_bit_killable"}, {"D", "os_acquire_rwlock_write"}})
    facts.push_back(
        attribution::fact_about({.pid = 7, .name = "a b", .state = state, .rank = 2, .waits_in = function}));
  ASSERT_THAT(facts, SizeIs(6));
  for (const auto& fact : facts) {
    attribution::Analysis typed;
    attribution::Analysis saved;
    typed.add_fact("state", fact, "node07");
    saved.add_text("state", fact.text, "node07");
    EXPECT_EQ(encode(typed.attribution().rules_fired), encode(saved.attribution().rules_fired));
    EXPECT_EQ(typed.attribution().nodes, saved.attribution().nodes) << fact.text;
  }
}

}  // namespace
}  // namespace mndiag::test
