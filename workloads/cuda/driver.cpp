#include "workloads/cuda/driver.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include "workloads/cuda/check.hpp"
#include "workloads/device/error.hpp"

namespace mndiag::workload::cuda {
namespace {

void* look_up(const char* name, int version) {
  static const auto get_address = [] {
    void* library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    return reinterpret_cast<PFN_cuGetProcAddress_v12000>(
        library != nullptr ? dlsym(library, "cuGetProcAddress_v2") : nullptr);
  }();
  void* function = nullptr;
  if (get_address != nullptr) get_address(name, &function, version, CU_GET_PROC_ADDRESS_DEFAULT, nullptr);
  return function;
}

}  // namespace

void* driver_function(const char* name, int version) {
  static const bool initialised = [] {
    const auto initialise = reinterpret_cast<PFN_cuInit_v2000>(look_up("cuInit", 2000));
    return initialise != nullptr && initialise(0) == CUDA_SUCCESS;
  }();
  return initialised ? look_up(name, version) : nullptr;
}

void check(CUresult status, std::string_view call) {
  if (status == CUDA_SUCCESS) return;
  throw_if_context_is_lost(call);
  const char* text = nullptr;
  MNDIAG_DRIVER(cuGetErrorString, 6000).attempt(status, &text);
  throw DeviceError(status == CUDA_ERROR_OUT_OF_MEMORY ? ErrorSource::prerequisite : ErrorSource::fabric,
                    fmt::format("{}: {} (CUDA error {})", call, text != nullptr ? text : "unknown",
                                static_cast<int>(status)));
}

}  // namespace mndiag::workload::cuda
