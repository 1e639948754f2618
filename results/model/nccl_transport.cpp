#include "results/model/nccl_transport.hpp"

#include <algorithm>

#include "results/model/text.hpp"

namespace mndiag {
namespace {

Path network_path(std::string_view plugin, const Transport& transport) {
  const auto is_one_of = [&](std::initializer_list<std::string_view> names) {
    return std::ranges::any_of(names, [&](std::string_view name) { return plugin.starts_with(name); });
  };
  if (is_one_of({"Socket"})) return Path::socket;
  if (is_one_of({"AWS Libfabric", "Libfabric", "OFI"}))
    return transport.libfabric_over_tcp ? Path::socket : Path::rdma;
  return is_one_of({"IB", "gIB", "SHARP", "SPCX", "NCCL RDMA"}) || contains(plugin, "/GDRDMA")
             ? Path::rdma
             : Path::unknown;
}

// Empty if the line lacks the marker.
std::string_view words_after(std::string_view marker, std::string_view line) {
  const std::size_t at = line.find(marker);
  return at == std::string_view::npos ? "" : line.substr(at + marker.size());
}

int number_after(std::string_view marker, std::string_view line) {
  const std::string_view rest = words_after(marker, line);
  return static_cast<int>(parse_integer(rest.substr(0, rest.find(' '))).value_or(0));
}

// As in NET/IB/2/GDRDMA. A device that NCCL has fused from two has a number that its list lacks.
void note_adapter(std::string_view via, Transport& transport) {
  const auto pieces = split(via, '/');
  const auto known = transport.net_devices.find(pieces.size() > 2 ? std::string(trim(pieces[2])) : "");
  if (known == transport.net_devices.end()) return;
  for (const auto port : split(known->second, '+')) {
    if (std::ranges::count(transport.adapters, port) == 0) transport.adapters.emplace_back(port);
  }
}

// P2P/MNNVL is also said of two GPUs of one host, so it does not show NVLink between hosts.
void read_connection(std::string_view via, Transport& transport) {
  if (via.starts_with("P2P/")) {
    transport.peer_to_peer = true;
  } else if (via.starts_with("SHM") || via.starts_with("direct shared memory")) {
    transport.shared_memory = true;
  } else if (via.starts_with("NET/") || via.starts_with("COLLNET/")) {
    add_path_between_hosts(network_path(words_after("/", via), transport), transport);
    note_adapter(via, transport);
  }
}

}  // namespace

Dictionary net_devices_in(std::string_view line) {
  constexpr std::size_t most = 256;
  const bool has_sockets = contains(line, "NET/Socket");
  Dictionary devices;
  std::size_t ports = 0;
  if (!has_sockets && !contains(line, "NET/IB")) return devices;
  // NCCL 2.20 to 2.23 lists the ports that it merged as "[1]={[1] mlx5_1:1/IB, [2] mlx5_2:1/IB}".
  std::string number;
  bool is_merged = false;
  for (std::string_view item : words(words_after(": Using ", line.substr(0, line.find("OOB"))), " ;")) {
    const std::size_t close = item.starts_with('[') ? item.find(']') : std::string_view::npos;
    if (close == std::string_view::npos && !is_merged) continue;
    if (!is_merged) number = item.substr(1, close - 1);
    is_merged |= contains(item, "={");
    const std::string_view name = item.substr(close + 1, 68);
    // A port's number may be followed by its rail and its plane.
    const std::size_t colon = name.find(':');
    if (parse_integer(number) && colon != std::string_view::npos && ++ports <= most) {
      std::string& known = devices[number];
      known += (known.empty() ? "" : "+") +
               printable(name.substr(0, has_sockets ? colon : name.find_first_of(":/", colon + 1)));
    }
    is_merged &= !item.ends_with('}');
  }
  return devices;
}

void read_nccl_log_line(std::string_view line, Transport& transport) {
  if (Dictionary devices = net_devices_in(line); !devices.empty()) transport.net_devices = std::move(devices);
  if (contains(line, "Channel ") || contains(line, "Ring ") || contains(line, "CollNet "))
    read_connection(words_after(" via ", line), transport);
  if (contains(line, "NVLS comm "))
    transport.peer_to_peer = true;  // A reduction in the switch logs no connection.
  if (const auto network = words_after("NCCL INFO Using network ", line); !network.empty()) {
    transport.network = network_path(network, transport);
    transport.has_fast_network = transport.network != Path::socket;
  }
  if (const auto chosen = words_after("NET/OFI Selected ", line); !chosen.empty()) {
    const std::string_view provider = words_after("rovider is ", chosen);
    transport.libfabric_over_tcp = provider.starts_with("tcp") || provider.starts_with("sockets");
  }
  if (const auto interface = words_after(": Using ", words_after("NCCL INFO Bootstrap", line));
      !interface.empty())
    transport.bootstrap = printable(trim(interface.substr(0, interface.find('<')).substr(0, 100)));
  if (const int nodes = number_after(" nNodes ", line); nodes > 0) {
    transport.nodes = nodes;
    transport.ranks_in_nvlink_domain = contains(line, " MNNVL 1") ? number_after(" localRanks ", line) : 0;
  }
}

void add_path_between_hosts(Path path, Transport& transport) {
  if (std::ranges::count(transport.between_hosts, path) == 0) transport.between_hosts.push_back(path);
}

}  // namespace mndiag
