#include "orchestrator/operations/repair/host_use.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "orchestrator/run/preparation.hpp"
#include "orchestrator/system/signals.hpp"
#include "results/model/text.hpp"
#include "results/verdicts/lost_gpu.hpp"

namespace mndiag {

HostUse use_in(const Inventory& inventory, const std::vector<std::string>& ignored_processes) {
  constexpr std::string_view driver_not_loaded = "(NVML error 9)";
  HostUse use;
  if (contains(inventory.driver_error, "(NVML error ") &&
      !inventory.driver_error.ends_with(driver_not_loaded))
    use.hidden_by = inventory.driver_error;
  const auto counts = [&](const GpuProcess& process) { return !is_ignored(process, ignored_processes); };
  for (const auto& device : inventory.devices) {
    use.is_busy |= !device.reserved_by.empty() || std::ranges::any_of(device.processes, counts);
    if (!device.unreadable.empty() && !means_gpu_is_lost(device.unreadable))
      use.hidden_by = fmt::format("GPU {} cannot be read: {}", device.id, device.unreadable);
  }
  return use;
}

HostUse survey_use(RunRequest request) {
  request.hosts.resize(1);
  EventLoop loop;
  Fleet fleet(loop, {request.hosts.front().name}, request.access, Seconds(request.stall_seconds));
  fleet.on_tick = [] {
    if (interruption() != 0) throw CannotProceed(interruption_by(interruption()));
  };
  fleet.connect();
  if (const auto& problem = fleet.problem(0)) {
    if (problem->stage == Stage::connection) return {};
    throw CannotProceed({*problem});
  }
  // The driver comes last, as it may hang.
  for (const Backend backend : {Backend::cpu, Backend::cuda}) {
    request.expect.backend = backend;
    const Inventories found = take_inventories(fleet, request);
    if (found.hosts.empty()) return {.hidden_by = found.problems.at(0).message};
    HostUse use = use_in(found.hosts.front().inventory, request.expect.ignored_processes);
    if (use.is_busy || !use.hidden_by.empty()) return use;
  }
  return {};
}

}  // namespace mndiag
