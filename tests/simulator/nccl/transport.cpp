#include "simulator/nccl/transport.hpp"

#include <strings.h>

#include <algorithm>
#include <set>

#include "simulator/core/environment.hpp"
#include "simulator/core/failure.hpp"
#include "simulator/core/faults.hpp"
#include "simulator/nccl/bootstrap.hpp"
#include "simulator/nccl/log.hpp"

namespace mndiag::simulator {

Capabilities capabilities_of(GpuId gpu, const char* requested_network) {
  std::string network = variable("NCCL_NET");
  if (network.empty() && requested_network != nullptr) network = requested_network;
  const std::string host_id = variable("NCCL_HOSTID");
  const bool falls_back = has_fault(FaultKind::socket_fallback, gpu);
  const bool peer_to_peer = variable("NCCL_P2P_DISABLE") != "1";
  return {
      .gpu = gpu,
      .host_hash = std::hash<std::string>{}(host_id.empty() ? host_name() : host_id),
      .peer_to_peer = peer_to_peer,
      .shared_memory = variable("NCCL_SHM_DISABLE") != "1",
      .multi_node_nvlink = peer_to_peer && !falls_back && variable("NCCL_MNNVL_ENABLE") != "0",
      .infiniband = cluster().host_of(gpu).infiniband && !falls_back && variable("NCCL_IB_DISABLE") != "1" &&
                    strcasecmp(network.c_str(), "Socket") != 0,
      .is_reachable = !bootstrap_interface()->leads_nowhere(),
  };
}

bool joined_by_fabric(const Capabilities& a, const Capabilities& b) {
  return a.host_hash != b.host_hash && a.multi_node_nvlink && b.multi_node_nvlink &&
         cluster().host_of(a.gpu).nvlink_domain != 0 && joined_by_nvlink(a.gpu, b.gpu);
}

Route route_between(const Capabilities& from, const Capabilities& to) {
  const auto over = [&](Medium medium) { return Route{medium, from.gpu, to.gpu}; };
  if (from.host_hash == to.host_hash) {
    if (from.gpu == to.gpu) return over(Medium::memory);
    if (from.peer_to_peer && to.peer_to_peer && joined_by_nvlink(from.gpu, to.gpu))
      return over(Medium::nvlink);
    if (from.shared_memory && to.shared_memory) return over(Medium::pcie);
  }
  if (joined_by_fabric(from, to)) return over(Medium::nvlink);
  return over(from.infiniband && to.infiniband ? Medium::infiniband : Medium::socket);
}

Nodes nodes_around(const Meeting& meeting, int rank) {
  const auto members = meeting.members();
  const auto share_a_node = [](const Member& a, const Member& b) {
    return a.capabilities.host_hash == b.capabilities.host_hash ||
           joined_by_fabric(a.capabilities, b.capabilities);
  };
  const Member& self = members[rank];
  Nodes nodes;
  bool has_other_hosts = false;
  for (auto each = members.begin(); each != members.end(); ++each) {
    if (std::none_of(members.begin(), each, [&](const Member& other) { return share_a_node(*each, other); }))
      ++nodes.count;
    if (&*each == &self) nodes.local_rank = nodes.local_ranks;
    if (share_a_node(*each, self)) ++nodes.local_ranks;
    has_other_hosts |= each->capabilities.host_hash != self.capabilities.host_hash;
  }
  nodes.multi_node_nvlink = has_other_hosts && nodes.local_ranks > 1 && self.capabilities.multi_node_nvlink &&
                            cluster().host_of(self.capabilities.gpu).nvlink_domain != 0;
  return nodes;
}

bool reduces_in_switch(const Meeting& meeting, int rank, std::size_t bytes) {
  constexpr std::size_t least_bytes = 65536;
  return cluster().gpu.architecture >= 90 && cluster().gpu.nvlinks > 0 && bytes >= least_bytes &&
         meeting.member(rank).capabilities.peer_to_peer && nodes_around(meeting, rank).local_ranks > 2;
}

bool finds_a_rail(const Meeting& meeting, int from, int to, bool for_collectives) {
  const auto rails_beside = [&](int rank) {
    std::set<int> rails;
    for (const Member& each : meeting.members()) {
      if (each.capabilities.host_hash == meeting.member(rank).capabilities.host_hash)
        rails.insert(cluster().nvml_index(each.capabilities.gpu));
    }
    return rails;
  };
  const std::set<int> near = rails_beside(from);
  if (!for_collectives) return near.contains(cluster().nvml_index(meeting.member(to).capabilities.gpu));
  return std::ranges::any_of(rails_beside(to), [&](int rail) { return near.contains(rail); });
}

void log_connection(const Meeting& meeting, int rank, int ordinal, Connection connection) {
  const Capabilities& from = meeting.member(connection.from).capabilities;
  const Capabilities& to = meeting.member(connection.to).capabilities;
  const std::string ends = fmt::format("{}[{}] -> {}[{}]", connection.from, cluster().nvml_index(from.gpu),
                                       connection.to, cluster().nvml_index(to.gpu));
  const int index = connection.for_collectives ? 0 : 1;
  const bool sends = rank == connection.from;
  const Medium medium = route_between(from, to).medium;

  const char* network = cluster().libfabric ? "Libfabric" : medium == Medium::socket ? "Socket" : "IB";
  // Only a network connection is logged by its receiver too.
  if (medium == Medium::infiniband || medium == Medium::socket) {
    log_info(
        ordinal,
        fmt::format("Channel 00/{} : {} [{}] via NET/{}{}", index, ends, sends ? "send" : "receive",
                    fmt::format("{}/{}{}", network,
                                medium == Medium::socket ? 0 : cluster().nvml_index((sends ? from : to).gpu),
                                medium == Medium::socket ? "" : "/GDRDMA"),
                    connection.for_collectives ? "" : "/Shared"),
        "NET");
  } else if (sends && connection.in_switch) {
    log_info(
        ordinal,
        fmt::format("NVLS comm {:#x} headRank {} nHeads {}", meeting.id(), rank, meeting.members().size()),
        "NVLS");
  } else if (sends && medium == Medium::nvlink) {
    const char* kind = nodes_around(meeting, rank).multi_node_nvlink ? "MNNVL" : "CUMEM";
    log_info(ordinal, fmt::format("Channel 00/{} : {} via P2P/{}", index, ends, kind), "P2P");
  } else if (sends && medium == Medium::pcie) {
    log_info(ordinal, fmt::format("Channel 00 : {} via SHM/direct/direct", ends), "SHM");
  }
}

}  // namespace mndiag::simulator
