// What NCCL chooses, logs and takes its time over.
#include "results/model/text.hpp"
#include "tests/simulated_gpu/simulated_cluster.hpp"

namespace mndiag::test {
namespace {

class WithNccl : public OnSimulatedGpus {
 protected:
  // As IP over InfiniBand that nobody has configured, which NCCL prefers to all else.
  void add_dead_interface() {
    for (const char* host : {"node01", "node02"})
      on(host,
         "ip link add ib0 up type veth peer name inside; ip link set inside up; ip address add "
         "169.254.3.1/24 dev ib0");
  }

  static Arguments all_reduce(const std::string& hosts, const std::string& more = "") {
    return {"--hostList",
            hosts,
            "--json",
            "--run",
            "nccl",
            "-p",
            "collectives=all_reduce;min_bytes=262144;max_bytes=262144;iterations=3;" + more};
  }
};

TEST_F(WithNccl, ItIsToldTheInterfaceThatWorksUnlessTheSiteHasChosen) {
  simulate("two-h100-hosts");
  add_dead_interface();
  const Arguments arguments = all_reduce("node[01-02]=0");
  const Result run = mndiag(with(arguments, {"--startup-timeout", "30"}));
  ASSERT_EQ(run.json["status"], "Pass") << run;
  EXPECT_EQ(run.json["hosts"][1]["nccl_socket_ifname"], "=eth0");

  write(home() / ".nccl.conf", "NCCL_SOCKET_IFNAME=ib\n");
  const Result refused = mndiag(with(arguments, {"--env", "NCCL_SOCKET_RETRY_CNT=1"}));
  EXPECT_EQ(refused.json["hosts"][1]["nccl_socket_ifname"], "ib");
  EXPECT_THAT(json_text(refused.json["findings"]), HasSubstr("NCCL bootstraps over ib0:169.254.3.1"))
      << refused;
  EXPECT_THAT(refused.devices("Fail"), IsEmpty());

  const Result late = mndiag(with(arguments, {"--startup-timeout", "8"}));
  EXPECT_EQ(late.status, 15);
  EXPECT_THAT(late.failure(), HasSubstr("NCCL bootstraps over ib0:169.254.3.1"));
}

TEST_F(WithNccl, LibfabricOverTcpIsAFallBackToSockets) {
  simulate("two-h100-hosts", {"kind='socket_fallback', host='node02'"}, "libfabric = true");
  show_infiniband({"node01", "node02"});
  const Result run = mndiag(all_reduce("node02=0;node01=0"));
  EXPECT_THAT(run.codes(), ElementsAre("socket-fallback node02=0")) << run;
  EXPECT_EQ(run.measurements("all_reduce").at(0)["path"], "socket");
}

TEST_F(WithNccl, AReductionInTheSwitchIsHeldToTheNvlinkMinimum) {
  simulate("gb200-nvl");
  for (const char* hosts : {"node01=0-2", "node01=0-1;node02=0"}) {
    const Result run = mndiag(with(all_reduce(hosts), {"--min-bandwidth", "nvlink=100"}));
    EXPECT_EQ(run.measurements("all_reduce").at(0)["path"], "nvlink") << hosts;
    EXPECT_EQ(run.json["status"], "Fail") << run;
  }
}

// The first rank is in the middle of its host, and talks to no other.
TEST_F(WithNccl, NvlinkWithinAHostIsNotTakenForNvlinkBetweenHosts) {
  simulate("gb200-nvl", {"kind='other_clique', host='node03'"});
  const Arguments arguments = all_reduce("node[01,03]=0-2", "min_bytes=4096;max_bytes=4096");
  const Result run = mndiag(with(arguments, {"--require-path", "nvlink"}));
  EXPECT_EQ(run.json["status"], "Fail") << run;
  const std::string records = os::read_small_file(newest_run() / "records.jsonl");
  for (const auto line : split(records, '\n')) {
    if (!contains(line, "between_hosts")) continue;
    EXPECT_THAT(json_text(parse_json(line)["observed"]["transport"]["between_hosts"]),
                Not(HasSubstr("nvlink")));
  }
}

TEST_F(WithNccl, AReductionIsAsFastAsTheLinksAllow) {
  simulate("two-h100-hosts");
  const Result run = mndiag(all_reduce("node01=0-2"));
  for (const auto& figure : run.measurements("all_reduce")) {
    if (figure["statistic"] == "busbw") {
      EXPECT_GT(figure["value"], 1.8) << "of the 2 GB/s on the modelled clock";
    }
  }
  EXPECT_THAT(run.measurements("all_reduce"), SizeIs(5)) << run;
}

TEST_F(WithNccl, HealthyGpusGetTheTimeThatAnOldOneTakesToAbort) {
  simulate("two-h100-hosts", {"kind='stuck_collective', host='node01', gpu=1, after_collectives=2"},
           "nccl = 22501");
  const Result run = mndiag(with(all_reduce("node01=0-2", "iterations=6"), {"--stall-timeout", "4"}));
  expect_sole_failure(run, "hang", "node01=1");
  const std::string records = os::read_small_file(newest_run() / "records.jsonl");
  EXPECT_THAT(records, Not(::testing::ContainsRegex(R"("rank":[02],[^}]*"outcome":"stalled")")));
}

TEST_F(WithNccl, AGpuThatWorksInAFreshProcessIsOnlyASuspect) {
  simulate("two-h100-hosts",
           {"kind='stuck_collective', host='node01', gpu=1, after_collectives=4, wedges=false"});
  const Result run = mndiag(with(all_reduce("node01=0-2"), {"--stall-timeout", "4"}));
  EXPECT_THAT(run.devices("Fail"), IsEmpty()) << run;
  EXPECT_THAT(run.suspects(), Contains("node01=1"));
  EXPECT_THAT(json_text(run.json["findings"]), HasSubstr("node01 GPU 1 stayed stuck"));
}

}  // namespace
}  // namespace mndiag::test
