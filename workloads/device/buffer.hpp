#pragma once

#include <cstddef>
#include <exception>
#include <functional>
#include <memory>

#include "kernels/types.hpp"

namespace mndiag::workload {

// Whether a destructor should abandon its resource instead of releasing it; see device.hpp.
inline bool unwinding() { return std::uncaught_exceptions() > 0; }

// A view of memory that a device can reach. The host may touch it only if it is pinned.
struct Region {
  void* data = nullptr;
  std::size_t bytes = 0;

  template <class T>
  [[nodiscard]] T* as() const {
    return static_cast<T*>(data);
  }
  [[nodiscard]] kernels::Quad* quads() const { return as<kernels::Quad>(); }
  [[nodiscard]] std::size_t quad_count() const { return bytes / sizeof(kernels::Quad); }
  [[nodiscard]] Region part(std::size_t offset, std::size_t length) const {
    return {as<std::byte>() + offset, length};
  }
  [[nodiscard]] Region first(std::size_t length) const { return part(0, length); }
};

// Owns a Region. All work on it must have finished before it is destroyed.
class Buffer : public Region {
 public:
  Buffer() = default;
  Buffer(Region region, std::function<void(void*)> release)
      : Region(region), owner_(region.data, [release = std::move(release)](void* memory) {
          if (!unwinding()) release(memory);
        }) {}

 private:
  std::unique_ptr<void, std::function<void(void*)>> owner_;
};

}  // namespace mndiag::workload
