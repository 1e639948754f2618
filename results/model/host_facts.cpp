#include "results/model/host_facts.hpp"

#include <algorithm>

namespace mndiag {

const PciDevice* HostHardware::pci_device(std::string_view address) const {
  const auto found = std::ranges::find(pci_devices, sysfs_pci_address(address), &PciDevice::address);
  return found == pci_devices.end() ? nullptr : &*found;
}

std::vector<const RdmaPort*> HostHardware::active_ports() const {
  std::vector<const RdmaPort*> active;
  for (const auto& port : rdma_ports) {
    if (port.is_active()) active.push_back(&port);
  }
  return active;
}

std::vector<const DeviceInfo*> HostFacts::gpus() const {
  std::vector<const DeviceInfo*> found;
  if (inventory.driver_version.empty()) return found;
  for (const auto& device : inventory.devices) {
    if (is_chosen(device)) found.push_back(&device);
  }
  return found;
}

bool HostFacts::is_chosen(const DeviceInfo& device) const {
  return chosen.empty() || std::ranges::count(chosen, device.id) > 0;
}

record::Health HostFacts::load_on(const DeviceInfo& gpu) const {
  const auto found = under_load.find(gpu.id);
  return found == under_load.end() ? record::Health{} : found->second;
}

std::vector<const HostFacts*> job_hosts(HostSpan hosts) {
  std::vector<const HostFacts*> found;
  for (const auto& host : hosts) {
    if (host.in_job && host.unexamined.empty()) found.push_back(&host);
  }
  return found;
}

}  // namespace mndiag
