// Small types that ranks, agents, the coordinator and the reports all speak of.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "results/model/fields.hpp"

namespace mndiag {

MNDIAG_ENUM(Backend, cuda, cpu)
MNDIAG_ENUM(Status, Pass, Fail, Skip)
MNDIAG_ENUM(Path, unknown, nvlink, pcie, rdma, socket, memory)
MNDIAG_ENUM(DrillKind, crash, hang, corrupt, slow)

// Of a matrix product's inputs. fp8 is E4M3. The result is of doubles for fp64, and otherwise of floats.
MNDIAG_ENUM(NumberType, fp64, fp32, tf32, bf16, fp16, fp8)

// Why a GPU's clocks are held down. The power cap is left out, since a healthy GPU reaches it under load.
MNDIAG_SPELLED_ENUM(Slowdown, ' ', hardware_slowdown, software_thermal, hardware_thermal, power_brake)

// What the NVLink fabric says against a GPU. From wrong_system_guid on, they are mistakes in its set-up.
MNDIAG_SPELLED_ENUM(FabricTrouble, ' ', route_recovery, degraded_bandwidth, unhealthy_route, access_timeout,
                    too_few_links, unhealthy_state, wrong_system_guid, wrong_chassis_serial, no_partition,
                    incompatible_firmware, invalid_location, incorrect_configuration)
constexpr bool is_misconfiguration(FabricTrouble trouble) {
  return trouble >= FabricTrouble::wrong_system_guid;
}

// What an error from a library says about where the fault lies.
MNDIAG_ENUM(ErrorSource,
            device,           // It arose on this device, though a peer whose memory it uses may be the cause.
            link,             // Between this device and a peer.
            communication,    // Anywhere among the members of a communicator.
            prerequisite,     // The host is not set up for the work.
            fabric,           // Memory cannot be shared over the NVLink fabric, which needs IMEX.
            foreign_process,  // Someone else has the device.
            software)         // A call was wrong.

using Dictionary = std::map<std::string, std::string>;

// What a rank's communication library chose for its connections.
struct Transport {
  std::vector<Path> between_hosts;
  bool peer_to_peer = false;  // Within the host, over NVLink or PCIe.
  bool shared_memory = false;
  bool sockets_requested = false;
  bool has_fast_network = false;  // It chose a network other than sockets, whatever its peers could do.
  Path network = Path::unknown;   // The one that it chose.
  bool libfabric_over_tcp = false;
  std::string bootstrap;  // Where its ranks first meet, as eth0:10.0.0.1.
  // Of the latest communicator, or zero. Hosts that NVLink joins count as one node.
  int nodes = 0;
  int ranks_in_nvlink_domain = 0;
  Dictionary net_devices;             // The adapters that it may use, by the numbers in its log.
  std::vector<std::string> adapters;  // Those that its connections do use, as mlx5_0:1 or eth0.
  MNDIAG_FIELDS(between_hosts, peer_to_peer, shared_memory, sockets_requested, has_fast_network, network,
                libfabric_over_tcp, bootstrap, nodes, ranks_in_nvlink_domain, net_devices, adapters)
};

// "GPU" or "CPU".
constexpr std::string_view device_noun(Backend backend) { return backend == Backend::cuda ? "GPU" : "CPU"; }

}  // namespace mndiag
