// What real sites have, and a laboratory does not.
#include "results/model/text.hpp"
#include "tests/end_to_end/cpu_runs.hpp"

namespace mndiag::test {
namespace {

class Sites : public OnCluster {
 protected:
  Result run_after(const std::string& preparation, const Arguments& arguments) {
    Running running =
        start(with({"sh", "-c", preparation + R"( "$0" "$@")", build_on_hosts + "/bin/mndiag"}, arguments));
    return finish(running);
  }

  // For a head without the test's PATH. It has no value unless the tests use an Open MPI of their own.
  static std::string choice_of_mpirun() {
    return "DCGM_MNDIAG_MPIRUN_PATH=" + os::environment_variable("MNDIAG_TEST_MPIRUN");
  }

  std::string launch_command() { return os::read_small_file(newest_run() / "mpirun-command.txt"); }

  void restart_sshd(const std::string& host, const std::string& options) {
    on(host,
       "pid=$(cat /run/sshd.pid); kill $pid; while [ -e /run/sshd.pid ]; do sleep 0.02; done; "
       "/usr/sbin/sshd -f /mnt/state/etc/sshd_config " +
           options + "; until [ -s /run/sshd.pid ]; do sleep 0.02; done");
  }
};

TEST_F(Sites, AnInterfaceThatLeadsNowhereIsLeftOut) {
  start_hosts(2);
  for (const auto& [host, number] : Dictionary{{"head", "1"}, {"node01", "2"}, {"node02", "3"}}) {
    on(host,
       "ip link add docker0 up type veth peer name inside; ip link set inside up; ip address add 172.17.0." +
           number + "/16 dev docker0");
  }
  const Arguments arguments = cpu_run("node[01-02]");
  const Result run = mndiag(arguments);
  EXPECT_EQ(run.json["status"], "Pass") << run;
  EXPECT_THAT(launch_command(),
              HasSubstr("oob_tcp_if_include 10.77.0.0/24 --mca btl_tcp_if_include 10.77.0.0/24"));

  const Result undetected =
      mndiag(with(arguments, {"-p", "openmpi.detect_interfaces=0", "--startup-timeout", "2"}));
  EXPECT_EQ(undetected.json["run"]["parameters"]["openmpi.detect_interfaces"], false) << undetected;
  EXPECT_THAT(launch_command(), Not(HasSubstr("if_include")));

  // Open MPI refuses to be given both.
  on("head", "echo 'btl_tcp_if_exclude = lo,docker0' >>/home/labuser/.openmpi/mca-params.conf");
  EXPECT_EQ(mndiag(arguments).json["status"], "Pass");
  EXPECT_THAT(launch_command(),
              ::testing::AllOf(HasSubstr("oob_tcp_if_include"), Not(HasSubstr("btl_tcp_if_include"))));
}

// sshd sends the module's words as a banner and hangs up, as it does for pam_slurm_adopt.
TEST_F(Sites, ARefusalByPamIsNotADeadHost) {
  start_hosts(2);
  on("node02",
     "mkdir /run/pam; printf 'account required %s\\n' 'pam_echo.so Access denied: you have no active jobs' "
     "pam_deny.so >/run/pam/sshd; mount --bind /run/pam /etc/pam.d");
  restart_sshd("node02", "-o UsePAM=yes");
  for (const Arguments& more : {Arguments{}, {"--ssh-command", "ssh"}}) {
    const Result run = mndiag(with(cpu_run("node[01-02]"), more));
    EXPECT_EQ(run.status, 11) << run;
    EXPECT_THAT(run.failure(), HasSubstr("you have no active jobs"));
  }
}

// HPC-X prefers UCX, which here is given an adapter that does not work.
TEST_F(Sites, MpiStaysOnTcpUnlessTheUserChoseOtherwise) {
  start_hosts(2);
  write(home() / ".openmpi/mca-params.conf", "mpi_yield_when_idle = 1\n");
  for (const char* host : {"head", "node01", "node02"}) {
    on(host,
       "mkdir /run/mpi; cp -r /etc/openmpi/. /run/mpi; echo 'pml = ucx' >/run/mpi/openmpi-mca-params.conf; "
       "mount --bind /run/mpi /etc/openmpi");
  }
  // UCX's memory hooks patch mmap, which crashes a rank that has a sanitizer's.
  const Arguments arguments =
      with(cpu_run("node[01-02]"), {"--env", "UCX_NET_DEVICES=mlx5_9:1", "--env", "UCX_MEM_EVENTS=no"});
  const Result run = mndiag(arguments);
  EXPECT_EQ(run.json["status"], "Pass") << run;
  EXPECT_EQ(mndiag(arguments, {"OMPI_MCA_pml=ucx"}).status, 15);
}

TEST_F(Sites, ALongNameThatOnlySshKnowsNeedsNoNameServer) {
  start_hosts(1);
  const std::string name = std::string(57, 'n') + "1";
  write(home() / ".ssh/config", "Host " + name + "\n  HostName 10.77.0.1\n");
  on("head",
     "echo 'nameserver 127.0.0.1' >/run/resolv.conf; mount --bind /run/resolv.conf /etc/resolv.conf; "
     "sed 's/^hosts:.*/hosts: files dns/' /etc/nsswitch.conf >/run/nsswitch.conf; "
     "mount --bind /run/nsswitch.conf /etc/nsswitch.conf; "
     "nft 'add table ip t; add chain ip t c { type filter hook input priority 0; }; "
     "add rule ip t c udp dport 53 counter'");
  on("node01", "hostname " + name);
  const Result run = mndiag(cpu_run(name));
  EXPECT_EQ(run.json["status"], "Pass") << run;
  EXPECT_THAT(on("head", "nft list ruleset"), HasSubstr("counter packets 0"));
}

TEST_F(Sites, LoginShellsMayTalkOrBeCsh) {
  start_hosts(2);
  write(home() / ".cshrc", "echo '{ Welcome!'\necho -n 'quota: 90%'\n");
  on("head",
     "sed 's#/home/labuser:/bin/sh#/home/labuser:/bin/tcsh#' /etc/passwd >/run/passwd; cat /run/passwd "
     ">/etc/passwd");
  for (const Arguments& more :
       {Arguments{"--env", "A=it's $x!"}, {"--hostEngineAddress", "node02", "--ssh-command", "ssh"}}) {
    const Result run = mndiag(with(cpu_run("node[01-02]"), more), {"SHELL=/bin/tcsh"});
    EXPECT_EQ(run.json["status"], "Pass") << run;
  }
}

TEST_F(Sites, TheKeyIsInAnAgentAndTheHostBehindAJump) {
  start_hosts(2);
  on("node02",
     "nft 'add table ip t; add chain ip t c { type filter hook input priority 0; }; add rule ip t c ip saddr "
     "10.77.0.254 tcp dport 22 reject'");
  rename(home() / ".ssh/id_ed25519", home() / "key");
  write(home() / ".ssh/config", "Host node02\n  ProxyJump node01\n");
  EXPECT_EQ(mndiag(cpu_run("node01")).status, 11);
  const Result run =
      run_after(R"(eval $(ssh-agent -s) >/dev/null; trap 'kill $SSH_AGENT_PID' EXIT; ssh-add -q ~/key;)",
                cpu_run("node[01-02]"));
  EXPECT_EQ(run.json["status"], "Pass") << run;
}

TEST_F(Sites, CronsEmptyEnvironmentAndAFewDescriptorsAreEnough) {
  start_hosts(4);
  const Result run =
      run_after("ulimit -Sn 16; exec <&- env -i UCX_TLS=tcp " + choice_of_mpirun(), cpu_run("node[01-04]"));
  EXPECT_EQ(run.json["status"], "Pass") << run;
  EXPECT_EQ(run.json["run"]["environment"], Json({{"UCX_TLS", "tcp"}}));

  const Result refused = run_after("ulimit -n 24; exec", cpu_run("node[01-04]"));
  EXPECT_EQ(refused.status, 15) << refused;
  EXPECT_THAT(refused.json["failure"]["hosts"], IsEmpty());
  EXPECT_THAT(refused.json["failure"]["next_step"].get<std::string>(), HasSubstr("ulimit"));
}

TEST_F(Sites, OnlyOpenMpisDaemonsAreKeptFromSurveyingPciDevices) {
  start_hosts(1);
  Running running = start_mndiag(endless_run("node01"));
  await_load(1);
  const auto setting_of = [&](const std::string& pid) {
    return on("node01", "grep -z ^HWLOC_COMPONENTS= /proc/" + pid + "/environ");
  };
  EXPECT_THAT(setting_of(pid_of("node01", daemon_pattern)), HasSubstr("-pci"));
  EXPECT_THAT(setting_of(pid_of_rank(0)), Not(HasSubstr("-pci")));
  on("head", "kill -INT " + pid_of("head", "bin/mndiag --hostList"));
  EXPECT_EQ(finish(running).status, 130);
}

TEST_F(Sites, AServerThatTurnsConnectionsAwayIsTriedAgain) {
  start_hosts(1);
  restart_sshd("node01", "-o MaxStartups=1");
  for (const Arguments& more : {Arguments{}, {"--ssh-command", "ssh"}}) {
    // A caller that never logs in takes the only place.
    Running hog = start({"bash", "-c",
                         "exec 3<>/dev/tcp/node01/22; read -r <&3; touch ~/in; until [ -e ~/out ]; do sleep "
                         "0.02; done; rm ~/in ~/out"});
    eventually("the place is taken", [&] { return exists(home() / "in"); });
    const auto connections = [&] {
      return std::stoi(on("node01", "nstat -asz TcpPassiveOpens | awk '/Tcp/ { print $2 }'"));
    };
    const int before = connections();
    Running running = start_mndiag(with(with(cpu_run("node01"), more), {"--stall-timeout", "60"}));
    eventually("it has tried twice", [&] { return connections() >= before + 2; });
    write(home() / "out", "");
    hog.finish();
    const Result run = finish(running);
    EXPECT_EQ(run.json["status"], "Pass") << run;
  }
}

}  // namespace
}  // namespace mndiag::test
