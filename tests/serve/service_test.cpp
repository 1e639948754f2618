#include <fmt/format.h>

#include "results/model/text.hpp"
#include "tests/end_to_end/cpu_runs.hpp"

namespace mndiag::test {
namespace {

const std::string service_socket = "/run/mndiag/mndiag.sock";

class Service : public OnCluster {
 protected:
  void start_service(const Arguments& options = {}, const Arguments& variables = {},
                     const std::string& user = "root") {
    create_directory(state() / "home/root");
    on("head", "mkdir -p -m 777 /run/mndiag");
    service_.emplace(start(
        with(with(variables, {build_on_hosts + "/bin/mndiag", "serve", "--socket", service_socket}), options),
        user));
    eventually("it listens", [&] { return contains(on("head", "ss -xl"), service_socket); });
  }

  std::string service_pid() { return on("head", "pgrep -f '^/mnt/build/bin/mndiag serve' -o"); }

  Running start_call(const std::string& user, const Arguments& arguments, const Arguments& variables = {}) {
    return start(with(with(with(variables, {build_on_hosts + "/bin/mndiag"}), arguments),
                      {"--hostEngineAddress", "unix://" + service_socket}),
                 user);
  }

  Result call(const std::string& user, const Arguments& arguments, const Arguments& variables = {}) {
    Running running = start_call(user, arguments, variables);
    return finish(running);
  }

  std::string rank_uids(const std::string& host) {
    return on(host, "ps -o uid= -C mndiag-workload-cpu | sort | xargs");
  }

