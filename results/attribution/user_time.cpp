#include <fmt/format.h>
#include <re2/re2.h>

#include <cmath>

#include "results/attribution/analysis.hpp"
#include "results/logs/stamp.hpp"
#include "results/model/failure.hpp"
#include "results/model/text.hpp"
#include "results/model/units.hpp"

namespace mndiag::attribution {
namespace {

constexpr std::int64_t whole_day_s = 86'400;

std::optional<std::int64_t> seconds_ago(const std::string& text) {
  static const RE2 relative(R"((?:now ?)?-? ?(\d.*?[a-z])(?: ago)?)");
  std::string duration;
  const auto seconds = RE2::FullMatch(text, relative, &duration) ? parse_duration(duration) : std::nullopt;
  return seconds ? std::optional(std::llround(std::min(*seconds, 1e12))) : std::nullopt;
}

// Fills in what people leave out, so that it reads as a log's stamp.
std::string with_date_and_seconds(std::string text, double local_now) {
  static const RE2 has_time(R"(\d:\d\d)");
  static const RE2 no_seconds(R"(^([^:]*\d:\d\d)($|[^:\d]))");
  static const RE2 only_time(R"(^\d\d?:)");
  static const RE2 day_first(R"(^(\d\d?)\.(\d\d?)\.(\d{4}))");
  static const RE2 today(R"((?i)^today)");
  static const RE2 yesterday(R"((?i)^yesterday)");
  const auto date = [&](std::int64_t days_ago) {
    return time_text(local_now - static_cast<double>(days_ago * whole_day_s), false).substr(0, 10);
  };
  RE2::Replace(&text, today, date(0));
  RE2::Replace(&text, yesterday, date(1));
  RE2::Replace(&text, day_first, R"(\3-\2-\1)");
  if (RE2::PartialMatch(text, only_time)) text = date(0) + " " + text;
  if (!RE2::PartialMatch(text, has_time)) text += " 00:00";
  RE2::Replace(&text, no_seconds, R"(\1:00\2)");
  return text;
}

}  // namespace

UserTime parse_user_time(std::string_view text, std::string_view option,
                         std::chrono::system_clock::time_point now) {
  const std::int64_t now_s = std::chrono::system_clock::to_time_t(now);
  const auto pieces = words(text);
  const std::string typed = upper_case(join({pieces.begin(), pieces.end()}, " "));
  if (typed == "NOW") return {now_s, true};
  if (const auto ago = seconds_ago(lower_case(typed))) return {std::max<std::int64_t>(0, now_s - *ago), true};
  const auto epoch = parse_real(typed.substr(typed.starts_with("@") ? 1 : 0));
  if (epoch && (typed.starts_with("@") || *epoch > 1e9) && epoch_stamp(*epoch).wall)
    return {static_cast<std::int64_t>(*epoch), true};

  const auto local_now = static_cast<double>(now_s + local_utc_offset(static_cast<double>(now_s)));
  const std::string full = with_date_and_seconds(typed, local_now);
  TextCursor cursor{full};
  const auto stamp = read_stamp(cursor);
  if (!stamp || !cursor.rest.empty()) {
    throw_usage(
        fmt::format("{}: {} is not a time", option, quote(text)),
        "Write it as 2026-03-27T14:55:41+01:00, '2026-03-27 14:55', 14:55, yesterday or '2 hours ago'.");
  }
  // A date without a year is in the year that ends tomorrow.
  const auto wall = static_cast<std::int64_t>(wall_time_near(*stamp, local_now - 181 * whole_day_s));
  return {wall - stamp->utc_offset_s.value_or(0), stamp->utc_offset_s.has_value()};
}

std::int64_t epoch_seconds(const UserTime& time) {
  if (time.zoned) return time.seconds;
  const auto wall = static_cast<double>(time.seconds);
  return time.seconds - local_utc_offset(wall - local_utc_offset(wall));
}

}  // namespace mndiag::attribution
