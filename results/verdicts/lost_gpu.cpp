#include "results/verdicts/lost_gpu.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace mndiag {

bool means_gpu_is_lost(std::string_view nvml_error) {
  return std::ranges::any_of(std::array{15, 16, 999}, [&](int code) {
    return nvml_error.ends_with(fmt::format("(NVML error {})", code));
  });
}

}  // namespace mndiag
