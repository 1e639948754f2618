#include "results/sweep/census.hpp"

#include "results/sweep/group_comparison.hpp"
#include "results/sweep/summary.hpp"
#include "tests/results/scenario.hpp"
#include "tests/sweep/sweeps.hpp"

namespace mndiag::test {
namespace {

class SweepCensus : public ::testing::Test {
 protected:
  SweepCensus() {
    for (const auto& host : Scenario(10, 2).plan.hosts) hosts_.push_back({{host.name}, host.inventory});
  }

  std::vector<DeviceInfo>& gpus(int host) { return hosts_.at(host - 1).inventory.devices; }

  void set(int first, int last, std::string DeviceInfo::*trait, const std::string& value) {
    for (int host = first; host <= last; ++host) {
      for (auto& gpu : gpus(host)) gpu.*trait = value;
    }
  }

  sweep::Census census(const sweep::Grouping& request = {}) {
    return sweep::take_census(request, hosts_, {});
  }

  // Such as "n[1-4] by 2".
  Arguments pools(const sweep::Grouping& request = {}) {
    Arguments texts;
    for (const auto& pool : census(request).pools)
      texts.push_back(fmt::format("{} by {}", fold_host_names(pool.hosts), pool.group_size));
    return texts;
  }

 private:
  std::vector<checks::SurveyedHost> hosts_;
};

TEST_F(SweepCensus, OnlyALostGpuFailsItsHost) {
  gpus(1)[1].unreadable = "GPU is lost (NVML error 15)";
  gpus(1)[1].fault = DriverFault::lost;
  gpus(1)[0].reserved_by = "another run";
  gpus(2)[0].unreadable = "Insufficient Permissions (NVML error 4)";
  gpus(3).pop_back();
  gpus(4).clear();
  gpus(5)[0].processes = {{12, "train.py", "ops"}};
  const sweep::Census found = census();
  EXPECT_EQ(fates(found.set_aside),
            (Dictionary{{"Fail lost_gpu", "n1"}, {"Skip inventory", "n[2-4]"}, {"Skip busy", "n5"}}));
  ASSERT_THAT(found.findings, SizeIs(1));
  EXPECT_THAT(found.findings[0].devices, ElementsAre("n1=1"));
  EXPECT_THAT(pools(), ElementsAre("n[6-10] by 5"));
}

TEST_F(SweepCensus, ModelsAreKeptApartAndTheOnlyOneOfItsKindIsOdd) {
  set(7, 9, &DeviceInfo::model, "A100");
  for (const int host : {7, 8, 9}) gpus(host).pop_back();
  set(10, 10, &DeviceInfo::model, "V100");
  EXPECT_THAT(pools(), ElementsAre("n[1-6] by 6", "n[7-9] by 3"));
  EXPECT_EQ(fates(census().set_aside), (Dictionary{{"Skip inventory", "n10"}}));
  EXPECT_THAT(pools({.expect = {.allow_mixed = true}}), ElementsAre("n[1-10] by 8"));
}

TEST_F(SweepCensus, AHostThatDroppedOutOfItsDomainStaysWithItsChassis) {
  set(1, 4, &DeviceInfo::chassis, "c1");
  set(1, 3, &DeviceInfo::fabric_domain, "d1");
  set(4, 4, &DeviceInfo::fabric_domain, "stray");
  set(5, 7, &DeviceInfo::fabric_domain, "d2");
  EXPECT_THAT(pools(), ElementsAre("n[8-10] by 3", "n[1-4] by 4", "n[5-7] by 3"));
  EXPECT_THAT(pools({.group_size = 2}), ElementsAre("n[8-10] by 2", "n[1-4] by 2", "n[5-7] by 2"));
  EXPECT_THAT(pools({.group_by = sweep::GroupBy::size, .group_size = 5}), ElementsAre("n[1-10] by 5"));
}

TEST_F(SweepCensus, NoGroupIsLargerThanTheTransportReachesAtOnce) {
  set(1, 7, &DeviceInfo::fabric_domain, "d1");
  EXPECT_THAT(pools({.most_hosts = 4}), ElementsAre("n[8-10] by 3", "n[1-7] by 4"));
  EXPECT_THAT(pools({.group_size = 5, .most_hosts = 4}), ElementsAre("n[8-10] by 3", "n[1-7] by 4"));
  EXPECT_THAT(census({.most_hosts = 4}).notices, ElementsAre(::testing::HasSubstr("at most 4 node(s)")));
  EXPECT_THAT(census({.most_hosts = 7}).notices, ::testing::IsEmpty());
}

TEST_F(SweepCensus, RacksComeFromTheFileOrTheChassis) {
  EXPECT_THROW(census({.group_by = sweep::GroupBy::rack}), CannotProceed);
  set(1, 4, &DeviceInfo::chassis, "c1");
  const sweep::Grouping request{.group_by = sweep::GroupBy::rack, .racks = {{"n4", "r2"}, {"n5", "r2"}}};
  EXPECT_THAT(pools(request), ElementsAre("n[6-10] by 5", "n[1-3] by 3", "n[4-5] by 2"));
  EXPECT_THAT(census(request).notices, ElementsAre(HasSubstr("n[6-10]")));
}

TEST(ComparingGroups, AGroupThatIsSlowAsAWholeIsFoundAmongGroupsOfItsSize) {
  sweep::GroupComparison comparison;
  rendering::SweepReport report;
  for (const auto& [hosts, rate] :
       std::map<std::string, double>{{"a[1-2]", 100}, {"b[1-2]", 90}, {"c[1-2]", 60}, {"d[1-3]", 50}}) {
    Report group{.status = Status::Pass};
    for (const auto& host : expand_host_pattern(hosts)) {
      group.hosts.push_back({.name = host, .devices = {{}}});
      group.measurements.push_back({"allreduce", host + "=0", "", Path::rdma, 1024, "median", rate, "GB/s"});
      group.measurements.push_back({"host_to_device_together", host + "=0", "", Path::pcie, 1024, "median",
                                    host[0] == 'a' ? 10.0 : 50.0, "GB/s"});
      report.hosts.push_back({host, Status::Pass});
    }
    comparison.add(group);
  }
  const auto slow = comparison.slow_groups(Backend::cuda);
  ASSERT_THAT(slow, SizeIs(1));
  EXPECT_THAT(slow[0].message, HasSubstr("c[1-2] GPU 0: allreduce of 1 KiB over rdma runs at 67%"));

  for (const bool fail_slow : {false, true}) {
    rendering::SweepReport judged = report;
    sweep::add_slow_groups(slow, {.fail_slow = fail_slow}, judged);
    sweep::sum_up(parse_host_list("a[1-2];b[1-2];c[1-2];d[1-3]").hosts, judged);
    EXPECT_EQ(judged.status, fail_slow ? Status::Fail : Status::Pass);
    EXPECT_EQ(fates(judged.hosts)["Skip suspect"], fail_slow ? "c[1-2]" : "");
  }
}

}  // namespace
}  // namespace mndiag::test
