#pragma once

#include <string>
#include <vector>

#include "results/model/criteria.hpp"
#include "results/model/inventory.hpp"
#include "results/model/topology.hpp"

namespace mndiag {

struct PlannedHost {
  std::string name;
  Inventory inventory;  // With only the devices that take part.
  std::string rack;     // Empty if it is unknown.
  std::vector<DeviceInfo> other_devices;
  std::string nccl_interface;  // The NCCL_SOCKET_IFNAME that mndiag chose, if it chose one.
  MNDIAG_FIELDS(name, inventory, rack, other_devices, nccl_interface)
};

// What a run set out to test. Ranks are numbered through the hosts and their devices, in this order.
struct Plan {
  Backend backend = Backend::cuda;
  std::vector<PlannedHost> hosts;
  int cases_per_device = 0;
  Criteria criteria;
  std::string program;   // The path of NVIDIA's mnubergemm, if the ranks ran that.
  std::string workload;  // Empty in what older releases stored.
  Topology topology;     // Only of a workload that goes by the network's map.
  MNDIAG_FIELDS(backend, hosts, cases_per_device, criteria, program, workload, topology)

  [[nodiscard]] bool counts_transfers() const { return cases_per_device == 0; }
};

// Each host's first rank, and after them the number of ranks.
inline std::vector<int> first_ranks_of(const Plan& plan) {
  std::vector<int> first_ranks{0};
  for (const auto& host : plan.hosts)
    first_ranks.push_back(first_ranks.back() + static_cast<int>(host.inventory.devices.size()));
  return first_ranks;
}

}  // namespace mndiag
