#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

#include "orchestrator/system/descriptor.hpp"

namespace mndiag::agent {

struct LinesRead {
  std::uint64_t bytes = 0;  // Up to the end of the last whole line.
  bool out_of_time = false;
};

// Gives each whole line of what `read` delivers to `take`, until `read` returns zero or less, or `take`
// false. Overlong lines are cut.
LinesRead read_whole_lines(const std::function<long(char* buffer, std::size_t size)>& read,
                           const std::function<bool(std::string_view)>& take, os::Clock::time_point deadline);

}  // namespace mndiag::agent
