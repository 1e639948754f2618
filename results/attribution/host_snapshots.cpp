#include "results/attribution/host_snapshots.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "results/model/text.hpp"

namespace mndiag::attribution {

double epoch_time(std::chrono::system_clock::time_point time) {
  return std::chrono::duration<double>(time.time_since_epoch()).count();
}

HostClock clock_of(const HostSnapshot& snapshot, double asked, double answered) {
  return {snapshot.booted, snapshot.utc_offset,
          snapshot.now - std::clamp(snapshot.now, asked, std::max(asked, answered))};
}

std::vector<std::string> aliases_of(const HostSnapshot& snapshot) {
  std::vector<std::string> aliases = snapshot.addresses;
  aliases.push_back(snapshot.hostname);
  return aliases;
}

void add_addresses(Analysis& analysis, const std::map<std::string, std::vector<std::string>>& aliases) {
  std::map<std::string, std::optional<std::string>> owners;
  for (const auto& [host, names] : aliases) {
    for (const auto& name : names) {
      auto& owner = owners.try_emplace(name, host).first->second;
      if (owner != host) owner.reset();
    }
  }
  for (const auto& [name, owner] : owners) {
    if (owner && !aliases.contains(name)) analysis.add_address(name, *owner);
  }
}

std::string driver_address(const std::string& bus_id) {
  constexpr std::size_t length = 10;
  const std::string address = lower_case(bus_id.substr(0, bus_id.find('.')));
  return address.substr(address.size() - std::min(address.size(), length));
}

std::vector<Fact> facts_about_gpus(const HostSnapshot& snapshot) {
  std::vector<Fact> facts;
  for (const auto& gpu : snapshot.gpus) {
    if (!gpu.is_lost() || gpu.pci_bus_id.empty()) continue;
    const std::string address = driver_address(gpu.pci_bus_id);
    facts.push_back(
        {.rule = "gpu-fallen-off-bus",
         .text = printable(fmt::format("GPU {}.0 is lost to the driver: {}", address, gpu.unreadable)),
         .device = address});
  }
  for (const auto& gpu : snapshot.gpus) {
    if (!gpu.is_lost() || !gpu.pci_bus_id.empty()) continue;
    facts.push_back({.rule = "gpu-lost",
                     .text = fmt::format("the driver cannot reach GPU {}: GPU is lost", gpu.id),
                     .device = fmt::format("GPU {}", gpu.id)});
  }
  return facts;
}

Fact fact_about(const JobProcess& process) {
  std::string name = printable(process.name);
  std::ranges::replace(name, ' ', '_');
  Fact fact{
      .rule = "process-stuck",
      .text = printable(fmt::format("job process pid={} rank={} state={} name={} waits_in={}", process.pid,
                                    process.rank.value_or(0), process.state, name, process.waits_in)),
      .rank = process.rank,
      .pid = process.pid};
  const bool waits_for_storage = std::ranges::any_of(
      std::array{"nfs", "rpc_", "lustre", "ptlrpc", "cl_sync", "gpfs", "cxi", "fuse", "request_wait_answer"},
      [&](const char* part) { return contains(process.waits_in, part); });
  if (process.state != "D") {
    fact.rule = "process-stopped";
    fact.detail = name;
  } else if (waits_for_storage) {
    fact.rule = "process-waits-for-storage";
    fact.detail = printable(process.waits_in);
  }
  return fact;
}

Fact fact_about(const LiveRank& rank) {
  return {.rule = "process-running",
          .text = fmt::format("job process pid={} rank={}", rank.pid, rank.rank),
          .rank = rank.rank,
          .pid = rank.pid};
}

Fact fact_of_no_answer(const std::string& host) {
  return {.rule = "host-unreachable",
          .text = fmt::format("host {} could not be reached for its logs", host),
          .peer = host};
}

bool is_log_name(std::string_view name) {
  return !name.empty() && name.size() < 32 &&
         name.find_first_not_of("abcdefghijklmnopqrstuvwxyz-") == std::string_view::npos;
}

}  // namespace mndiag::attribution
