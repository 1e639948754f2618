#pragma once

#include "results/model/assignment.hpp"
#include "workloads/device/device.hpp"

namespace mndiag::workload::cuda {

// The UUIDs of the GPUs that CUDA can see.
std::vector<std::string> list_devices();

// As 2.28.9. It touches no GPU.
std::string nccl_version();

// Opens the assigned GPU, and hides those that are not part of the run if CUDA has not yet been called.
std::unique_ptr<Device> open_device(const Assignment& assignment);

}  // namespace mndiag::workload::cuda
