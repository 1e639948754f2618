// The nccl-selection layer: what NCCL chose, according to its log.
#pragma once

#include <set>

#include "results/logs/nccl_lines.hpp"
#include "results/model/host_facts.hpp"
#include "results/triage/layer.hpp"

namespace mndiag::triage {

// What the processes of one host logged.
struct NcclChoices {
  std::string host;
  std::set<std::string> versions;
  std::string plugin;
  std::set<std::string> networks;  // As IB or Socket.
  std::set<std::string> hcas;      // As mlx5_0:1.
  std::string interface;           // For bootstrapping.
  Dictionary settings;             // Those that the environment overrode.
  std::string socket_cause;        // The first line that says why RDMA was not used.
  int most_nodes = 0;              // In a communicator.
  bool multi_node_nvlink = false;
  // Connections to other hosts.
  int socket_connections = 0;
  int rdma_connections = 0;
  int gpudirect_connections = 0;
  std::optional<bool> gpudirect;  // Whether it was announced for any adapter.
  bool libfabric_over_tcp = false;
  MNDIAG_FIELDS(host, versions, plugin, networks, hcas, interface, settings, socket_cause, most_nodes,
                multi_node_nvlink, socket_connections, rdma_connections, gpudirect_connections, gpudirect,
                libfabric_over_tcp)
};

// Takes any number of logs of one job, with whatever else they hold.
class NcclLogReader {
 public:
  void read(std::string_view log);
  [[nodiscard]] std::vector<NcclChoices> choices() const;

 private:
  std::map<std::string, NcclChoices> by_host_;
  TornNames names_;
};

// Unlike the fault table's, it suggests no variable: triage does that only once the layers below have passed.
inline constexpr const char* socket_advice =
    "Run ibv_devinfo where the job runs: it needs /dev/infiniband, libibverbs and unlimited locked memory.";

// `hosts` may be empty, or lack some of the log's.
void examine_nccl_choices(std::span<const NcclChoices> choices, HostSpan hosts, Examination& selection);

}  // namespace mndiag::triage
