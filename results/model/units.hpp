// Durations and sizes as people write them, in any letter case.
#pragma once

#include <optional>
#include <string_view>

namespace mndiag {

inline constexpr double seconds_in_a_day = 86'400;

// In seconds, from 500ms, 90s, 10m, 1.5h, 2d, 1w, "10 minutes" or 1h30m. A bare number counts in `bare_unit`.
std::optional<double> parse_duration(std::string_view text, double bare_unit = 1);

// In bytes. K, M, G and T count in 1,024s, with or without B or iB, as they do for Slurm.
std::optional<double> parse_size(std::string_view text, double bare_unit = 1);

}  // namespace mndiag
