// One check for each API. Each throws a DeviceError that names the call and says where the fault lies.
#pragma once

#include <cublas_v2.h>
#include <cuda_runtime_api.h>
#include <nccl.h>

#include <memory>
#include <string_view>
#include <type_traits>

#include "workloads/device/buffer.hpp"

namespace mndiag::workload::cuda {

void check(cudaError_t status, std::string_view call);
void check(cublasStatus_t status, std::string_view call);
// ncclInProgress is not an error.
void check(ncclResult_t status, std::string_view call, ncclComm_t communicator = nullptr);

// The libraries hide a lost context behind codes of their own; the runtime's code says more.
void throw_if_context_is_lost(std::string_view call);

// For the query calls: whether the work is done.
bool finished(cudaError_t status, std::string_view call);

template <auto Destroy>
struct Release {
  template <class Handle>
  void operator()(Handle handle) const noexcept {
    if (!unwinding()) static_cast<void>(Destroy(handle));
  }
};

template <class Handle, auto Destroy>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Release<Destroy>>;

}  // namespace mndiag::workload::cuda
