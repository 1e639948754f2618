#include "orchestrator/agent/job_gpus.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "orchestrator/system/subprocess.hpp"
#include "results/model/failure.hpp"
#include "results/model/ranges.hpp"
#include "results/model/text.hpp"

namespace mndiag::agent {
namespace {

// The unconfined ids of the visible GPUs. Slurm's numbers follow gres.conf, which need not be in the PCI
// order that nvidia-smi uses, so they are the second choice.
std::vector<int> unconfined_ids(const Inventory& inventory, const std::vector<int>& granted,
                                std::vector<std::string> addresses) {
  std::ranges::sort(addresses);
  std::vector<int> ids;
  for (const auto& device : inventory.devices) {
    const auto found = std::ranges::find_if(
        addresses,
        [own = lower_case(device.pci_bus_id)](const auto& address) { return own.ends_with(address); });
    if (found == addresses.end()) return granted;
    ids.push_back(static_cast<int>(found - addresses.begin()));
  }
  return ids;
}

void renumber(Inventory& inventory, const std::vector<int>& ids) {
  for (auto& device : inventory.devices) {
    device.id = ids.at(device.id);
    for (int& peer : device.nvlink_peers) peer = ids.at(peer);
  }
}

}  // namespace

std::vector<int> gpus_of_own_job() {
  std::string list = os::environment_variable("SLURM_STEP_GPUS");
  if (list.empty()) list = os::environment_variable("SLURM_JOB_GPUS");
  try {
    return list.empty() ? std::vector<int>{} : parse_device_ids(list);
  } catch (const CannotProceed&) {
    return {};
  }
}

std::vector<std::string> addresses_of_all_gpus() {
  std::vector<std::string> addresses;
  std::error_code absent;
  for (const auto& gpu : std::filesystem::directory_iterator("/proc/driver/nvidia/gpus", absent))
    addresses.push_back(lower_case(gpu.path().filename().string()));
  return addresses;
}

void keep_job_gpus(Inventory& inventory, const std::vector<int>& granted,
                   std::vector<std::string> all_addresses) {
  auto& devices = inventory.devices;
  const std::size_t listed = devices.size();
  if (granted.empty() || listed == 0) return;
  if (listed == granted.size())
    return renumber(inventory, unconfined_ids(inventory, granted, std::move(all_addresses)));

  const auto is_foreign = [&](int id) { return !std::ranges::binary_search(granted, id); };
  std::erase_if(devices, [&](const DeviceInfo& device) { return is_foreign(device.id); });
  for (auto& device : devices) std::erase_if(device.nvlink_peers, is_foreign);
  if (devices.size() == granted.size()) return;
  devices.clear();
  inventory.driver_error = fmt::format("a GPU is missing: Slurm gave the job {}, and the driver lists {}",
                                       fold_device_ids(granted), count_of(listed, "GPU"));
}

}  // namespace mndiag::agent