  std::optional<Running> service_;
};

TEST_F(Service, EachCallersRanksAreItsOwnAndNobodyElseStopsOrReadsThem) {
  start_hosts(2);
  start_service();
  Running first = start_call("labuser", endless_run("node[01-02]=0"));
  Running second =
      start_call("labguest", endless_run("node[01-02]=1"), {"USER=labuser", "HOME=/home/labuser"});
  for (const char* host : {"node01", "node02"})
    eventually("both have ranks", [&] { return rank_uids(host) == "4242 4243"; });
  const std::string id = newest_run().filename();

  const Result status = call("labguest", {"status", "--hostList", "node02", "--json"});
  const Json devices = status.json["hosts"][0]["devices"];
  ASSERT_THAT(devices, SizeIs(2)) << status;
  EXPECT_EQ(devices[0]["holder"]["run"], id);
  EXPECT_EQ(devices[1]["holder"]["user"], "labguest");
  EXPECT_EQ(status.json["runs"], Json::array({devices[1]["holder"]["run"]}));
  EXPECT_THAT(mndiag({"status", "--hostList", "node[01-02]=0,2", "--backend", "cpu"}).out,
              ::testing::ContainsRegex("node.01-02.=2 +CPU +free.*node.01-02.=0 +CPU +reserved +run " + id +
                                       " of user labuser"));

  for (const char* other : {"labguest", "root"}) EXPECT_EQ(call(other, {"stop", id}).status, 11);
  EXPECT_NE(start({"ls", "/home/labuser/.local/state/mndiag/runs/" + id}, "labguest").finish().status, 0);
  EXPECT_EQ(rank_uids("node01"), "4242 4243");

  EXPECT_EQ(call("labuser", {"stop", id, "--json"}).json["run"]["id"], id);
  EXPECT_EQ(rank_uids("node01"), "4243");
  EXPECT_EQ(finish(first).status, 143);
  EXPECT_EQ(call("labuser", {"stop", id}).status, 2);
  EXPECT_EQ(call("labguest", {"stop", "last"}).status, 0);
  const Result guests = finish(second);
  EXPECT_EQ(guests.json["run"]["uid"], 4243);
  EXPECT_THAT(guests.json["run"]["dir"].get<std::string>(), ::testing::StartsWith("/home/labguest/"));
}

TEST_F(Service, TheChildIsTheCallerBeforeItReadsAndARequestCannotChangeThat) {
  start_hosts(1);
  on("head", "echo gpu:x:900:labuser >>/etc/group");
  start_service({}, {"SERVICE_SECRET=1", "NCCL_DEBUG=WARN"});
  // It sends nothing until it has seen who the child is.
  write(state() / "caller.py", R"(
import glob, json, socket, sys
link = socket.socket(socket.AF_UNIX)
link.connect(sys.argv[1])
lines = link.makefile()
while "mndiag_agent" not in lines.readline():
    pass
for process in glob.glob("/proc/[0-9]*"):
    if open(process + "/cmdline").read().endswith("mndiag\0head\0"):
        print(open(process + "/status").read(), open(process + "/environ").read().split("\0"))
root = {"uid": 0, "user": "root"}
request = {"hosts": [{"name": "nowhere"}], "workload": "mnubergemm", "timeout_seconds": 60, "allow_root": True, **root}
call = {"type": "call", "operation": "run", "stall_seconds": 60, "request": json.dumps(request), **root}
link.sendall(json.dumps(call).encode() + b"\n")
print(next(json.loads(line)["text"] for line in lines if "result_part" in line))
)");
  const Result seen = start({"python3", "/mnt/state/caller.py", service_socket}).finish();
  for (const char* part : {"Uid:\t4242\t4242\t4242\t4242", "Gid:\t4242\t4242\t4242\t4242",
                           "Groups:\t900 4242", "CapPrm:\t0000000000000000", "'HOME=/home/labuser'",
                           "NCCL_DEBUG=WARN", R"("user":"labuser","uid":4242)"})
    EXPECT_THAT(seen.out, HasSubstr(part)) << seen.err;
  EXPECT_THAT(seen.out, Not(HasSubstr("SERVICE_SECRET")));
}

TEST_F(Service, ItsOwnEnvironmentSelectsMpirunAndAllowsRoot) {
  start_hosts(1);
  const Arguments root_run = with(cpu_run("localhost"), {"--allow-run-as-root", "--state-dir", "/run/state"});
  start_service();
  EXPECT_EQ(call("labuser", cpu_run("node01"), {"DCGM_MNDIAG_MPIRUN_PATH=/bin/false"}).json["status"],
            "Pass");
  EXPECT_EQ(call("root", root_run, {"DCGM_MPIRUN_ALLOW_RUN_AS_ROOT=1"}).status, 11);
  on("head", "kill -KILL " + service_pid());
  service_->finish();

  start_service({"--allow-run-as-root"}, {"DCGM_MNDIAG_MPIRUN_PATH=/no/mpirun"});
  const Result run = call("root", root_run);
  EXPECT_EQ(run.status, 14) << run;
  EXPECT_THAT(run.failure(), HasSubstr("/no/mpirun"));
}

TEST_F(Service, AFullServiceStillAnswersStatusAndACallerThatGoesFreesItsPlace) {
  start_hosts(1);
  start_service({"--max-callers", "1"});
  Running first = start_call("labuser", endless_run("node01"));
  await_load(1);
  const Result refused = call("labguest", cpu_run("node01=1"));
  EXPECT_EQ(refused.status, 10);
  EXPECT_THAT(refused.failure(), HasSubstr("full"));
  EXPECT_THAT(call("labuser", {"status", "--json"}).json["runs"], SizeIs(1));

  on("head", "kill -KILL " + pid_of("head", "bin/mndiag --hostList"));
  eventually("its run is cancelled", [&] { return leftovers().empty(); });
  EXPECT_EQ(parse_json(os::read_small_file(newest_run() / "result.json"))["failure"]["stage"], "signal");
  EXPECT_EQ(call("labguest", cpu_run("node01")).json["status"], "Pass");
}

TEST_F(Service, EndingItEndsItsRunsAndOnlyThenItsSocketIsFree) {
  start_hosts(1);
  start_service();
  const Result second =
      start({build_on_hosts + "/bin/mndiag", "serve", "--socket", service_socket}, "root").finish();
  EXPECT_EQ(second.status, 2);
  EXPECT_THAT(second.err, HasSubstr("another service"));
  EXPECT_THAT(mndiag({"serve", "--socket", ".ssh/known_hosts"}).err, HasSubstr("not a socket"));

  Running running = start_call("labuser", endless_run("node01"));
  await_load(1);
  on("head", "kill -TERM " + service_pid());
  EXPECT_EQ(service_->finish().status, 143);
  EXPECT_EQ(finish(running).status, 143);
  EXPECT_EQ(on("head", "ls /run/mndiag"), "");
}

TEST_F(Service, WithoutRootItServesOnlyItsOwnUser) {
  start_hosts(1);
  start_service({}, {}, "labuser");
  EXPECT_EQ(call("labuser", {"status"}).status, 0);
  EXPECT_EQ(call("labguest", {"status"}).status, 11);
  EXPECT_EQ(call("root", {"status"}).status, 11);
  on("head", "kill -TERM " + service_pid());
}

TEST_F(Service, ItsHttpPartGivesUpRootAndEndsWithIt) {
  start_hosts(1);
  on("head", "umask 077; echo 0123456789abcdef0123456789abcdef >/run/token");
  start_service({"--http", "8040", "--token-file", "/run/token"});
  const std::string status =
      "curl -s -o /dev/null -w '%{http_code}' -d '{}' http://127.0.0.1:8040/v1/attempts || :";
  EXPECT_EQ(on("head", status), "401");
  EXPECT_EQ(on("head", "ps -o user= --ppid " + service_pid()), "nobody");
  EXPECT_EQ(call("labguest", {"status"}).status, 0);
  on("head", "kill -KILL " + service_pid());
  eventually("the port closes", [&] { return on("head", status) == "000"; });
}

}  // namespace
}  // namespace mndiag::test
