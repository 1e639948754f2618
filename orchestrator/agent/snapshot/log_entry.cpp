#include "orchestrator/agent/snapshot/log_entry.hpp"

#include <fmt/format.h>

#include <cmath>
#include <ctime>

#include "results/logs/stamp.hpp"
#include "results/model/regex.hpp"
#include "results/model/text.hpp"

namespace mndiag::agent {
namespace {

double seconds_on(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return static_cast<double>(time.tv_sec) + (static_cast<double>(time.tv_nsec) / 1e9);
}

std::tm local_fields(double time) {
  const auto whole = static_cast<std::time_t>(time);
  std::tm fields{};
  localtime_r(&whole, &fields);
  return fields;
}

// A date without a year is the latest that is not long after the file was `written`.
std::optional<double> take_time(TextCursor& cursor, double written) {
  constexpr double day = 24 * 3600;
  const auto stamp = read_stamp(cursor);
  if (!stamp) return std::nullopt;
  const double wall = wall_time_near(*stamp, written + day - (365 * day / 2));
  return wall - stamp->utc_offset_s.value_or(local_utc_offset(wall - local_utc_offset(wall)));
}

// What follows the time: "HOST PROGRAM[PID]: ", or RFC 5424's "HOST PROGRAM PID ID DATA ".
std::optional<LogEntry> entry_after_time(double time, std::string_view rest, bool is_rfc_5424) {
  static const RE2 plain(R"( +\S+ ([^\s\[:]+)(?:\[\d+\])?: ?)", RE2::Latin1);
  static const RE2 structured(R"( \S+ (\S+) \S+ \S+ (?:-|(?:\[[^\]]*\])+) ?(?:\xEF\xBB\xBF)?)", RE2::Latin1);
  re2::StringPiece message = for_re2(rest);
  re2::StringPiece program;
  if (!RE2::Consume(&message, is_rfc_5424 ? structured : plain, &program)) return std::nullopt;
  return LogEntry{time, {program.data(), program.size()}, {message.data(), message.size()}};
}

}  // namespace

double wall_time() { return seconds_on(CLOCK_REALTIME); }

double boot_time() { return wall_time() - seconds_on(CLOCK_MONOTONIC); }

std::string local_stamp(double time) {
  const std::tm at = local_fields(time);
  const long minutes = std::abs(at.tm_gmtoff) / 60;
  return fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}.{:06}{}{:02}:{:02}", at.tm_year + 1900,
                     at.tm_mon + 1, at.tm_mday, at.tm_hour, at.tm_min, at.tm_sec,
                     std::min(std::lround((time - std::floor(time)) * 1e6), 999999L),
                     at.tm_gmtoff < 0 ? '-' : '+', minutes / 60, minutes % 60);
}

std::optional<LogEntry> parse_log_line(std::string_view line, double written) {
  if (line.ends_with('\r')) line.remove_suffix(1);
  TextCursor cursor{line};
  if (cursor.skip("[")) {
    const auto time = take_time(cursor, written);
    return time && cursor.skip("]") ? std::optional(LogEntry{.time = *time, .message = trim(cursor.rest)})
                                    : std::nullopt;
  }
  if (cursor.skip("<") && cursor.number()) cursor.skip(">");
  const bool is_rfc_5424 = cursor.skip("1 ");
  const auto time = take_time(cursor, written);
  return time ? entry_after_time(*time, cursor.rest, is_rfc_5424) : std::nullopt;
}

}  // namespace mndiag::agent
