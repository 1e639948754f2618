// What doctor has learned about the hosts. The checks are pure functions of this.
#pragma once

#include <limits>

#include "orchestrator/operations/doctor/doctor.hpp"
#include "orchestrator/run/interfaces.hpp"
#include "orchestrator/transport/host_setup.hpp"
#include "results/checks/checks.hpp"

namespace mndiag::doctor {

// A host's clock is ahead of the head's by some number of seconds in this range.
struct ClockOffset {
  double least = -std::numeric_limits<double>::infinity();
  double most = std::numeric_limits<double>::infinity();
};

struct Examined {
  HostChoice choice;
  std::optional<Problem> problem;  // Why its agent is not up.
  std::optional<Inventory> inventory;
  std::optional<transport::HostSetup> setup;
  std::string setup_error;
  std::optional<NetworkAddress> address;  // The one chosen for MPI.
  std::optional<std::string> program_error;
  ClockOffset clock;
};

struct Checkup {
  DoctorRequest request;
  std::string head;
  std::string mpirun;          // Empty if the head has none that works.
  std::string mpirun_version;  // As 4.1.4.
  std::string program;         // NVIDIA's mnubergemm, if runs will use it.
  std::optional<NetworkAddress> head_address;
  std::string networks;              // Those that mpirun will be held to.
  std::string interfaces_chosen_by;  // Empty if mndiag chooses.
  std::vector<Examined> hosts;
  checks::CheckResults health;  // Of the GPUs, weighed by the request's criteria.

  [[nodiscard]] bool has_gpus() const { return request.run.expect.backend == Backend::cuda; }
};

}  // namespace mndiag::doctor
