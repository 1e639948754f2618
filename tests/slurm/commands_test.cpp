// Reading what Slurm's commands print, and what a job's GPUs are called.
#include "orchestrator/agent/job_gpus.hpp"
#include "orchestrator/slurm/job_devices.hpp"
#include "orchestrator/slurm/jobs.hpp"
#include "orchestrator/slurm/nodes.hpp"
#include "results/model/failure.hpp"
#include "tests/end_to_end/cpu_runs.hpp"

namespace mndiag::test {
namespace {

const std::string running_job = R"(JobId=12 ArrayJobId=10 ArrayTaskId=2 JobName=my job JobState=FAILED
   UserId=ann(4242) GroupId=ann(4242) MCS_label=N/A
   JobState=RUNNING Reason=None Dependency=(null)
   Requeue=1 Restarts=2 BatchFlag=1 Reboot=0 ExitCode=0:0
   StartTime=1700000000 EndTime=1700003600 Deadline=N/A
   ReqNodeList=(null) ExcNodeList=gpu9
   NodeList=gpu[08,10-11]
   BatchHost=gpu08
   WorkDir=/home/ann/my work
   StdErr=/home/ann/my work/%N-12.log
   StdIn=/dev/null
   StdOut=/home/ann/my work/%N-12.log
)";

TEST(SlurmJobs, ARunningJobHasNoEndAndItsNameIsOnlyAName) {
  const slurm::SlurmJob job = slurm::parse_scontrol_job(running_job, "10_2").value();
  EXPECT_EQ(job.id, "12");
  EXPECT_EQ(job.state, "RUNNING");
  EXPECT_EQ(job.user, "ann");
  EXPECT_EQ(job.restarts, 2);
  EXPECT_TRUE(job.can_requeue);
  EXPECT_EQ(job.started, std::chrono::system_clock::from_time_t(1700000000));
  EXPECT_EQ(job.ended, std::nullopt);
  EXPECT_THAT(job.hosts, ElementsAre("gpu08", "gpu10", "gpu11"));
  EXPECT_THAT(job.output_files, ElementsAre("/home/ann/my work/gpu08-12.log"));
}

TEST(SlurmJobs, ATaskIsAddressedAsOneSinceItsNumberMayBeTheArrays) {
  EXPECT_EQ(slurm::parse_scontrol_job(running_job, "12")->address, "10_2");
  EXPECT_EQ(slurm::parse_scontrol_job("JobId=10 ArrayJobId=10 ArrayTaskId=1-5", "10_2")->address, "10_2");
  EXPECT_EQ(slurm::parse_scontrol_job("JobId=10 HetJobId=10 HetJobOffset=0", "10+0")->address, "10+0");
  EXPECT_EQ(slurm::parse_scontrol_job("JobId=10", "10")->address, "10");
}

TEST(SlurmJobs, AWholeArrayAndARecordWithTwoNodeListsAreRefused) {
  EXPECT_THROW(slurm::parse_scontrol_job(running_job + "\n" + running_job, "10"), CannotProceed);
  EXPECT_THROW(slurm::parse_scontrol_job(running_job + "   NodeList=other\n", "12"), CannotProceed);
}

TEST(SlurmJobs, TheAccountingGivesTheLastAttempt) {
  const slurm::SlurmJob job = slurm::parse_sacct_job(
                                  "12|NODE_FAIL|1:0|1700000000|1700000100|a[1-2]|ann|/w|x|y\n"
                                  "12|CANCELLED by 0|0:15|1700000200|1700000300|a[3-4]|ann|/w|x|y\n")
                                  .value();
  EXPECT_EQ(job.state, "CANCELLED");
  EXPECT_EQ(job.signal, 15);
  EXPECT_EQ(job.restarts, 1);
  EXPECT_EQ(job.name, "x|y");
  EXPECT_EQ(job.ended, std::chrono::system_clock::from_time_t(1700000300));
  EXPECT_THAT(job.hosts, ElementsAre("a3", "a4"));
  EXPECT_FALSE(slurm::parse_sacct_job(""));
}

TEST(SlurmJobs, EachHostHasItsOwnShareOfDevices) {
  EXPECT_EQ(slurm::device_options_from(
                "   JOB_GRES=gpu:5\n"
                "     Nodes=a[1-2] CPU_IDs=0 Mem=0 GRES=gpu:h100:2(IDX:0,3),disk(CNT:5),nic:1(IDX:0)\n"
                "     Nodes=a3 CPU_IDs=0-1 Mem=0 GRES=gpu:1(IDX:2)\n"
                "     Nodes=a4 CPU_IDs=0-1 Mem=0 GRES=\n"),
            (slurm::DeviceOptions{{"a1", {"--gres=gpu:2,nic:1", "--exclude=a[3-4]"}},
                                  {"a2", {"--gres=gpu:2,nic:1", "--exclude=a[3-4]"}},
                                  {"a3", {"--gres=gpu:1", "--exclude=a[1-2,4]"}}}));
}

TEST(SlurmNodes, OnlyADrainWithOurPrefixIsOurs) {
  const SlurmNodes nodes = slurm::parse_sinfo_nodes(
      "a[1-2]|p|idle~|none\na1|q|idle~|none\na3|p|draining|mndiag: x | y\na4|p|drained*|fan\n"
      "a5|p|down*|Not responding\n");
  EXPECT_THAT(nodes.at("a1").partitions, ElementsAre("p", "q"));
  EXPECT_FALSE(nodes.at("a2").is_out_of_service());
  EXPECT_TRUE(nodes.at("a3").is_drained_by_mndiag());
  EXPECT_TRUE(nodes.at("a3").has_jobs());
  EXPECT_TRUE(nodes.at("a4").is_held_by_another());
  EXPECT_FALSE(nodes.at("a4").responds);
  EXPECT_FALSE(nodes.at("a5").is_held_by_another());
  EXPECT_EQ(find_slurm_node(nodes, "A3.example.org"), &nodes.at("a3"));
  EXPECT_EQ(find_slurm_node(nodes, "a6"), nullptr);
}

Inventory two_visible_gpus() {
  return {.devices = {{.id = 0, .pci_bus_id = "00000000:3B:00.0", .nvlink_peers = {1}},
                      {.id = 1, .pci_bus_id = "00000000:AF:00.0", .nvlink_peers = {0}}}};
}

TEST(JobGpus, ThoseThatACgroupRenumberedGetTheHostsIdsBack) {
  Inventory by_slurm = two_visible_gpus();
  agent::keep_job_gpus(by_slurm, {2, 3}, {});
  EXPECT_EQ(by_slurm.devices.at(0).id, 2);
  EXPECT_THAT(by_slurm.devices.at(0).nvlink_peers, ElementsAre(3));

  Inventory by_address = two_visible_gpus();
  agent::keep_job_gpus(by_address, {0, 1}, {"0000:af:00.0", "0000:1a:00.0", "0000:86:00.0", "0000:3b:00.0"});
  EXPECT_EQ(by_address.devices.at(0).id, 1);
  EXPECT_EQ(by_address.devices.at(1).id, 3);
}

TEST(JobGpus, AMissingOneLeavesNothingToPass) {
  for (const auto& granted : {std::vector{4, 5, 6}, std::vector{2}}) {
    Inventory inventory = two_visible_gpus();
    agent::keep_job_gpus(inventory, granted, {});
    EXPECT_THAT(inventory.devices, IsEmpty());
    EXPECT_THAT(inventory.driver_error, HasSubstr("a GPU is missing"));
  }
}

}  // namespace
}  // namespace mndiag::test
