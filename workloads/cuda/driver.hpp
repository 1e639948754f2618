// The driver API, loaded at run time so that the program starts on a host without a driver.
#pragma once

#include <cuda.h>
#include <cudaTypedefs.h>

#include <string_view>

#include "results/model/vocabulary.hpp"

// A driver function in the form that it had in CUDA `version`. A later version may have other parameters.
#define MNDIAG_DRIVER(function, version) \
  (::mndiag::workload::cuda::DriverCall<PFN_##function##_v##version>{#function, version})

namespace mndiag::workload::cuda {

// Null if the driver lacks it. The first call initialises the driver.
void* driver_function(const char* name, int version);

// Any failure that leaves the context alive is put down to the set-up of the fabric.
void check(CUresult status, std::string_view call);

template <class Function>
struct DriverCall {
  const char* name;
  int version;

  template <class... Arguments>
  CUresult attempt(Arguments... arguments) const {
    const auto function = reinterpret_cast<Function>(driver_function(name, version));
    return function != nullptr ? function(arguments...) : CUDA_ERROR_NOT_SUPPORTED;
  }

  template <class... Arguments>
  void operator()(Arguments... arguments) const {
    check(attempt(arguments...), name);
  }
};

}  // namespace mndiag::workload::cuda
