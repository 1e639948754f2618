// What the readers of a host's logs have in common. Times are seconds since 1970, by the host's clock.
#pragma once

#include <functional>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "orchestrator/system/descriptor.hpp"

namespace mndiag::agent {

struct LogEntry {
  double time = 0;
  std::string_view program;  // "kernel", or a daemon's name.
  std::string_view message;
};

struct LogQuery {
  double since = 0;
  double until = std::numeric_limits<double>::infinity();
  std::string cursor;  // From an earlier reading of the same log. It overrules `since`.
  os::Clock::time_point deadline = os::Clock::time_point::max();
  std::function<void(const LogEntry&)> take;
};

struct LogReading {
  bool readable = false;
  std::string problem;  // Why it is not, or why a part is missing. Empty for a log that does not exist.
  std::string cursor;
  double reaches_back_to = 0;  // The log has nothing from before this.
};

double wall_time();
// The time at which the kernel's own stamps are zero.
double boot_time();
// As 2026-01-31T02:00:00.000000+01:00.
std::string local_stamp(double time);

// A line as syslog (RFC 3164 or 5424, or with an RFC 3339 stamp), Fabric Manager or IMEX writes it. A missing
// year is the one that puts the line last before `written`. The last two name no program.
std::optional<LogEntry> parse_log_line(std::string_view line, double written);

}  // namespace mndiag::agent
