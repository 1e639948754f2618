#pragma once

#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <system_error>

#include "workloads/cuda/check.hpp"

namespace mndiag::acceptance {

// Memory on another GPU, which a child process owns, just as a rank's peer is another process.
// Construct it before the first CUDA call, since CUDA does not survive a fork.
class PeerBuffer {
 public:
  PeerBuffer(int ordinal, std::size_t bytes) {
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends.data()) != 0 || (owner_ = fork()) < 0) {
      throw std::system_error(errno, std::generic_category(), "cannot start the peer's process");
    }
    const bool is_owner = owner_ == 0;
    close(ends[is_owner ? 0 : 1]);
    socket_ = ends[is_owner ? 1 : 0];
    if (is_owner) std::exit(lend_until_closed(ordinal, bytes));
  }
  PeerBuffer(const PeerBuffer&) = delete;
  PeerBuffer& operator=(const PeerBuffer&) = delete;

  ~PeerBuffer() {
    mapping_.reset();
    close(socket_);
    waitpid(owner_, nullptr, 0);
  }

  // Maps it for the current device.
  void* map() {
    cudaIpcMemHandle_t handle{};
    if (read(socket_, &handle, sizeof handle) <= 0) throw std::runtime_error("the peer offered no memory");
    void* data = nullptr;
    workload::cuda::check(cudaIpcOpenMemHandle(&data, handle, cudaIpcMemLazyEnablePeerAccess),
                          "cudaIpcOpenMemHandle");
    mapping_.reset(data);
    return data;
  }

 private:
  [[nodiscard]] int lend_until_closed(int ordinal, std::size_t bytes) const try {
    constexpr std::size_t ipc_block = std::size_t{2} << 20U;
    workload::cuda::check(cudaSetDevice(ordinal), "cudaSetDevice");
    void* data = nullptr;
    workload::cuda::check(cudaMalloc(&data, (bytes + ipc_block - 1) / ipc_block * ipc_block), "cudaMalloc");
    const workload::cuda::Owned<void*, cudaFree> owned(data);
    cudaIpcMemHandle_t handle{};
    workload::cuda::check(cudaIpcGetMemHandle(&handle, data), "cudaIpcGetMemHandle");
    const bool lent = write(socket_, &handle, sizeof handle) > 0 && read(socket_, &handle, 1) == 0;
    return lent ? EXIT_SUCCESS : EXIT_FAILURE;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "on the peer GPU: %s\n", error.what());
    return EXIT_FAILURE;
  }

  pid_t owner_ = -1;
  int socket_ = -1;
  workload::cuda::Owned<void*, cudaIpcCloseMemHandle> mapping_;
};

}  // namespace mndiag::acceptance
