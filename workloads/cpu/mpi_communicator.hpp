#pragma once

#include "workloads/device/communicator.hpp"

namespace mndiag::workload::cpu {

// Operations run on the stream's thread and are polled, so that they can be given up.
std::unique_ptr<Communicator> join_mpi(const Membership& membership);

}  // namespace mndiag::workload::cpu
