#include "workloads/cuda/cuda_device.hpp"

#include <cublasLt.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <cstdlib>

#include "workloads/cuda/cuda_stream.hpp"
#include "workloads/cuda/fabric_memory.hpp"
#include "workloads/cuda/nccl_communicator.hpp"
#include "workloads/cuda/nccl_log.hpp"
#include "workloads/device/handle_text.hpp"

namespace mndiag::workload::cuda {
namespace {

// As NVML writes it.
std::string uuid_text(const cudaUUID_t& uuid) {
  const std::string hex = handle_to_text(uuid);
  return fmt::format("GPU-{}-{}-{}-{}-{}", hex.substr(0, 8), hex.substr(8, 4), hex.substr(12, 4),
                     hex.substr(16, 4), hex.substr(20));
}

// CUDA numbers GPUs in an order of its own, so only a UUID identifies one.
std::vector<std::string> uuids_by_ordinal() {
  int count = 0;
  try {
    check(cudaGetDeviceCount(&count), "cudaGetDeviceCount");
  } catch (const DeviceError& error) {
    // No one GPU has been touched yet. An unknown error here usually means that nvidia_uvm is not loaded.
    throw DeviceError(ErrorSource::prerequisite, error.what());
  }
  std::vector<std::string> uuids;
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    cudaDeviceProp properties{};
    check(cudaGetDeviceProperties(&properties, ordinal), "cudaGetDeviceProperties");
    uuids.push_back(uuid_text(properties.uuid));
  }
  return uuids;
}

int nccl_version_code() {
  int code = 0;
  check(ncclGetVersion(&code), "ncclGetVersion");
  return code;
}

// It is the code that counts: a newer GPU may be running what was compiled for an older one.
bool kernels_have_bulk_copies() {
  cudaFuncAttributes attributes{};
  check(cudaFuncGetAttributes(&attributes,
                              kernels::cuda_entry_point(kernels::Kernel(kernels::BulkCopy{}).index())),
        "cudaFuncGetAttributes");
  return attributes.ptxVersion >= 90;
}

int attribute_of(int ordinal, cudaDeviceAttr name) {
  int value = 0;
  check(cudaDeviceGetAttribute(&value, name, ordinal), "cudaDeviceGetAttribute");
  return value;
}

std::vector<NumberType> number_types_of(int ordinal) {
  using enum NumberType;
  const int architecture = 10 * attribute_of(ordinal, cudaDevAttrComputeCapabilityMajor) +
                           attribute_of(ordinal, cudaDevAttrComputeCapabilityMinor);
  if (architecture < 80) return {fp64, fp32, fp16};
  if (architecture < 89) return {fp64, fp32, tf32, bf16, fp16};
  return {fp64, fp32, tf32, bf16, fp16, fp8};
}

int numa_node_of([[maybe_unused]] int ordinal) {
  int node = -1;
#if CUDART_VERSION >= 12020
  if (cudaDeviceGetAttribute(&node, cudaDevAttrHostNumaId, ordinal) != cudaSuccess)
    static_cast<void>(cudaGetLastError());
#endif
  return node;
}

DeviceProperties read_properties(int ordinal) {
  DeviceProperties properties;
  const int multiprocessors = attribute_of(ordinal, cudaDevAttrMultiProcessorCount);
  std::size_t total_bytes = 0;
  check(cudaMemGetInfo(&properties.free_bytes, &total_bytes), "cudaMemGetInfo");
  properties.multiprocessors = static_cast<unsigned>(multiprocessors);
  // 4096 and 256 MiB on every data-centre GPU; less on a small one.
  properties.gemm_side =
      static_cast<int>(std::clamp(std::bit_ceil(32 * properties.multiprocessors), 64U, 4096U));
  properties.transfer_bytes = std::min(std::bit_floor(total_bytes / 128), std::size_t{256} << 20U);
  properties.number_types = number_types_of(ordinal);
  properties.arithmetic = fmt::format("cuBLAS {} on {} SMs", cublasLtGetVersion(), multiprocessors);
  properties.numa_node = numa_node_of(ordinal);
  properties.has_bulk_copies = kernels_have_bulk_copies();
  // A kernel of NCCL's looks at the abort flag once in 10,000 polls, and before 2.26 once in a million.
  properties.time_to_abort = std::chrono::milliseconds(nccl_version_code() >= 22600 ? 15 : 1500);
  return properties;
}

// A kernel's first launch would otherwise load it, and loading waits for kernels that are running.
void load_kernels() {
  for (std::size_t index = 0; index < std::variant_size_v<kernels::Kernel>; ++index) {
    cudaFuncAttributes attributes{};
    check(cudaFuncGetAttributes(&attributes, kernels::cuda_entry_point(index)), "cudaFuncGetAttributes");
  }
}

class CudaDevice final : public Device {
 public:
  explicit CudaDevice(const std::string& uuid) : uuids_(uuids_by_ordinal()), ordinal_(ordinal_of(uuid)) {
    if (ordinal_ < 0)
      throw DeviceError(ErrorSource::prerequisite, fmt::format("CUDA does not list {}", uuid));
    check(cudaSetDevice(ordinal_), "cudaSetDevice");
    properties_ = read_properties(ordinal_);
    load_kernels();
  }

  [[nodiscard]] const DeviceProperties& properties() const override { return properties_; }

  [[nodiscard]] Dictionary library_versions() const override {
    int runtime = 0;
    check(cudaRuntimeGetVersion(&runtime), "cudaRuntimeGetVersion");
    return {{"cuda", fmt::format("{}.{}", runtime / 1000, runtime % 1000 / 10)}, {"nccl", nccl_version()}};
  }

