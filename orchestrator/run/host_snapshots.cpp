#include "orchestrator/run/host_snapshots.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "results/model/text.hpp"

namespace mndiag {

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

std::string state_lines(const HostSnapshot& snapshot) {
  std::string lines;
  for (const auto& [info, health] : snapshot.gpus) {
    const std::string name =
        info.pci_bus_id.empty() ? std::to_string(info.id) : driver_address(info.pci_bus_id) + ".0";
    // The driver also withholds healthy GPUs, such as from a login that is confined to another job.
    const char* state = contains(health.lost, "GPU is lost") ? "is lost to the driver" : "cannot be read";
    if (!health.lost.empty())
      lines += printable(fmt::format("GPU {} {}: {}", name, state, health.lost)) + "\n";
    if (!info.recovery_action.empty())
      lines += printable(fmt::format("GPU {} needs recovery: {}", name, info.recovery_action)) + "\n";
  }
  return lines;
}

std::string process_line(const JobProcess& process) {
  std::string name = process.name;
  std::ranges::replace(name, ' ', '_');
  return printable(fmt::format("job process pid={} rank={} state={} name={} waits_in={}", process.pid,
                               process.rank ? std::to_string(*process.rank) : "-", process.state, name,
                               process.waits_in)) +
         "\n";
}

bool is_log_name(std::string_view name) {
  return !name.empty() && name.size() < 32 &&
         name.find_first_not_of("abcdefghijklmnopqrstuvwxyz-") == std::string_view::npos;
}

}  // namespace mndiag
