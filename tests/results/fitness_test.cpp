#include "results/checks/fitness.hpp"

#include <gmock/gmock.h>

#include "tests/results/scenario.hpp"

namespace mndiag {
namespace {

struct FitnessTest : ::testing::Test {
  std::vector<checks::SurveyedHost> hosts;
  checks::Expectations expect;

  FitnessTest() {
    for (const auto& host : Scenario(3, 4).plan.hosts) hosts.push_back({{host.name}, host.inventory});
  }

  [[nodiscard]] std::string problems() const {
    std::vector<std::string> summaries;
    for (const auto& problem : checks::assess_fitness(hosts, expect).problems) {
      summaries.push_back(fmt::format("{} {}", problem.host, name_of(problem.stage)));
    }
    return join(summaries, ", ");
  }
};

TEST_F(FitnessTest, TheOddHostIsNamedUnlessItHasItsOwnListOrMixingIsAllowed) {
  EXPECT_EQ(problems(), "");
  hosts[1].inventory.devices.pop_back();
  EXPECT_EQ(problems(), "n2 inventory");
  hosts[1].choice = {"n2", {0, 2}, true};
  EXPECT_EQ(problems(), "");
  EXPECT_EQ(checks::assess_fitness(hosts, expect).hosts[1].inventory.devices.at(1).id, 2);
  hosts[2].inventory.devices[0].model = "A100";
  EXPECT_EQ(problems(), "n3 inventory");
  expect.allow_mixed = true;
  EXPECT_EQ(problems(), "");
}

TEST_F(FitnessTest, TwoHostsThatDifferAreBothNamed) {
  hosts.pop_back();
  hosts[1].inventory.devices.pop_back();
  EXPECT_EQ(problems(), "n2 inventory, n1 inventory");
  expect.devices_per_host = 4;
  EXPECT_EQ(problems(), "n2 inventory");
}

TEST_F(FitnessTest, DriversMustMatchOnlyWithinADomain) {
  hosts[0].inventory.driver_version = "580.65";
  EXPECT_EQ(problems(), "");
  EXPECT_THAT(checks::assess_fitness(hosts, expect).notices, ::testing::SizeIs(1));
  for (auto& host : hosts) host.inventory.devices[0].fabric_domain = "d";
  EXPECT_EQ(problems(), "n1 inventory");
}

TEST_F(FitnessTest, OnlyTheChosenDevicesMustBeUsable) {
  hosts[0].inventory.devices[1].unreadable = "GPU is lost";
  hosts[1].inventory.devices[1].processes = {{7, "/usr/bin/python3"}};
  hosts[2].inventory.devices[1].processes = {{8, "/usr/bin/nv-hostengine"}};
  hosts[2].choice = {"n3", {1, 4}, true};
  EXPECT_EQ(problems(), "n1 inventory, n2 reservation, n3 inventory");
  hosts[0].choice = {"n1", {0}, true};
  hosts[2].choice.devices = {1};
  expect.ignored_processes = {"python3"};
  EXPECT_EQ(problems(), "");
}

}  // namespace
}  // namespace mndiag
