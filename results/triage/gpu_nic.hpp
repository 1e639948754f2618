// The gpu-nic layer: how near each GPU is to an adapter, and whether the adapter can reach its memory.
#pragma once

#include "results/triage/rails.hpp"

namespace mndiag::triage {

// What data crosses between a GPU and an adapter, nearest first.
MNDIAG_ENUM(Distance, pcie_switch, host_bridge, numa_node, across_numa_nodes, unknown)

Distance distance_between(const HostHardware& hardware, const DeviceInfo& gpu, const RdmaPort& port);

void examine_gpu_nic(HostSpan hosts, std::span<const RailTransfer> transfers, Examination& gpu_nic);

}  // namespace mndiag::triage
