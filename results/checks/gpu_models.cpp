#include "results/checks/gpu_models.hpp"

#include <algorithm>
#include <array>

namespace mndiag::checks {

GpuModel model_of(const DeviceInfo& gpu) {
  // The ids are those in the README of NVIDIA's open kernel modules.
  static constexpr auto models = std::to_array<GpuModel>({
      {"20b0", 12},         // A100 SXM4 40 GB
      {"20b2", 12},         // A100 SXM4 80 GB
      {"20f3", 8},          // A800 SXM4 80 GB
      {"2324", 8},          // H800 SXM
      {"2330", 18},         // H100 SXM
      {"2335", 18},         // H200 SXM
      {"2342", 0, false},   // GH200
      {"2348", 0, false},   // GH200 144 GB
      {"2901", 18},         // B200
      {"2941", 18, false},  // GB200
      {"3182", 18},         // B300 SXM
      {"31c2", 18, false},  // GB300
  });
  const auto* found = std::ranges::find(models, gpu.pci_device_id, &GpuModel::pci_device_id);
  return found == models.end() ? GpuModel{} : *found;
}

}  // namespace mndiag::checks
