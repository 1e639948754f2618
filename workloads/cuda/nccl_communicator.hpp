#pragma once

#include "workloads/device/communicator.hpp"

namespace mndiag::workload::cuda {

std::string nccl_invitation();
// Non-blocking: whatever NCCL has to wait for is waited for through `membership.wait`.
std::unique_ptr<Communicator> join_nccl(const Membership& membership);

}  // namespace mndiag::workload::cuda