  std::size_t available_bytes() override {
    std::size_t free_bytes = 0;
    std::size_t total_bytes = 0;
    check(cudaMemGetInfo(&free_bytes, &total_bytes), "cudaMemGetInfo");
    return free_bytes;
  }

  Buffer allocate(std::size_t bytes, Memory memory) override {
    void* data = nullptr;
    if (memory == Memory::pinned) {
      check(cudaHostAlloc(&data, bytes, cudaHostAllocMapped), "cudaHostAlloc");
      return {{data, bytes}, cudaFreeHost};
    }
    check(cudaMalloc(&data, bytes), "cudaMalloc");
    return {{data, bytes}, cudaFree};
  }

  std::unique_ptr<StreamEvent> make_event() override { return cuda::make_event(); }

  bool idle() override {
    return std::ranges::all_of(
        streams_, [](cudaStream_t stream) { return finished(cudaStreamQuery(stream), "cudaStreamQuery"); });
  }

  bool can_map(const std::string& peer_uuid) override {
    const int peer = ordinal_of(peer_uuid);
    if (peer < 0 || peer == ordinal_) return false;
    int possible = 0;
    check(cudaDeviceCanAccessPeer(&possible, ordinal_, peer), "cudaDeviceCanAccessPeer");
    return possible != 0;
  }

  FabricSupport fabric_support() override { return Fabric(ordinal_).support(); }

  SharedBuffer allocate_shared(std::size_t bytes, Sharing sharing) override {
    if (sharing == Sharing::none) return {allocate(bytes, Memory::device), ""};
    if (sharing != Sharing::peer)
      return Fabric(ordinal_).allocate(bytes, sharing == Sharing::fabric_host_memory);
    // An IPC handle exposes whole 2 MiB blocks, which small allocations would share.
    constexpr std::size_t block = std::size_t{2} << 20U;
    Buffer buffer = allocate((bytes + block - 1) / block * block, Memory::device);
    buffer.bytes = bytes;
    cudaIpcMemHandle_t handle{};
    check(cudaIpcGetMemHandle(&handle, buffer.data), "cudaIpcGetMemHandle");
    return {std::move(buffer), handle_to_text(handle)};
  }

  Buffer open_shared(const std::string& handle, std::size_t bytes, Sharing sharing) override {
    if (sharing != Sharing::peer) return Fabric(ordinal_).open(handle, bytes);
    void* data = nullptr;
    check(cudaIpcOpenMemHandle(&data, handle_from_text<cudaIpcMemHandle_t>(handle),
                               cudaIpcMemLazyEnablePeerAccess),
          "cudaIpcOpenMemHandle");
    return {{data, bytes}, cudaIpcCloseMemHandle};
  }

  std::unique_ptr<Multicast> multicast(std::size_t bytes, int members, const std::string& handle,
                                       Sharing sharing) override {
    return Fabric(ordinal_).multicast(bytes, members, handle, sharing);
  }

  std::string invite() override { return nccl_invitation(); }
  std::unique_ptr<Communicator> join(const Membership& membership) override try {
    auto communicator = join_nccl(membership);
    nccl_log_.note_joined(membership);
    return communicator;
  } catch (const DeviceError& error) {
    const std::string interface = nccl_log_.transport().bootstrap;
    if (error.source() != ErrorSource::communication || interface.empty()) throw;
    throw DeviceError(error.source(), fmt::format("{}; NCCL bootstraps over {}", error.what(), interface),
                      error.context_lost());
  }
  Transport transport() override { return nccl_log_.transport(); }
  void forget_transport() override { nccl_log_.forget(); }

 private:
  std::unique_ptr<Stream> create_stream(Priority priority, Tap* tap) override {
    return cuda::make_stream(*this, streams_, priority, tap);
  }

  [[nodiscard]] int ordinal_of(const std::string& uuid) const {
    const auto found = std::ranges::find(uuids_, uuid);
    return found == uuids_.end() ? -1 : static_cast<int>(found - uuids_.begin());
  }

  NcclLog nccl_log_;
  std::vector<std::string> uuids_;
  int ordinal_;
  DeviceProperties properties_;
  StreamSet streams_;
};

}  // namespace

std::string nccl_version() {
  const int code = nccl_version_code();
  return fmt::format("{}.{}.{}", code / 10000, code % 10000 / 100, code % 100);
}

std::vector<std::string> list_devices() { return uuids_by_ordinal(); }

std::unique_ptr<Device> open_device(const Assignment& assignment) {
  // Its own comes first, because CUDA drops whatever is listed after a GPU that it cannot find.
  std::vector<std::string> visible{assignment.device().uuid};
  for (const auto& neighbour : assignment.host_devices) {
    if (std::ranges::count(visible, neighbour.uuid) == 0) visible.push_back(neighbour.uuid);
  }
  setenv("CUDA_VISIBLE_DEVICES", fmt::format("{}", fmt::join(visible, ",")).c_str(), 1);
  // With the default of eight hardware queues, a stream that waits can hold up an unrelated one.
  setenv("CUDA_DEVICE_MAX_CONNECTIONS", "32", 0);
  // These would have cuBLAS compute in another type than the one under test.
  for (const char* name :
       {"NVIDIA_TF32_OVERRIDE", "CUBLAS_EMULATE_SINGLE_PRECISION", "CUBLAS_EMULATE_DOUBLE_PRECISION"})
    unsetenv(name);
  return std::make_unique<CudaDevice>(assignment.device().uuid);
}

}  // namespace mndiag::workload::cuda
