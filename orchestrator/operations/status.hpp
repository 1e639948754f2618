#pragma once

#include "orchestrator/run/request.hpp"
#include "orchestrator/transport/device_holders.hpp"

namespace mndiag::operations {

struct StatusRequest {
  std::vector<HostChoice> hosts;
  Backend backend = Backend::cuda;
  transport::Access access;
  double stall_seconds = 15;
  MNDIAG_FIELDS(hosts, backend, access, stall_seconds)
};

struct HostStatus {
  std::string hostname;
  std::optional<std::string> error;  // Why devices are missing from the list.
  std::vector<transport::HeldDevice> devices;
  MNDIAG_FIELDS(hostname, error, devices)
};

struct FleetStatus {
  std::vector<HostStatus> hosts;
  std::vector<std::string> runs;   // The user's own that are running on this head.
  std::optional<Failure> failure;  // Names the hosts that could not be asked.
  MNDIAG_FIELDS(hosts, runs, failure)
};

// It reserves nothing, and disturbs no run.
FleetStatus fleet_status(const StatusRequest& request, const run::OnProgress& on_progress);

}  // namespace mndiag::operations
