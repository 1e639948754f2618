#include <cuda_runtime_api.h>

#include "workloads/cuda/cuda_device.hpp"
#include "workloads/program/program.hpp"

int main(int argc, char** argv) {
  return mndiag::workload::run_program({.cuda_major = CUDART_VERSION / 1000,
                                        .list_devices = mndiag::workload::cuda::list_devices,
                                        .open_device = mndiag::workload::cuda::open_device,
                                        .nccl_version = mndiag::workload::cuda::nccl_version},
                                       {argv + 1, argv + argc});
}
