#include "orchestrator/operations/repair/host_use.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "orchestrator/run/preparation.hpp"
#include "orchestrator/system/signals.hpp"
#include "results/model/text.hpp"

namespace mndiag::repair {

HostUse use_in(const Inventory& inventory, const std::vector<std::string>& ignored_processes) {
  HostUse use;
  if (inventory.driver_fault != DriverFault::none && inventory.driver_fault != DriverFault::absent)
    use.hidden_by = inventory.driver_error;
  const auto counts = [&](const GpuProcess& process) { return !is_ignored(process, ignored_processes); };
  for (const auto& device : inventory.devices) {
    use.is_busy |= !device.reserved_by.empty() || std::ranges::any_of(device.processes, counts);
    if (!device.unreadable.empty() && !device.is_lost())
      use.hidden_by = fmt::format("GPU {} cannot be read: {}", device.id, device.unreadable);
  }
  return use;
}

HostUse survey_use(run::RunRequest request) {
  request.hosts.resize(1);
  os::EventLoop loop;
  run::Fleet fleet(loop, {request.hosts.front().name}, request.access, os::Seconds(request.stall_seconds));
  fleet.on_tick = [] {
    if (os::interruption() != 0) throw CannotProceed(interruption_by(os::interruption()));
  };
  fleet.connect();
  if (const auto& problem = fleet.problem(0)) {
    if (problem->stage == Stage::connection) return {};
    throw CannotProceed({*problem});
  }
  // The driver comes last, as it may hang.
  for (const Backend backend : {Backend::cpu, Backend::cuda}) {
    request.expect.backend = backend;
    const run::Inventories found = run::take_inventories(fleet, request);
    if (found.hosts.empty()) return {.hidden_by = found.problems.at(0).message};
    HostUse use = use_in(found.hosts.front().inventory, request.expect.ignored_processes);
    if (use.is_busy || !use.hidden_by.empty()) return use;
  }
  return {};
}

}  // namespace mndiag::repair
