#include <gmock/gmock.h>

#include <set>

#include "orchestrator/operations/doctor/mpi_trial.hpp"

namespace mndiag {
namespace {

// Three healthy hosts in one NVLink domain.
doctor::Checkup healthy_checkup() {
  doctor::Checkup found{.mpirun = "/usr/bin/mpirun", .mpirun_version = "4.1.4"};
  for (const char* name : {"a", "b", "c"}) {
    found.hosts.push_back({.choice = {name},
                           .inventory = Inventory{.machine = name,
                                                  .driver_version = "580.95",
                                                  .devices = {{.pci_bus_id = "00000000:1B:00.0",
                                                               .fabric_state = FabricState::ready,
                                                               .fabric_domain = "x"}}},
                           .setup = transport::HostSetup{.mpirun_says = "mpirun (Open MPI) 4.1.4\n",
                                                         .nccl_version = "2.28.9",
                                                         .pci_gpus = {{"0000:1b:00.0", "nvidia"}},
                                                         .imex_runs = true,
                                                         .imex_channels = {0},
                                                         .imex_channel = 0},
                           .clock = {-0.01, 0.1}});
  }
  return found;
}

// Pass, Fail, Skip or Warning.
std::string initials(const doctor::Results& results) {
  std::string letters;
  for (const auto& check : results) letters += check.warning ? 'W' : name_of(check.status).front();
  return letters;
}

TEST(DoctorChecks, TheOddVersionIsNamed) {
  doctor::Checkup found = healthy_checkup();
  found.hosts[1].setup->nccl_version = "2.27.3";
  found.hosts[2].inventory->driver_version = "580.82";
  found.hosts[0].setup->mpirun_says = "mpirun (Open MPI) 4.1.6";
  found.hosts[1].setup->mpirun_says = "HYDRA build details";
  EXPECT_EQ(initials(doctor::nccl(found)), "PFP");
  EXPECT_EQ(initials(doctor::open_mpi(found)), "WFP");
  EXPECT_EQ(initials(doctor::driver(found)), "PPF");
  found.hosts[2].inventory->devices[0].fabric_domain = "y";
  EXPECT_EQ(initials(doctor::driver(found)), "PPW");
  found.hosts[2].inventory->workload_error = "libnccl.so.2: cannot open shared object file";
  found.hosts[2].inventory->workload_lacks = WorkloadLack::nvidia_libraries;
  found.hosts[2].setup->nccl_version = "";
  EXPECT_EQ(initials(doctor::nccl(found)), "FFF");
}

TEST(DoctorChecks, WhatCannotBeSeenIsNeitherPassedNorFailed) {
  doctor::Checkup found = healthy_checkup();
  found.hosts[0].setup->imex_runs.reset();
  found.hosts[0].setup->pci_gpus.clear();
  found.hosts[0].clock = {0, 5};
  found.hosts[1].setup->imex_state = "NOT_READY";
  found.hosts[1].setup->imex_channel = 3;
  found.hosts[1].setup->pci_gpus["0000:2b:00.0"] = "vfio-pci";
  found.hosts[2].setup->pci_gpus["0000:2b:00.0"] = "";
  found.hosts[2].inventory->devices[0].fabric_state = FabricState::not_ready;
  EXPECT_EQ(initials(doctor::imex_daemon(found)), "SFP");
  EXPECT_EQ(initials(doctor::imex_channel(found)), "PFP");
  EXPECT_EQ(initials(doctor::pci(found)), "SPF");
  EXPECT_EQ(initials(doctor::clock(found)), "SPP");
  EXPECT_EQ(initials(doctor::fabric_manager(found)), "PPF");
}

TEST(DoctorChecks, AWrongClockOnTheHeadIsNotTheHosts) {
  doctor::Checkup found = healthy_checkup();
  found.hosts[0].clock = {59.9, 60.1};
  EXPECT_EQ(initials(doctor::clock(found)), "FPP");
  EXPECT_EQ(doctor::head_clock(found).status, Status::Pass);
  found.hosts[1].clock = found.hosts[2].clock = found.hosts[0].clock;
  EXPECT_EQ(initials(doctor::clock(found)), "PPP");
  EXPECT_THAT(doctor::head_clock(found).message, ::testing::HasSubstr("behind most hosts"));
}

TEST(DoctorChecks, ABrokenRingIsTracedToAHostOrAPair) {
  const auto ring_without = [](const std::set<std::set<int>>& broken) {
    std::vector<Record> records;
    for (int rank = 0; rank < 4; ++rank) {
      for (const int peer : {(rank + 1) % 4, (rank + 3) % 4})
        records.push_back(
            {.rank = rank, .observed = record::PairCheck{"MPI", peer, !broken.contains({rank, peer})}});
    }
    return initials(doctor::judge_ring({"a", "b", "c", "d"}, records));
  };
  EXPECT_EQ(ring_without({}), "PPPP");
  EXPECT_EQ(ring_without({{0, 1}, {1, 2}}), "PFPP");
  EXPECT_EQ(ring_without({{2, 3}}), "PPFF");
  EXPECT_EQ(initials(doctor::judge_ring({"a", "b"}, {{.rank = 1, .observed = record::Ended{}}})), "SF");
}

}  // namespace
}  // namespace mndiag
