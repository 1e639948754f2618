#pragma once

#include <array>
#include <ctime>
#include <string>

namespace mndiag::agent {

// Now, in the host's own zone. The default is as 2026-01-31T03:00:00+0100.
inline std::string local_time_text(const char* format = "%FT%T%z") {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  localtime_r(&now, &parts);
  std::array<char, 64> text{};
  return {text.data(), std::strftime(text.data(), text.size(), format, &parts)};
}

}  // namespace mndiag::agent
