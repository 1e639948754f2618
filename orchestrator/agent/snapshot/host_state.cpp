#include "orchestrator/agent/snapshot/host_state.hpp"

#include <fmt/format.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>

#include <algorithm>
#include <array>

#include "orchestrator/agent/gpu_driver.hpp"
#include "orchestrator/system/machine.hpp"
#include "results/model/text.hpp"

namespace mndiag::agent {

std::string imex_channel_listing(const std::filesystem::path& root) {
  const std::string folder = "dev/nvidia-caps-imex-channels/";
  std::error_code absent;
  if (!exists(root / folder, absent)) {
    return exists(root / "etc/nvidia-imex/nodes_config.cfg", absent)
               ? fmt::format("ls: cannot access '/{}': No such file or directory\n", folder)
               : "";
  }
  std::string listing;
  for (const auto& channel : std::filesystem::directory_iterator(root / folder, absent))
    listing += "/" + folder + printable(channel.path().filename().string()) + "\n";
  return listing;
}

std::vector<std::string> own_addresses() {
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) return {};
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> list(first, freeifaddrs);
  std::vector<std::string> addresses;
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    std::array<char, NI_MAXHOST> text{};
    if (entry->ifa_addr == nullptr || (entry->ifa_flags & IFF_LOOPBACK) != 0) continue;
    const socklen_t size = entry->ifa_addr->sa_family == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6);
    if (getnameinfo(entry->ifa_addr, size, text.data(), text.size(), nullptr, 0, NI_NUMERICHOST) == 0 &&
        !contains(text.data(), "%"))
      addresses.emplace_back(text.data());
  }
  return addresses;
}

std::vector<DeviceInfo> present_gpus() {
  Inventory inventory;
  read_gpus(inventory);
  return inventory.devices;
}

}  // namespace mndiag::agent
