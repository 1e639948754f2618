#pragma once

#include "results/model/assignment.hpp"
#include "workloads/device/device.hpp"

namespace mndiag::workload::cpu {

std::unique_ptr<Device> open_device(const Assignment& assignment);

}  // namespace mndiag::workload::cpu
