// How a simulated call or a piece of device work fails.
#pragma once

#include <driver_types.h>
#include <fmt/format.h>

#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

namespace mndiag::simulator {

// The runtime and the driver API give their errors the same numbers, so the core uses the runtime's names.
// This one has had its name only since CUDA 12.8.
inline constexpr auto error_contained = static_cast<cudaError_t>(226);

// What a correct program can meet as well: a planted fault, a missing prerequisite, a lack of memory.
struct Failure : std::runtime_error {
  explicit Failure(cudaError_t error, const std::string& reason = "")
      : std::runtime_error(reason), code(error) {}
  cudaError_t code;
};

// A rule that the program broke. Whoever catches it reports it.
struct Violation : Failure {
  using Failure::Failure;
};

template <class... Arguments>
void require(bool kept, cudaError_t code, fmt::format_string<Arguments...> rule, Arguments&&... arguments) {
  if (!kept) throw Violation(code, fmt::format(rule, std::forward<Arguments>(arguments)...));
}

inline void require(bool kept, std::string_view rule) { require(kept, cudaErrorInvalidValue, "{}", rule); }

// The place where a call puts its result.
template <class T>
T& output(T* pointer) {
  require(pointer != nullptr, "the pointer for the result is null");
  return *pointer;
}

// Writes to standard error and to the state folder's `violations`.
void report_violation(std::string_view where, std::string_view rule);

// For use in a catch block: reports the exception unless it is a mere Failure, and returns its code.
cudaError_t handle_exception(std::string_view where);

}  // namespace mndiag::simulator
