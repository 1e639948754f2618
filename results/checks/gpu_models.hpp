#pragma once

#include "results/model/inventory.hpp"

namespace mndiag::checks {

// What every board of a model has. Cards whose NVLinks depend on a bridge are not listed.
struct GpuModel {
  std::string_view pci_device_id;
  int nvlinks = 0;                // Which join it to every other GPU of its host.
  bool pcie_carries_data = true;  // Beside a Grace processor, PCIe is a narrow link for control alone.
};

// An empty one for a model that is not listed.
GpuModel model_of(const DeviceInfo& gpu);

}  // namespace mndiag::checks
