#include "results/verdicts/dropouts.hpp"

#include <gmock/gmock.h>

#include "tests/results/scenario.hpp"

namespace mndiag {
namespace {

using verdicts::cause_of_dropout;
using verdicts::DropoutCause;
using verdicts::Reception;

std::vector<verdicts::Witness> three_peers(Reception with_head, Reception of_lost_host,
                                           bool faltered = false) {
  return std::vector<verdicts::Witness>(3, {faltered, with_head, with_head, of_lost_host});
}

TEST(Dropout, AHostThatNobodyReachesIsAtFaultEvenBesideASickHead) {
  for (const Reception with_head : {Reception::all, Reception::some})
    EXPECT_EQ(cause_of_dropout(Reception::none, three_peers(with_head, Reception::none)), DropoutCause::host);
}

TEST(Dropout, SoIsOneWhoseKernelAloneAnswersOrWhoseOwnLinkIsLossy) {
  for (const Reception by_all : {Reception::all, Reception::some})
    EXPECT_EQ(cause_of_dropout(by_all, three_peers(Reception::all, by_all)), DropoutCause::host);
}

TEST(Dropout, AHeadThatLosesPacketsOrHasStalledIsAtFault) {
  for (const Reception from_head : {Reception::none, Reception::some, Reception::all}) {
    EXPECT_EQ(cause_of_dropout(from_head, three_peers(Reception::some, Reception::all)), DropoutCause::head);
    EXPECT_EQ(cause_of_dropout(from_head, three_peers(Reception::all, Reception::all, true)),
              DropoutCause::head);
  }
}

TEST(Dropout, OneLossyPeerOfThreeIsNotTheHeadsTrouble) {
  auto peers = three_peers(Reception::all, Reception::all);
  peers[0] = {true, Reception::some, Reception::some, Reception::none};
  EXPECT_EQ(cause_of_dropout(Reception::all, peers), DropoutCause::host);
}

TEST(Dropout, AHostThatOnlyTheHeadCannotReachIsInDoubt) {
  EXPECT_EQ(cause_of_dropout(Reception::none, three_peers(Reception::all, Reception::all)),
            DropoutCause::doubtful);
  EXPECT_EQ(cause_of_dropout(Reception::none, {}), DropoutCause::doubtful);

  Scenario run(3, 1);
  run.add(1, record::HostLost{"silent"}).add(1, record::LossInDoubt{"of this"}).others_wait(1);
  EXPECT_EQ(run.statuses(), "S?S");
  EXPECT_EQ(run.report().findings.at(0).remedy, Remedy::inspect);
}

TEST(Dropout, WhereAFirewallDropsEveryKnockTheOtherConnectionsDecide) {
  EXPECT_EQ(cause_of_dropout(Reception::none, three_peers(Reception::none, Reception::none)),
            DropoutCause::host);
  EXPECT_EQ(cause_of_dropout(Reception::none, three_peers(Reception::none, Reception::none, true)),
            DropoutCause::head);
}

TEST(Dropout, ThatTheHeadAnswersKnocksDoesNotShowThatHostsDo) {
  const std::vector<verdicts::Witness> peers(3, {false, Reception::none, Reception::some, Reception::none});
  EXPECT_EQ(cause_of_dropout(Reception::none, peers), DropoutCause::head);
}

TEST(TwoFaults, ARankThatIsSlowToDieWithAllTheOthersIsNoSecondFault) {
  Scenario run(3, 1);
  EXPECT_EQ(run.add_to_all(record::Ended{Ending::killed}, 2).add(2, record::Silent{15}).statuses(), "???");
}

TEST(TwoFaults, AKilledRankAndAStoppedOneAreNoCommonCause) {
  Scenario run(2, 1);
  EXPECT_EQ(run.add(0, record::Ended{Ending::killed}).add(1, record::Silent{0, true}).statuses(), "FF");
}

TEST(TwoFaults, AKilledDaemonIsReportedBesideAKilledRankUnlessItMayHaveFollowed) {
  for (const bool from_outside : {true, false}) {
    Scenario run(3, 1);
    run.add(0, record::Ended{Ending::killed}).add(1, record::LauncherLost{true, "killed", from_outside});
    EXPECT_EQ(run.others_wait(0).statuses(), from_outside ? "F?S" : "FSS");
    run.records.push_back({.rank = 2, .observed = record::Started{}, .launch = 1});
    EXPECT_EQ(run.statuses(), from_outside ? "F?S" : "FSS");
  }
}

}  // namespace
}  // namespace mndiag
