#include "orchestrator/agent/gpu_driver.hpp"

namespace mndiag::agent {

void read_gpus(Inventory& inventory) {
  inventory.driver_error = "this mndiag was built without a CUDA toolkit, so it cannot use a driver or GPUs";
}

std::unique_ptr<GpuMonitor> monitor_gpus(const std::vector<std::string>& /*uuids*/) { return nullptr; }

}  // namespace mndiag::agent
