// The narrow interface that workloads are written against, with a cuda and a cpu implementation.
//
// Nothing here blocks on the device: callers poll, so that they can always be halted. Failures are thrown as
// DeviceError. Releasing a resource can block for ever on a device that is stuck, so whatever is destroyed
// while an exception unwinds is abandoned instead, and left to the end of the process.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "results/model/vocabulary.hpp"
#include "workloads/device/buffer.hpp"
#include "workloads/device/communicator.hpp"
#include "workloads/device/multicast.hpp"
#include "workloads/device/stream.hpp"

namespace mndiag::workload {

enum class Memory {
  device,
  pinned,  // Host memory that kernels can reach at the same address.
};

enum class Priority { normal, high };

struct DeviceProperties {
  unsigned multiprocessors = 1;
  std::size_t free_bytes = 0;
  bool is_host = false;  // Its memory and its clock are the host's.
  // Sizes that load the device fully without making one operation last long.
  int gemm_side = 0;
  std::size_t transfer_bytes = 0;
  std::vector<NumberType> number_types;
  std::string
      arithmetic;      // Devices of one model for which this is equal give the same products, bit for bit.
  int numa_node = -1;  // The host's nearest. Negative if it has no such nodes.
  bool has_bulk_copies = false;
  std::chrono::duration<double> time_to_abort{0};  // For each operation that a communicator has enqueued.
};

// Who can open a buffer: nobody, a device of the same host, or one of the same NVLink domain.
enum class Sharing { none, peer, fabric, fabric_host_memory };

struct FabricSupport {
  bool handles = false;
  bool multicast = false;  // Between hosts it needs `handles` too.
  bool multicast_by_copy_engine = false;
  bool multicast_by_bulk_copy = false;
  bool host_memory = false;
};

// Device memory, and the text with which another rank opens it. Those that did must close it first.
struct SharedBuffer {
  Buffer buffer;
  std::string handle;
};

class Device {
 public:
  virtual ~Device() = default;

  [[nodiscard]] virtual const DeviceProperties& properties() const = 0;
  // The versions of the libraries in use, by name.
  [[nodiscard]] virtual Dictionary library_versions() const = 0;

  // The most that this rank could allocate and use now. A CPU device has its share of the host's.
  virtual std::size_t available_bytes() = 0;

  // The contents are undefined.
  virtual Buffer allocate(std::size_t bytes, Memory memory) = 0;
  virtual std::unique_ptr<StreamEvent> make_event() = 0;
  std::unique_ptr<Stream> make_stream(Priority priority = Priority::normal) {
    return create_stream(priority, tap_);
  }
  // Whether every stream has finished its work, abandoned streams too.
  virtual bool idle() = 0;

  // Whether this device can map the memory of another on the same host.
  virtual bool can_map(const std::string& peer_uuid) = 0;
  virtual FabricSupport fabric_support() = 0;
  virtual SharedBuffer allocate_shared(std::size_t bytes, Sharing sharing) = 0;
  virtual Buffer open_shared(const std::string& handle, std::size_t bytes, Sharing sharing) = 0;
  // Creates one if `handle` is empty.
  virtual std::unique_ptr<Multicast> multicast(std::size_t bytes, int members, const std::string& handle,
                                               Sharing sharing) = 0;

  // One member makes the invitation, and all join with it.
  virtual std::string invite() = 0;
  virtual std::unique_ptr<Communicator> join(const Membership& membership) = 0;
  // The paths that the communicators have used, since the last call to forget them.
  virtual Transport transport() = 0;
  virtual void forget_transport() = 0;
  // Those of the latest communicator, or else since watch_adapters(). None if that cannot be told.
  virtual std::vector<std::string> adapters_used() { return transport().adapters; }
  virtual void watch_adapters() {}

  // Applies to streams made afterwards.
  void install(Tap& tap) { tap_ = &tap; }

 private:
  virtual std::unique_ptr<Stream> create_stream(Priority priority, Tap* tap) = 0;

  Tap* tap_ = nullptr;
};

}  // namespace mndiag::workload
