// Times as logs write them.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "results/logs/cursor.hpp"

namespace mndiag {

struct Stamp {
  // What the wall clock read, as seconds since 1970. A date without a year is placed in 2000.
  std::optional<double> wall;
  bool has_year = false;
  std::optional<int> utc_offset_s;
  std::optional<double> uptime;

  [[nodiscard]] bool empty() const { return !wall && !uptime; }
};

// Reads a date with a time of day: ISO 8601 and its looser forms, syslog's, ctime's and glog's, with month
// names in the commoner languages.
std::optional<Stamp> read_stamp(TextCursor& cursor);
std::optional<Stamp> parse_stamp(std::string_view text);
// The first time of day in the text, in seconds, with or without a date. Not a progress bar's "01:02:03<".
std::optional<double> find_time_of_day(std::string_view text);
Stamp epoch_stamp(double seconds);

// The stamp's wall time, with a missing year chosen to bring it closest to `reference`.
double wall_time_near(const Stamp& stamp, double reference);
// 2026-01-31T02:00:00, with a Z if `utc`.
std::string time_text(double seconds, bool utc);
// Of this machine's zone, at a time.
int local_utc_offset(double seconds);

}  // namespace mndiag
