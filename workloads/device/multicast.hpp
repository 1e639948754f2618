#pragma once

#include <string>

#include "workloads/device/buffer.hpp"

namespace mndiag::workload {

// A buffer on each of several devices, which kernels reach all at once. One member creates it, and the others
// open its handle. Every member must have called add_device() before any calls bind(), which would wait for
// ever otherwise. The creator destroys it last.
class Multicast {
 public:
  virtual ~Multicast() = default;

  [[nodiscard]] virtual std::string handle() const = 0;
  virtual void add_device() = 0;
  virtual void bind() = 0;

  // For the multicast kernels and for copies into it.
  [[nodiscard]] virtual Region everywhere() const = 0;
  // This device's own buffer.
  [[nodiscard]] virtual Region local() const = 0;
};

}  // namespace mndiag::workload
