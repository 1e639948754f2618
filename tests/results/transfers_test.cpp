#include <gmock/gmock.h>

#include "results/rendering/table.hpp"
#include "results/verdicts/laggards.hpp"
#include "tests/results/scenario.hpp"

namespace mndiag {
namespace {

// Every ordered pair once, at the rate that `rate_of` gives. A rate of zero is a hang.
Scenario matrix_run(int hosts, int devices_each, const std::function<double(int, int)>& rate_of) {
  Scenario run(hosts, devices_each);
  run.plan.cases_per_device = 0;
  for (int from = 0; from < run.ranks; ++from) {
    run.add(from, record::Planned{std::int64_t{2} * (run.ranks - 1), run.ranks - 1})
        .add(from, record::Completed{});
    for (int to = 0; to < run.ranks; ++to) {
      if (to == from) continue;
      run.add(from,
              record::Transferred{{"copy", "median", rate_of(from, to), "GB/s", 4096, to, Path::nvlink},
                                  rate_of(from, to) > 0 ? TransferOutcome::verified : TransferOutcome::hang,
                                  "",
                                  true});
    }
  }
  return run;
}

TEST(TransferVerdicts, PassNeedsEveryPlannedTransfer) {
  Scenario run = matrix_run(1, 4, [](int, int) { return 100; });
  EXPECT_EQ(run.statuses(), "PPPP");
  run.records.pop_back();
  EXPECT_EQ(run.statuses(), "PPSS");
}

TEST(TransferVerdicts, DevicesThatFailedOnlyAgainstTheCulpritAreCleared) {
  EXPECT_EQ(matrix_run(1, 4, [](int from, int) { return from == 2 ? 0 : 100; }).statuses(), "PPFP");
  EXPECT_EQ(matrix_run(1, 4, [](int from, int to) { return from + to == 1 ? 0 : 100; }).statuses(), "??PP");
  EXPECT_EQ(matrix_run(1, 2, [](int, int) { return 0; }).statuses(), "??");
}

TEST(TransferVerdicts, SlownessThatWasNotMeasuredAgainIsReportedButConvictsNobody) {
  Scenario run = matrix_run(1, 8, [](int from, int) { return from == 2 ? 50 : 100; });
  EXPECT_EQ(run.findings(), "warning slow ambiguous n1=2");
  run.plan.criteria.min_bandwidths = {{Path::nvlink, 60}, {std::nullopt, 1000}};
  EXPECT_EQ(run.statuses(), "PPFPPPPP");
  EXPECT_EQ(run.report().findings.back().code, FaultCode::threshold_unused)
      << "the path's own minimum overrides it";
}

TEST(TransferVerdicts, AToleratedFaultDoesNotHideWrongData) {
  Scenario run = matrix_run(1, 4, [](int from, int) { return from == 2 ? 0 : 100; });
  for (auto& record : run.records) {
    auto* transfer = std::get_if<record::Transferred>(&record.observed);
    if (transfer != nullptr && record.rank == 2) transfer->outcome = TransferOutcome::wrong_data;
  }
  run.plan.criteria.tolerated = {FaultCode::xid};
  EXPECT_EQ(run.add(2, record::Xid{119}).statuses(), "PPFP");
  EXPECT_EQ(run.report().findings.at(0).code, FaultCode::wrong_data);
}

TEST(Retests, OfOtherSuspectsDoNotCrawlAcrossTheBoundaryOfASlowGroup) {
  const auto crosses = [](int from, int to) { return (from / 2 == 1) != (to / 2 == 1); };
  const Scenario run = matrix_run(8, 1, [&](int from, int to) {
    return crosses(from, to) ? 2 : from == 0 || from == 5 ? 80 : 100;
  });
  std::vector<verdicts::SentTransfer> transfers;
  for (const auto& record : run.records) {
    if (const auto* sent = std::get_if<record::Transferred>(&record.observed))
      transfers.push_back({record.rank, sent});
  }
  const auto retests = verdicts::retests_of(run.plan, verdicts::trials_of(run.plan, transfers));
  EXPECT_FALSE(retests.empty());
  for (const auto& retest : retests)
    EXPECT_FALSE(crosses(retest.from, retest.to)) << retest.from << " to " << retest.to;
}

TEST(HeatMap, MarksFailuresAndStaysSmall) {
  const auto rate = [](int from, int to) { return from == 1 && to == 3 ? 0 : from == 2 ? 75 : 100; };
  Report report = matrix_run(1, 4, rate).report();
  report.run.workload = "mnnvbandwidth";
  EXPECT_THAT(rendering::result_table(report, {}),
              ::testing::HasSubstr("n1=1 | .   . X |\n  n1=2 | 7 7   7 |"));

  report = matrix_run(18, 8, rate).report();
  report.run.workload = "nvloom";
  const std::string table = rendering::result_table(report, {});
  EXPECT_LT(split(table, '\n').size(), 110);
  for (const auto line : split(table, '\n')) EXPECT_LE(line.size(), 100) << line;
}

}  // namespace
}  // namespace mndiag
