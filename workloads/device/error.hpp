#pragma once

#include <stdexcept>
#include <string>

#include "results/model/vocabulary.hpp"

namespace mndiag::workload {

// A call to the device or to its communication library failed. The message names the call and the cause.
class DeviceError : public std::runtime_error {
 public:
  DeviceError(ErrorSource source, const std::string& message, bool context_lost = false)
      : std::runtime_error(message), source_(source), context_lost_(context_lost) {}

  [[nodiscard]] ErrorSource source() const { return source_; }
  // Whether this process can no longer use the device.
  [[nodiscard]] bool context_lost() const { return context_lost_; }

 private:
  ErrorSource source_;
  bool context_lost_;
};

}  // namespace mndiag::workload
