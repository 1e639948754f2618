// The physical layer. A part is held to what the same part does on the other hosts, known-good ones included.
#pragma once

#include "results/model/host_facts.hpp"
#include "results/model/topology.hpp"
#include "results/triage/layer.hpp"

namespace mndiag::triage {

// The state and rate of InfiniBand and Ethernet ports.
void examine_ports(HostSpan hosts, Examination& physical);
// The same, but ports that are down on all the hosts of a leaf are one fault, of that switch.
void examine_ports_by_map(HostSpan hosts, const Topology& map, Examination& physical);
// The GPUs, their NVLinks and the PCIe links, by the checks that all commands share.
void examine_gpus(HostSpan hosts, Examination& physical);
// How the error counters changed between the two readings.
void examine_counters(HostSpan hosts, Examination& physical);

}  // namespace mndiag::triage
