// Opaque handles travel between ranks as hexadecimal text.
#pragma once

#include <fmt/ranges.h>

#include <charconv>
#include <span>
#include <string>

#include "workloads/device/error.hpp"

namespace mndiag::workload {

template <class Handle>
std::string handle_to_text(const Handle& handle) {
  return fmt::format(
      "{:02x}", fmt::join(std::span(reinterpret_cast<const unsigned char*>(&handle), sizeof handle), ""));
}

template <class Handle>
Handle handle_from_text(const std::string& text) {
  Handle handle{};
  auto* bytes = reinterpret_cast<unsigned char*>(&handle);
  bool valid = text.size() == 2 * sizeof handle;
  for (std::size_t i = 0; valid && i < sizeof handle; ++i) {
    const char* digits = text.data() + 2 * i;
    valid = std::from_chars(digits, digits + 2, bytes[i], 16).ptr == digits + 2;
  }
  if (!valid) throw DeviceError(ErrorSource::software, "a peer sent a malformed handle");
  return handle;
}

}  // namespace mndiag::workload
