// Every threshold of the reasoning. Times are in seconds.
#pragma once

#include <cstdint>

namespace mndiag::attribution {

namespace threshold {

// Clocks.
inline constexpr double clock_error = 15;  // Of any stamp, either way.
inline constexpr double bad_clock = 600;   // Allowed to a host at which the job's errors point.
inline constexpr double zone_step = 1800;
inline constexpr double widest_zones = 15 * 3600;
inline constexpr double day = 86'400;

// Distances between events.
// Links that one switch takes down. Peers that give up in turn take longer.
inline constexpr double together = 10;
// A fault this near the failure coincides; progress this much later outlived it.
inline constexpr double same_moment = 120;
inline constexpr double burst = 180;        // NVIDIA takes Xids closer than this for one incident.
inline constexpr double late_line = 300;    // A line may come this long after what it tells of.
inline constexpr double grace = 600;        // From a scheduler's first signal to its cancellation.
inline constexpr double fault_delay = 900;  // From a fault to the job's first error, or to a reboot.
inline constexpr double start_up = 1800;    // A job that lasts longer has opened its devices.
inline constexpr double long_quiet = 3600;  // A log that goes on so long after a fault makes it old.

// Counts.
inline constexpr std::uint64_t buffered_steps = 3;    // Fewer may be printed by ranks that are dying.
inline constexpr std::uint64_t buffered_lines = 200;  // Not even the ranks' buffers hold more.
inline constexpr int recurrences = 3;

// Precedences.
inline constexpr int crash_precedence = 3;
inline constexpr int set_up_precedence = 6;
inline constexpr int hardware_precedence = 8;

}  // namespace threshold

}  // namespace mndiag::attribution
