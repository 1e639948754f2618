#include "orchestrator/transport/addresses.hpp"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <net/if.h>

#include <array>
#include <bit>
#include <memory>

#include "orchestrator/system/subprocess.hpp"
#include "results/model/text.hpp"

namespace mndiag::transport {
namespace {

const in_addr& ipv4_of(const sockaddr* address) {
  return reinterpret_cast<const sockaddr_in*>(address)->sin_addr;
}

std::string dotted(const in_addr& address) {
  std::array<char, INET_ADDRSTRLEN> text{};
  return inet_ntop(AF_INET, &address, text.data(), text.size());
}

}  // namespace

std::vector<NetworkAddress> own_addresses() {
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) return {};
  const std::unique_ptr<ifaddrs, decltype(&freeifaddrs)> owner(first, freeifaddrs);
  std::vector<NetworkAddress> addresses;
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    const bool usable = (entry->ifa_flags & (IFF_UP | IFF_LOOPBACK)) == IFF_UP;
    if (!usable || entry->ifa_addr == nullptr || entry->ifa_addr->sa_family != AF_INET) continue;
    addresses.push_back({entry->ifa_name, dotted(ipv4_of(entry->ifa_addr)),
                         std::popcount(ipv4_of(entry->ifa_netmask).s_addr)});
  }
  return addresses;
}

std::string own_login_address() {
  const std::string connection = os::environment_variable("SSH_CONNECTION");
  const auto parts = words(connection);
  return parts.size() == 4 ? std::string(parts[2]) : "";
}

std::string source_address_for(const std::string& destination) {
  sockaddr_in address{.sin_family = AF_INET, .sin_port = htons(9)};
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  // Connecting a datagram socket only looks up the route.
  const os::Descriptor probe(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  const bool routed = inet_pton(AF_INET, destination.c_str(), &address.sin_addr) == 1 &&
                      connect(probe.get(), generic, size) == 0 &&
                      getsockname(probe.get(), generic, &size) == 0;
  return routed ? dotted(address.sin_addr) : "";
}

}  // namespace mndiag::transport
