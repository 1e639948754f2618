#include "workloads/cuda/check.hpp"

#include <fmt/format.h>

#include "workloads/device/error.hpp"

namespace mndiag::workload::cuda {
namespace {

ErrorSource source_of(cudaError_t status) {
  switch (status) {
    case cudaErrorMemoryAllocation:
    case cudaErrorInitializationError:
    case cudaErrorOperatingSystem:
    case cudaErrorMapBufferObjectFailed:
    case cudaErrorPeerAccessUnsupported:
    case cudaErrorTooManyPeers:
    case cudaErrorMpsConnectionFailed:
    case cudaErrorMpsRpcFailure:
    case cudaErrorMpsServerNotReady:
    case cudaErrorMpsMaxClientsReached:
    case cudaErrorMpsMaxConnectionsReached:
    case cudaErrorStubLibrary:
    case cudaErrorInsufficientDriver:
    case cudaErrorCallRequiresNewerDriver:
    case cudaErrorNoDevice:
    case cudaErrorNoKernelImageForDevice:
    case cudaErrorUnsupportedPtxVersion:
    case cudaErrorJitCompilerNotFound:
    case cudaErrorNotPermitted:
    case cudaErrorNotSupported:
    case cudaErrorSystemNotReady:
    case cudaErrorSystemDriverMismatch:
    case cudaErrorCompatNotSupportedOnDevice: return ErrorSource::prerequisite;
    case cudaErrorDevicesUnavailable: return ErrorSource::foreign_process;
    case cudaErrorNvlinkUncorrectable: return ErrorSource::link;
    // These say that a call was wrong, which is nothing against the hardware.
    case cudaErrorInvalidValue:
    case cudaErrorInvalidConfiguration:
    case cudaErrorInvalidResourceHandle:
    case cudaErrorStreamCaptureUnsupported:
    case cudaErrorStreamCaptureInvalidated: return ErrorSource::software;
    default: break;
  }
  constexpr int contained = 226;  // cudaErrorContained, which CUDA names from 12.8 on.
  return static_cast<int>(status) == contained ? ErrorSource::link : ErrorSource::device;
}

// After a fault during execution, every later call fails as well.
bool context_is_lost() {
  static_cast<void>(cudaGetLastError());
  const cudaError_t status = cudaStreamQuery(cudaStreamPerThread);
  return status != cudaSuccess && status != cudaErrorNotReady;
}

}  // namespace

void throw_if_context_is_lost(std::string_view call) {
  if (context_is_lost()) check(cudaStreamQuery(cudaStreamPerThread), call);
}

void check(cudaError_t status, std::string_view call) {
  if (status == cudaSuccess) return;
  throw DeviceError(
      source_of(status),
      fmt::format("{}: {} (CUDA error {})", call, cudaGetErrorString(status), static_cast<int>(status)),
      context_is_lost());
}

void check(cublasStatus_t status, std::string_view call) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  throw_if_context_is_lost(call);
  ErrorSource source = ErrorSource::prerequisite;
  if (status == CUBLAS_STATUS_INVALID_VALUE) source = ErrorSource::software;
  if (status == CUBLAS_STATUS_EXECUTION_FAILED || status == CUBLAS_STATUS_INTERNAL_ERROR) {
    source = ErrorSource::device;
  }
  throw DeviceError(source, fmt::format("{}: {}", call, cublasGetStatusString(status)));
}

void check(ncclResult_t status, std::string_view call, ncclComm_t communicator) {
  if (status == ncclSuccess || status == ncclInProgress) return;
  throw_if_context_is_lost(call);
  const bool misuse = status == ncclInvalidArgument || status == ncclInvalidUsage;
  const char* detail = ncclGetLastError(communicator);
  throw DeviceError(
      misuse ? ErrorSource::software : ErrorSource::communication,
      fmt::format("{}: {}{}{}", call, ncclGetErrorString(status), *detail != 0 ? ": " : "", detail));
}

bool finished(cudaError_t status, std::string_view call) {
  if (status == cudaErrorNotReady) return false;
  check(status, call);
  return true;
}

}  // namespace mndiag::workload::cuda
