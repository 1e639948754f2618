#include "workloads/cpu/cpu_device.hpp"

#include <cblas.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "results/model/text.hpp"
#include "workloads/cpu/cpu_stream.hpp"
#include "workloads/cpu/host_memory.hpp"
#include "workloads/cpu/interface_traffic.hpp"
#include "workloads/cpu/mpi_communicator.hpp"
#include "workloads/device/error.hpp"

namespace mndiag::workload::cpu {
namespace {

[[noreturn]] void throw_unavailable(std::string_view call) {
  throw DeviceError(ErrorSource::prerequisite, fmt::format("{}: {}", call, std::strerror(errno)));
}

// Takes over `file`, which is -1 for private memory.
Buffer map_memory(int file, std::size_t bytes) {
  void* data = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                    file < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED, file, 0);
  if (data == MAP_FAILED) throw_unavailable("mmap");
  return {{data, bytes}, [file, bytes](void* memory) {
            munmap(memory, bytes);
            if (file >= 0) close(file);
          }};
}

// mpirun passes its parameters on in the environment.
bool mpi_is_held_to_tcp() {
  const auto parameter = [](const char* name) {
    return std::string_view(std::getenv(name) != nullptr ? std::getenv(name) : "");
  };
  const auto is_plain = [](std::string_view btl) {
    return btl == "self" || btl == "vader" || btl == "sm" || btl == "tcp";
  };
  return parameter("OMPI_MCA_pml") == "ob1" &&
         std::ranges::all_of(split(parameter("OMPI_MCA_btl"), ','), is_plain) &&
         contains(parameter("OMPI_MCA_btl"), "tcp");
}

class CpuDevice final : public Device {
 public:
  explicit CpuDevice(const Assignment& assignment) : on_host_(assignment.host_devices.size()) {
    const auto on_host = static_cast<int>(assignment.host_devices.size());
    const auto free_bytes =
        static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) / on_host / 4);
    properties_ = {.free_bytes = free_bytes,
                   .is_host = true,
                   .gemm_side = 256,
                   .transfer_bytes = 1U << 20U,
                   .number_types = {NumberType::fp64, NumberType::fp32},
                   // OpenBLAS may cut its sums to the size of the cache.
                   .arithmetic = fmt::format("{} {}", openblas_get_config(), sysconf(_SC_LEVEL2_CACHE_SIZE))};
    // MPI does not say which network it uses, so that is known only where there is no choice.
    if (assignment.ranks > on_host)
      transport_.between_hosts = {assignment.host_has_rdma && !mpi_is_held_to_tcp() ? Path::unknown
                                                                                    : Path::socket};
    transport_.shared_memory = on_host > 1;
  }

  [[nodiscard]] const DeviceProperties& properties() const override { return properties_; }

  [[nodiscard]] Dictionary library_versions() const override {
    return {{"openblas", std::string(words(openblas_get_config()).at(1))}};
  }

  std::size_t available_bytes() override { return available_host_bytes() / on_host_; }
  Buffer allocate(std::size_t bytes, Memory /*memory*/) override { return map_memory(-1, bytes); }
  std::unique_ptr<StreamEvent> make_event() override { return cpu::make_event(); }

  bool idle() override {
    return std::ranges::all_of(queues_, [](const std::weak_ptr<TaskQueue>& entry) {
      const auto queue = entry.lock();
      return !queue || queue->idle() || queue->waits_for_peers;
    });
  }

  bool can_map(const std::string& /*peer_uuid*/) override { return true; }

  FabricSupport fabric_support() override { return {}; }

  SharedBuffer allocate_shared(std::size_t bytes, Sharing sharing) override {
    if (sharing == Sharing::none) return {map_memory(-1, bytes), ""};
    const int file = memfd_create("mndiag", MFD_CLOEXEC);
    if (file < 0 || ftruncate(file, static_cast<off_t>(bytes)) != 0) throw_unavailable("memfd_create");
    return {map_memory(file, bytes), fmt::format("/proc/{}/fd/{}", getpid(), file)};
  }

  Buffer open_shared(const std::string& handle, std::size_t bytes, Sharing /*sharing*/) override {
    const int file = open(handle.c_str(), O_RDWR | O_CLOEXEC);
    // The likeliest cause is that the peer has died.
    if (file < 0)
      throw DeviceError(ErrorSource::link, fmt::format("opening a peer's memory: {}", std::strerror(errno)));
    return map_memory(file, bytes);
  }

  std::unique_ptr<Multicast> multicast(std::size_t /*bytes*/, int /*members*/, const std::string& /*handle*/,
                                       Sharing /*sharing*/) override {
    throw DeviceError(ErrorSource::software, "a CPU has no multicast");
  }

  std::string invite() override { return ""; }
  std::unique_ptr<Communicator> join(const Membership& membership) override { return join_mpi(membership); }
  Transport transport() override { return transport_; }
  void forget_transport() override {}
  void watch_adapters() override { traffic_.emplace(); }
  std::vector<std::string> adapters_used() override {
    return traffic_ ? traffic_->busiest() : std::vector<std::string>();
  }

 private:
  std::unique_ptr<Stream> create_stream(Priority priority, Tap* tap) override {
    auto stream = std::make_unique<CpuStream>(priority, tap);
    std::erase_if(queues_, [](const auto& queue) { return queue.expired(); });
    queues_.push_back(stream->queue());
    return stream;
  }

  std::size_t on_host_;
  DeviceProperties properties_;
  Transport transport_;
  std::optional<InterfaceTraffic> traffic_;
  std::vector<std::weak_ptr<TaskQueue>> queues_;
};

}  // namespace

std::unique_ptr<Device> open_device(const Assignment& assignment) {
  return std::make_unique<CpuDevice>(assignment);
}

}  // namespace mndiag::workload::cpu
