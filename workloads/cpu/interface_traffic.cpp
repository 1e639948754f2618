#include "workloads/cpu/interface_traffic.hpp"

#include <algorithm>
#include <filesystem>
#include <fstream>

namespace mndiag::workload::cpu {

std::map<std::string, std::uint64_t> InterfaceTraffic::bytes_sent() {
  namespace fs = std::filesystem;
  std::map<std::string, std::uint64_t> sent;
  std::error_code absent;
  for (const auto& interface : fs::directory_iterator("/sys/class/net", absent))
    std::ifstream(interface.path() / "statistics/tx_bytes") >> sent[interface.path().filename()];
  sent.erase("lo");
  for (const auto& adapter : fs::directory_iterator("/sys/class/infiniband", absent)) {
    for (const auto& port : fs::directory_iterator(adapter.path() / "ports", absent)) {
      std::uint64_t words = 0;
      std::ifstream(port.path() / "counters/port_xmit_data") >> words;
      sent[adapter.path().filename().string() + ":" + port.path().filename().string()] = 4 * words;
    }
  }
  return sent;
}

std::vector<std::string> InterfaceTraffic::busiest() const {
  auto sent = bytes_sent();
  std::uint64_t most = 0;
  for (auto& [name, bytes] : sent) {
    bytes -= before_.contains(name) ? std::min(before_.at(name), bytes) : bytes;
    most = std::max(most, bytes);
  }
  std::vector<std::string> names;
  for (const auto& [name, bytes] : sent) {
    if (bytes > 0 && 4 * bytes >= most) names.push_back(name);
  }
  return names;
}

}  // namespace mndiag::workload::cpu
