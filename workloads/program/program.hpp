#pragma once

#include <functional>
#include <string>
#include <vector>

#include "results/model/assignment.hpp"
#include "workloads/device/device.hpp"

namespace mndiag::workload {

struct BackEnd {
  int cuda_major = 0;
  bool streams_call_mpi = false;
  std::function<std::vector<std::string>()> list_devices;  // Empty if any rank can be a device.
  std::function<std::unique_ptr<Device>(const Assignment&)> open_device;
  std::function<std::string()> nccl_version;
};

// The workload program's main(). Its arguments are one of:
//
//   --version                  print what it was built with, as JSON
//   --nccl-version             print the version of the NCCL that it loads
//   --agent SOCKET             be a rank under mpirun, supervised by an agent
//   --agent SOCKET --probe N   test rank N's device alone
//   [WORKLOAD [PARAMETER...]]  be a rank under mpirun, and print the records
int run_program(const BackEnd& back_end, const std::vector<std::string>& arguments);

}  // namespace mndiag::workload
