#include <fmt/format.h>

#include <algorithm>

#include "orchestrator/operations/doctor/checks.hpp"

namespace mndiag::doctor {
namespace {

constexpr std::uint64_t mebibyte = 1U << 20U;
constexpr std::uint64_t gibibyte = 1U << 30U;

std::string memory_text(std::uint64_t bytes) {
  if (bytes >= 10 * gibibyte) return fmt::format("{} GiB", bytes / gibibyte);
  return bytes >= mebibyte ? fmt::format("{} MiB", bytes / mebibyte) : fmt::format("{} KiB", bytes >> 10U);
}

bool is_the_head(const Checkup& found, const Examined& host) {
  return host.address && found.head_address && host.address->address == found.head_address->address;
}

}  // namespace

Results interfaces(const Checkup& found) {
  // If no host gets through, a firewall may admit only Open MPI's own ports. The MPI job decides that.
  const bool some_get_through = std::ranges::any_of(found.hosts, [&](const Examined& host) {
    return host.setup && host.address && !is_the_head(found, host) && host.setup->call_back_error.empty();
  });
  const bool only_the_head = std::ranges::all_of(found.hosts, [](const Examined& host) {
    return host.problem || transport::is_local_host(host.choice.name);
  });
  return for_each_host(found, [&](const Examined& host) {
    if (only_the_head) return passed("not needed: there is no host but the head");
    if (!found.interfaces_chosen_by.empty()) return passed("left to " + found.interfaces_chosen_by);
    if (!host.address || !found.head_address) {
      return warned(host.address
                        ? "the head has no IPv4 route to the hosts, so Open MPI will try every interface"
                        : "it has no IPv4 address of its own, so Open MPI will try every interface",
                    "If launches hang, on the head: export OMPI_MCA_oob_tcp_if_include=NETWORK "
                    "OMPI_MCA_btl_tcp_if_include=NETWORK");
    }
    const std::string chosen = found.networks.empty() ? host.address->interface : fmt::format("{}, in {}", host.address->interface, found.networks);
    if (host.setup->call_back_error.empty()) return passed(chosen);
    return (some_get_through ? failed : warned)(
        fmt::format("{}; it cannot connect to the head at {}: {}", chosen, found.head_address->address,
                    host.setup->call_back_error),
        fmt::format("Check 'ip route get {0}' and 'sudo nft list ruleset'. To let it in, on the head: sudo "
                    "iptables -I INPUT -p tcp -s {1} -j ACCEPT",
                    found.head_address->address, host.address->address));
  });
}

Results locked_memory(const Checkup& found) {
  return for_each_host(found, [](const Examined& host) {
    const auto limit = host.setup->lockable_bytes;
    if (!limit) return passed("unlimited");
    if (host.inventory->active_ports.empty())
      return passed(memory_text(*limit) + ", which will do without RDMA");
    return (*limit < gibibyte ? failed : warned)(
        fmt::format("limited to {}, and RDMA locks the memory that it uses", memory_text(*limit)),
        "echo '* - memlock unlimited' | sudo tee /etc/security/limits.d/memlock.conf. Where sshd does not "
        "use PAM, set LimitMEMLOCK=infinity with: sudo systemctl edit ssh");
  });
}

Results shared_memory(const Checkup& found) {
  const std::string enlarge =
      "Remove what is stale in /dev/shm, or: sudo mount -o remount,size=50% /dev/shm. Start a container with "
      "--shm-size=1g.";
  return for_each_host(found, [&](const Examined& host) {
    const transport::HostSetup& setup = *host.setup;
    if (!setup.shm_error.empty())
      return failed("/dev/shm cannot be written to: " + setup.shm_error,
                    "sudo mount -o remount,rw /dev/shm && sudo chmod 1777 /dev/shm");
    if (setup.shm_bytes == 0) return passed("its size is not limited");
    const std::size_t ranks =
        host.choice.devices.empty() ? host.inventory->devices.size() : host.choice.devices.size();
    const std::uint64_t needed = std::max<std::size_t>(ranks, 1) * (found.has_gpus() ? 32 : 8) * mebibyte;
    const std::string free = fmt::format("/dev/shm has {} free", memory_text(setup.shm_free_bytes));
    if (setup.shm_free_bytes < needed)
      return failed(fmt::format("{}, and its ranks need {}", free, memory_text(needed)), enlarge);
    if (found.has_gpus() && setup.shm_free_bytes < gibibyte)
      return warned(free + ", and NCCL is advised 1 GiB", enlarge);
    return passed(fmt::format("/dev/shm has room, of {}", memory_text(setup.shm_bytes)));
  });
}

}  // namespace mndiag::doctor
