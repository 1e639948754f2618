#include "results/localisation/isolation.hpp"

#include <gmock/gmock.h>

namespace mndiag {
namespace {

localisation::Isolation isolate_where(std::size_t hosts,
                                      const std::function<bool(const std::set<std::size_t>&)>& fails) {
  return localisation::isolate_hosts(hosts, [&](const std::vector<localisation::HostGroup>& groups) {
    std::set<std::size_t> busy;
    std::vector<localisation::GroupResult> results;
    for (const auto& group : groups) {
      for (const std::size_t host : group) EXPECT_TRUE(busy.insert(host).second);
      results.push_back(fails({group.begin(), group.end()}) ? localisation::GroupResult::failed
                                                            : localisation::GroupResult::passed);
    }
    return results;
  });
}

TEST(Isolation, OneBadHostTakesTwoRoundsAtAnySize) {
  for (const std::size_t hosts : {4, 6, 7, 64, 1001}) {
    for (const std::size_t bad : {std::size_t{0}, hosts / 2, hosts - 1}) {
      const localisation::Isolation found =
          isolate_where(hosts, [&](const auto& group) { return group.contains(bad); });
      EXPECT_EQ(found.culprits, std::set{bad}) << hosts;
      EXPECT_EQ(found.cleared.size(), hosts - 1);
      EXPECT_EQ(found.rounds, 2) << hosts << " " << bad;
    }
  }
}

TEST(Isolation, FewHostsAndSeveralCulpritsTakeLonger) {
  for (const std::size_t bad : {0, 1, 2}) {
    EXPECT_EQ(isolate_where(3, [&](const auto& group) { return group.contains(bad); }).culprits,
              std::set{bad});
    EXPECT_EQ(isolate_where(5, [&](const auto& group) { return group.contains(bad + 2); }).culprits,
              std::set{bad + 2});
  }
  EXPECT_THAT(
      isolate_where(8, [](const auto& group) { return group.contains(2) || group.contains(3); }).culprits,
      ::testing::ElementsAre(2, 3));
}

TEST(Isolation, ABadLinkOrAFaultOfAllBlamesNoHost) {
  const localisation::Isolation link =
      isolate_where(6, [](const auto& group) { return group.contains(2) && group.contains(3); });
  EXPECT_TRUE(link.culprits.empty());
  EXPECT_THAT(link.links, ::testing::ElementsAre(localisation::HostGroup{2, 3}));
  for (const std::size_t hosts : {2, 3, 8}) {
    EXPECT_TRUE(isolate_where(hosts, [](const auto&) { return true; }).culprits.empty());
    EXPECT_FALSE(isolate_where(hosts, [](const auto&) { return false; }).any_failed);
  }
}

}  // namespace
}  // namespace mndiag
