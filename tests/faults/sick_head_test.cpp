#include "tests/faults/gated_cluster.hpp"

namespace mndiag::test {
namespace {

class SickHead : public GatedCluster {
 protected:
  // The rules select what is dropped on its way into the head, once the load runs.
  Result run_while_dropping(const std::string& hosts, int ranks, const Arguments& rules,
                            const Arguments& command = {}) {
    Running running = start_mndiag(with(command, light_run(hosts, 600)));
    await_load(ranks);
    std::string script = "add table ip lab; add chain ip lab c { type filter hook input priority 0; }";
    for (const auto& rule : rules) script += "; add rule ip lab c " + rule + " drop";
    on("head", "nft " + shell_quote(script));
    Result run = finish(running);
    on("head", "nft flush ruleset");
    expect_clean(os::Clock::now());
    return run;
  }

  std::string planned_repairs() {
    std::vector<std::string> actions;
    const Result plan = mndiag({"repair", "--from", "last", "--json"});
    for (const auto& action : plan.json.at("actions")) actions.push_back(action["action"]);
    return join(actions, " ");
  }
};

// The loss has no chance in it, and node02 is the host that chance would have silenced first.
TEST_F(SickHead, IsNoHostsFault) {
  start_gated_hosts(4);
  const Result run = run_while_dropping("node[01-04]", 4, {"ip saddr 10.77.0.2", "numgen inc mod 7 lt 2"});
  EXPECT_EQ(outcome_of(run), "10") << run;
  EXPECT_THAT(run.failure(), HasSubstr("the head's own network is in trouble"));
  EXPECT_THAT(run.findings(), ::testing::Each(HasSubstr("ambiguous")));
  EXPECT_THAT(planned_repairs(), Not(HasSubstr("reboot")));
}

TEST_F(SickHead, EndsASweep) {
  start_gated_hosts(3);
  const Result sweep =
      run_while_dropping("node[01-03]", 3, {"ip saddr 10.77.0.2", "numgen inc mod 7 lt 2"}, {"sweep"});
  EXPECT_EQ(sweep.status, 10) << sweep;
  EXPECT_EQ(sweep.json["summary"]["failed"], 0);
}

TEST_F(SickHead, ThatIsStoppedBeforeAnyHostHasAnsweredNamesNone) {
  start_gated_hosts(2);
  const Arguments gates{"node01.connect", "node02.connect"};
  for (const auto& gate : gates) close_gate(gate);
  Running running = start_stoppable(light_run("node[01-02]", 600));
  for (const auto& gate : gates) await_gate(gate);
  strike("coordinator", "stopped", "");
  const Result run = finish(running);
  EXPECT_EQ(outcome_of(run), "10") << run;
  EXPECT_THAT(run.failure(), HasSubstr("the head was held up"));
  for (const auto& gate : gates) open_gate(gate);
  expect_clean(os::Clock::now());
}

TEST_F(SickHead, AHostThatOnlyTheHeadHasLostIsASuspect) {
  start_gated_hosts(3);
  for (const char* hosts : {"node[01-03]", "head=0-1;node02"}) {
    const Result run = run_while_dropping(hosts, 3, {"ip saddr 10.77.0.2"});
    EXPECT_EQ(outcome_of(run), "Fail suspect node02") << run;
    EXPECT_THAT(planned_repairs(), Not(HasSubstr("reboot")));
  }
}

}  // namespace
}  // namespace mndiag::test
