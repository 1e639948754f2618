#include "orchestrator/run/interfaces.hpp"

#include <gmock/gmock.h>

namespace mndiag {
namespace {

const NetworkAddress docker{"docker0", "172.17.0.1", 16};
const Inventory head_node{.machine = "head",
                          .addresses = {{"public", "192.0.2.9", 24}, docker, {"eth0", "10.1.0.254", 24}},
                          .login_address = "192.0.2.9"};

run::NetworkChoice choice_for(const std::vector<Inventory>& hosts) {
  std::vector<const Inventory*> pointers;
  for (const auto& host : hosts) pointers.push_back(&host);
  return run::choose_network(pointers, head_node,
                             [](const std::string& to) { return to.starts_with("10.") ? "10.1.0.254" : ""; });
}

TEST(Interfaces, TheLoginsAddressWinsOverAnyOther) {
  const auto choice = choice_for({{.machine = "a",
                                   .addresses = {docker, {"ib0", "10.9.0.1", 16}, {"eno1", "10.1.0.1", 24}},
                                   .login_address = "10.1.0.1"},
                                  {.machine = "b",
                                   .addresses = {{"ib0", "10.9.0.2", 16}, {"eth3", "10.1.0.2", 24}},
                                   .login_address = "10.1.0.2"}});
  EXPECT_EQ(choice.networks, "10.1.0.0/24");
  EXPECT_EQ(choice.hosts[1]->interface, "eth3");
}

TEST(Interfaces, WithoutALoginTheSharedNetworkIsTakenAndNeverAContainerBridge) {
  const NetworkAddress own_bridge{"docker0", "172.17.0.7", 16};
  EXPECT_EQ(choice_for({{.machine = "a",
                         .addresses = {own_bridge, {"usb0", "169.254.3.1", 24}, {"eth0", "10.1.0.1", 24}}}})
                .networks,
            "10.1.0.0/24");
}

TEST(Interfaces, TheHeadAmongTheHostsUsesItsRouteToThemNotItsOwnLogin) {
  const auto choice = choice_for({head_node, {.machine = "a", .addresses = {{"eth0", "10.1.0.1", 24}}}});
  EXPECT_EQ(choice.hosts[0]->address, "10.1.0.254");
  EXPECT_EQ(choice_for({head_node}).networks, "");
}

TEST(Interfaces, RoutedRacksBecomeOneNetworkUnlessThatHoldsAnother) {
  Inventory far{.machine = "a", .addresses = {{"eth0", "10.1.3.1", 24}}, .login_address = "10.1.3.1"};
  EXPECT_EQ(choice_for({far}).networks, "10.1.0.0/22");
  far.addresses.push_back({"storage", "10.1.2.1", 24});
  EXPECT_EQ(choice_for({far}).networks, "10.1.0.0/24,10.1.3.0/24");
}

TEST(Interfaces, NothingIsRuledOutWhenAHostHasNoAddressOfItsOwn) {
  EXPECT_EQ(choice_for({{.machine = "a", .addresses = {{"eth0", "10.1.0.1", 24}}},
                        {.machine = "b", .addresses = {docker}}})
                .networks,
            "");
}

}  // namespace
}  // namespace mndiag
