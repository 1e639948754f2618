#include "tests/doctor/doctor_runs.hpp"

namespace mndiag::test {
namespace {

class Doctor : public OnCluster {
 protected:
  void drop_packets(const std::string& host, const std::string& rule) {
    on(host,
       "nft 'add table ip lab; add chain ip lab c { type filter hook input priority 0; }; add rule ip lab "
       "c " +
           rule + " drop'");
  }
  void let_mndiag_choose_interfaces() {
    on("head", "sed -i /_if_include/d /home/labuser/.openmpi/mca-params.conf");
  }
};

TEST_F(Doctor, HealthyHostsPassWhileAnotherRunHoldsThem) {
  start_hosts(2);
  let_mndiag_choose_interfaces();
  Running other = start_mndiag(with(cpu_run("node02", 600), {"-p", "duty=0.01;freq=10"}));
  await_load(1);
  const Result run = mndiag(with(doctor_on("node[01-02];localhost"), {"--strict"}));
  on("head", "kill " + pid_of("head", "bin/mndiag --hostList"));
  EXPECT_EQ(finish(other).status, 143);

  ASSERT_EQ(run.status, 0) << run;
  EXPECT_EQ(run.json["command"], "doctor");
  EXPECT_EQ(run.json["format_version"], 1);
  EXPECT_EQ(run.json["status"], "Pass");
  EXPECT_THAT(check_text(run, "node01", "interfaces"), HasSubstr("Pass: eth0, in 10.77.0.0/24"));
  EXPECT_THAT(check_text(run, "node02", "inventory"), HasSubstr("Pass: CPU 0 is reserved by"));
  for (const char* host : {"node01", "node02", "localhost"})
    EXPECT_THAT(check_text(run, host, "mpi-job"), HasSubstr("exchanged messages"));
}

TEST_F(Doctor, EachHostsFaultIsNamedAndTheRestAreStillTried) {
  start_hosts(7);
  write(home() / ".ssh/environment", "LD_PRELOAD=" + build_on_hosts + "/tests/doctor/libshifted_clock.so\n");
  on("node02", "mount --bind /dev/null /home/labuser/.ssh/authorized_keys");
  on("node03", "mount --bind /dev/null " + build_on_hosts + "/bin/mndiag");
  on("node04",
     "printf '#!/bin/sh\\necho \"mpirun (Open MPI) 3.1.6\"' >/run/old; chmod 755 /run/old; mount --bind "
     "/run/old /usr/bin/mpirun");
  on("node05", "mount -o remount,size=7m /dev/shm");
  on("node06", "echo -600 >/run/clock-shift");
  on("node07",
     "for daemon in /usr/bin/orted /usr/bin/prted; do [ ! -e $daemon ] || mount --bind /dev/null $daemon; "
     "done");

  const Result run = mndiag(doctor_on("node[01-07];nowhere"));
  ASSERT_EQ(run.status, 0) << run;
  EXPECT_EQ(run.json["status"], "Fail");
  EXPECT_THAT(checks_with(run, "Fail"),
              ElementsAre("node02 ssh", "node03 mndiag", "node04 open-mpi", "node05 shared-memory",
                          "node06 clock", "node07 mpi-job", "nowhere ssh"))
      << run;
  EXPECT_THAT(checks_with(run, "Pass"), ::testing::IsSupersetOf({"node01 mpi-job", "node06 mpi-job"}));
  EXPECT_THAT(checks_with(run, "Skip"), ::testing::IsSupersetOf({"node02 clock", "node04 mpi-job"}));
  EXPECT_THAT(check_text(run, "node02", "ssh"), HasSubstr("ssh-copy-id node02"));
  EXPECT_THAT(check_text(run, "node06", "clock"), HasSubstr("s behind the head"));

  const Result table = mndiag({"doctor", "--hostList", "node[02-03]", "--backend", "cpu", "--strict",
                               "--hostEngineAddress", "node01"});
  EXPECT_EQ(table.status, 1);
  EXPECT_THAT(table.out, HasSubstr("  node02 (ssh)\n    On the head: ssh-copy-id node02"));
}

TEST_F(Doctor, AFirewallIsTracedToItsHost) {
  start_hosts(4);
  let_mndiag_choose_interfaces();
  drop_packets("head", "ip saddr 10.77.0.4 tcp sport != 22");
  drop_packets("node02", "ip saddr { 10.77.0.1, 10.77.0.3 }");
  const Result run = mndiag(doctor_on("node[01-04]"));
  EXPECT_THAT(checks_with(run, "Fail"), ElementsAre("node02 mpi-job", "node04 interfaces")) << run;
  EXPECT_THAT(checks_with(run, "Pass"), ::testing::IsSupersetOf({"node01 mpi-job", "node03 mpi-job"}));
}

TEST_F(Doctor, TheHeadsProblemsAreNotTheHosts) {
  start_hosts(1);
  const Result run = mndiag(with(doctor_on("node01"), {"--state-dir", "/etc/mndiag-state"}),
                            {"DCGM_MNDIAG_MPIRUN_PATH=/no/mpirun"});
  EXPECT_THAT(checks_with(run, "Fail"), ElementsAre("head mpirun", "head state-dir")) << run;
  EXPECT_THAT(checks_with(run, "Skip"), ElementsAre("node01 open-mpi", "node01 mpi-job"));

  const Result refused = mndiag({"doctor", "--json"});
  EXPECT_EQ(refused.status, 2);
  EXPECT_TRUE(refused.json.at("status").is_null());
}

TEST_F(Doctor, ItWritesReportsAndAFailureReplacesThem) {
  start_hosts(2);
  on("node02", "kill $(cat /run/sshd.pid)");
  const Arguments doctor =
      with(doctor_on("node[01-02]"), {"--output", "json=~/d.json", "--output", "junit=~/d.xml", "--output",
                                      "prometheus=~/d.prom", "--output", "html=~/d.html"});
  const Result run = mndiag(doctor);
  EXPECT_EQ(parse_json(os::read_small_file(home() / "d.json")), run.json);
  EXPECT_THAT(os::read_small_file(home() / "d.xml"), ::testing::ContainsRegex("name=.node02.[^>]*><failure"));
  EXPECT_THAT(os::read_small_file(home() / "d.prom"),
              ::testing::ContainsRegex("command=.doctor.,host=.node01.,status=.pass[^ ]* 1"));
  EXPECT_THAT(os::read_small_file(home() / "d.html"), HasSubstr("doctor on 3 hosts"));

  EXPECT_EQ(mndiag(with(doctor, {"--env", "no value"})).status, 2);
  EXPECT_THAT(os::read_small_file(home() / "d.xml"),
              ::testing::AllOf(HasSubstr("<error"), Not(HasSubstr("node01"))));
}

}  // namespace
}  // namespace mndiag::test
