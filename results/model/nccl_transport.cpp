#include "results/model/nccl_transport.hpp"

#include <algorithm>

#include "results/model/text.hpp"

namespace mndiag {
namespace {

Path network_path(std::string_view plugin) {
  if (plugin.starts_with("Socket")) return Path::socket;
  for (const std::string_view rdma :
       {"IB", "AWS Libfabric", "Libfabric", "OFI", "gIB", "SHARP", "SPCX", "NCCL RDMA"}) {
    if (plugin.starts_with(rdma)) return Path::rdma;
  }
  return contains(plugin, "/GDRDMA") ? Path::rdma : Path::unknown;
}

}  // namespace

void read_nccl_log_line(std::string_view line, Transport& transport) {
  constexpr std::string_view choice = "NCCL INFO Using network ";
  if (const std::size_t at = line.find(choice); at != std::string_view::npos)
    transport.has_fast_network = !line.substr(at + choice.size()).starts_with("Socket");

  constexpr std::string_view marker = " via ";
  const std::size_t start = line.find(marker);
  if (start == std::string_view::npos || !(contains(line, "Channel ") || contains(line, "CollNet "))) return;
  const std::string_view via = line.substr(start + marker.size());

  const auto between_hosts = [&](Path path) {
    if (std::ranges::count(transport.between_hosts, path) == 0) transport.between_hosts.push_back(path);
  };
  if (via.starts_with("P2P/MNNVL")) {
    between_hosts(Path::nvlink);
  } else if (via.starts_with("P2P/")) {
    transport.peer_to_peer = true;
  } else if (via.starts_with("SHM") || via.starts_with("direct shared memory")) {
    transport.shared_memory = true;
  } else if (via.starts_with("NET/") || via.starts_with("COLLNET/")) {
    between_hosts(network_path(via.substr(via.find('/') + 1)));
  }
}

}  // namespace mndiag
