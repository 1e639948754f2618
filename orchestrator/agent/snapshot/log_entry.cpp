#include "orchestrator/agent/snapshot/log_entry.hpp"

#include <fmt/format.h>

#include <cmath>
#include <ctime>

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

// Takes a date in strptime's `format` off the front of `text`.
std::optional<std::tm> take_date(std::string_view& text, const char* format) {
  const std::string front(text.substr(0, 32));
  std::tm fields{};
  const char* end = strptime(front.c_str(), format, &fields);
  if (end == nullptr) return std::nullopt;
  text.remove_prefix(static_cast<std::size_t>(end - front.c_str()));
  return fields;
}

double take_fraction(std::string_view& text) {
  if (!text.starts_with('.') && !text.starts_with(',')) return 0;
  const std::size_t end = std::min(text.find_first_not_of("0123456789", 1), text.size());
  const double fraction = parse_real("0." + std::string(text.substr(1, end - 1))).value_or(0);
  text.remove_prefix(end);
  return fraction;
}

double from_local(std::tm fields) {
  fields.tm_isdst = -1;
  return static_cast<double>(std::mktime(&fields));
}

std::optional<double> take_syslog_time(std::string_view& text, double written) {
  if (auto fields = take_date(text, "%Y-%m-%dT%H:%M:%S")) {
    const double fraction = take_fraction(text);
    const auto zone = text.starts_with(' ') ? std::nullopt : take_date(text, "%z");
    return fraction + (zone ? static_cast<double>(timegm(&*fields) - zone->tm_gmtoff) : from_local(*fields));
  }
  auto fields = take_date(text, "%b %d %H:%M:%S");
  if (!fields) return std::nullopt;
  constexpr double one_day = 24 * 3600;
  fields->tm_year = local_fields(written + one_day).tm_year;
  if (from_local(*fields) > written + one_day) --fields->tm_year;
  return from_local(*fields) + take_fraction(text);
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

int utc_offset_at(double time) { return static_cast<int>(local_fields(time).tm_gmtoff); }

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
  if (const auto fields = take_date(line, "[%b %d %Y %H:%M:%S]"))
    return LogEntry{.time = from_local(*fields), .message = trim(line)};
  if (line.starts_with('<')) line.remove_prefix(line.find('>') + 1);
  const bool is_rfc_5424 = line.starts_with("1 ");
  if (is_rfc_5424) line.remove_prefix(2);
  const auto time = take_syslog_time(line, written);
  return time ? entry_after_time(*time, line, is_rfc_5424) : std::nullopt;
}

}  // namespace mndiag::agent
