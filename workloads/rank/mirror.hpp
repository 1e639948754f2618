#pragma once

#include <cstring>

#include "workloads/rank/lane.hpp"

namespace mndiag::workload {

// A small struct that kernels keep in device memory, and of which each batch leaves the host a copy.
// A kernel makes the copy, since a copy engine may be busy with a long transfer.
template <class T>
class Mirror {
  static_assert(sizeof(T) % sizeof(kernels::Quad) == 0);

 public:
  explicit Mirror(Device& device)
      : value_(device.allocate(sizeof(T), Memory::device)),
        copies_(device.allocate(sizeof(T) * Lane::slots, Memory::pinned)) {}

  [[nodiscard]] T* on_device() const { return value_.as<T>(); }

  void zero(Stream& stream) const {
    stream.launch(kernels::Fill{value_.quads(), value_.quad_count(), {.common_weight = 0}});
  }

  // The slot's old copy is wiped first, so that it cannot pass for the new one.
  void publish(Stream& stream, std::size_t slot) const {
    const Region copy = copies_.part(slot * sizeof(T), sizeof(T));
    std::memset(copy.data, 0, copy.bytes);
    stream.launch(kernels::Copy{copy.quads(), value_.quads(), value_.quad_count()});
  }

  // Once the batch that published it has finished.
  [[nodiscard]] const T& read(std::size_t slot) const { return copies_.as<T>()[slot]; }

 private:
  Buffer value_;
  Buffer copies_;
};

}  // namespace mndiag::workload
