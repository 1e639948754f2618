#include "results/logs/stamp.hpp"

#include <fmt/chrono.h>

#include <array>
#include <chrono>
#include <cmath>
#include <map>

#include "results/model/text.hpp"

namespace mndiag {
namespace {

constexpr int stand_in_year = 2000;  // A leap year, so that every date exists.
constexpr double day_s = 86'400;

double midnight_of(std::chrono::year_month_day date) {
  return static_cast<double>(std::chrono::sys_days(date).time_since_epoch().count()) * day_s;
}

std::chrono::year_month_day date_at(double seconds) {
  return std::chrono::sys_days(std::chrono::days(static_cast<int>(std::floor(seconds / day_s))));
}

struct StampParts {
  std::optional<std::int64_t> year;
  std::optional<std::int64_t> month;
  std::optional<std::int64_t> day;
  std::optional<double> time_of_day;
  std::optional<int> utc_offset_s;

  [[nodiscard]] std::optional<Stamp> stamp() const {
    if (!month || !day || !time_of_day) return std::nullopt;
    const auto date = std::chrono::year(static_cast<int>(year.value_or(stand_in_year))) /
                      static_cast<int>(*month) / static_cast<int>(*day);
    if (!date.ok() || year.value_or(stand_in_year) < 1970) return std::nullopt;
    return Stamp{midnight_of(date) + *time_of_day, year.has_value(), utc_offset_s, std::nullopt};
  }
};

std::optional<double> read_time_of_day(TextCursor& cursor) {
  TextCursor after = cursor;
  const auto hour = after.number(1, 2);
  const auto minute = hour && after.skip(":") ? after.number(2, 2) : std::nullopt;
  const auto second = minute && after.skip(":") ? after.number(2, 2) : std::nullopt;
  if (!second || *hour > 23 || *minute > 59 || *second > 60) return std::nullopt;
  double seconds = static_cast<double>(*hour * 3600 + *minute * 60 + *second) + after.fraction();
  if (*hour <= 12 && after.skip(" PM")) seconds += *hour == 12 ? 0 : day_s / 2;
  if (*hour <= 12 && after.skip(" AM")) seconds -= *hour == 12 ? day_s / 2 : 0;
  cursor = after;
  return seconds;
}

std::optional<int> read_numeric_zone(TextCursor& cursor) {
  TextCursor after = cursor;
  const int sign = after.peek() == '-' ? -1 : 1;
  if (!after.skip_one_of("+-")) return std::nullopt;
  auto hhmm = after.number(4, 4);
  if (const auto hours = hhmm ? std::nullopt : after.number(2, 2)) {
    hhmm = *hours * 100 + (is_digit(after.peek(1)) && after.skip(":") ? after.number(2, 2).value_or(0) : 0);
  }
  if (!hhmm || *hhmm > 1400) return std::nullopt;
  cursor = after;
  return sign * static_cast<int>(*hhmm / 100 * 3600 + *hhmm % 100 * 60);
}

// A zone's name that means several things is skipped, and gives no offset.
std::optional<int> read_zone(TextCursor& cursor) {
  static const std::map<std::string_view, std::optional<int>> hours{
      {"Z", 0},    {"UTC", 0},  {"GMT", 0},  {"CET", 1},  {"CEST", 2},  {"EET", 2},
      {"EEST", 3}, {"MSK", 3},  {"JST", 9},  {"KST", 9},  {"HKT", 8},   {"SGT", 8},
      {"EST", -5}, {"EDT", -4}, {"CDT", -5}, {"MST", -7}, {"MDT", -6},  {"PST", -8},
      {"PDT", -7}, {"CST", {}}, {"IST", {}}, {"BST", {}}, {"AEST", 10}, {"AEDT", 11}};
  TextCursor after = cursor;
  after.skip(" ");
  auto offset = read_numeric_zone(after);
  if (!offset) {
    const auto known = hours.find(after.take_while(is_letter));
    if (known == hours.end() || is_digit(after.peek())) return std::nullopt;
    if (known->second) offset = *known->second * 3600;
  }
  cursor = after;
  return offset;
}

std::string_view read_name(TextCursor& cursor) {
  return cursor.take_while([](char c) { return is_letter(c) || static_cast<unsigned char>(c) >= 0x80; });
}

std::optional<std::int64_t> month_named(std::string_view name) {
  // How the names begin in English, German, French, Spanish, Italian, Portuguese, Dutch, Polish and Russian.
  constexpr std::array<std::string_view, 12> beginnings{"jan jän ene gen sty янв",
                                                        "feb fév fev lut фев",
                                                        "mar mär mrz mrt maa мар",
                                                        "apr avr abr kwi апр",
                                                        "may mai mag mei maj мая май",
                                                        "jun juin giu cze июн",
                                                        "jul juil lug lip июл",
                                                        "aug aoû ago sie авг",
                                                        "sep set wrz сен",
                                                        "oct okt ott out paź окт",
                                                        "nov lis ноя",
                                                        "dec dez déc dic gru дек"};
  static const auto months = [&] {
    std::map<std::string, int, std::less<>> table;
    for (int month = 1; month <= 12; ++month) {
      for (const auto beginning : words(beginnings.at(month - 1))) table.emplace(beginning, month);
    }
    return table;
  }();
  if (name.size() < 3 || name.size() > 16) return std::nullopt;
  const std::string lower = lower_case(name);
  const auto after = months.upper_bound(lower);
  if (after == months.begin() || !lower.starts_with(std::prev(after)->first)) return std::nullopt;
  return std::prev(after)->second;
}

std::optional<std::int64_t> read_month(TextCursor& cursor) {
  TextCursor after = cursor;
  auto month = after.number(1, 2);
  if (month && !after.skip("月") && !after.skip("월")) return std::nullopt;
  if (!month) month = month_named(read_name(after));
  after.skip(".");
  if (month) cursor = after;
  return month;
}

// 2026-02-01T14:25:31+0000
std::optional<Stamp> read_numeric_date(TextCursor& cursor) {
  StampParts parts;
  if (!(parts.year = cursor.number(4, 4)) || !cursor.skip_one_of("-/")) return std::nullopt;
  if (!(parts.month = cursor.number(1, 2)) || !cursor.skip_one_of("-/")) return std::nullopt;
  if (!(parts.day = cursor.number(1, 2)) || !cursor.skip_one_of("Tt _-:")) return std::nullopt;
  parts.time_of_day = read_time_of_day(cursor);
  parts.utc_offset_s = read_zone(cursor);
  return parts.stamp();
}

// Oct 10 03:06:53 {UTC }{2024}, Jul 23 2024 07:53:55, or 10 Oct 2024 03:06:53
std::optional<Stamp> read_worded_date(TextCursor& cursor) {
  const auto skip_gap = [&] { cursor.take_while([](char c) { return c == ' ' || c == ',' || c == '.'; }); };
  StampParts parts;
  parts.month = read_month(cursor);
  if (parts.month) skip_gap();
  if (!(parts.day = cursor.number(1, 2))) return std::nullopt;
  skip_gap();
  if (!parts.month && !(parts.month = read_month(cursor))) return std::nullopt;
  skip_gap();
  parts.year = cursor.number(4, 4);
  skip_gap();
  parts.time_of_day = read_time_of_day(cursor);
  parts.utc_offset_s = read_zone(cursor);
  TextCursor after = cursor;
  const auto year = !parts.year && after.skip(" ") ? after.number(4, 4) : std::nullopt;
  if (year >= 1970 && year < 2200 && (after.rest.empty() || after.peek() == ']' || after.peek() == ' ')) {
    parts.year = year;
    cursor = after;
  }
  return parts.stamp();
}

// E710 18:00:32.426, E0327 13:55:43.118, or with a year before the month
std::optional<Stamp> read_glog_date(TextCursor& cursor) {
  const auto digits = cursor.skip_one_of("IWEF") ? cursor.number(3, 8) : std::nullopt;
  if (!digits || !cursor.skip(" ")) return std::nullopt;
  StampParts parts{std::nullopt, *digits / 100 % 100, *digits % 100, read_time_of_day(cursor), std::nullopt};
  if (*digits >= 10'000) parts.year = *digits / 10'000;
  return parts.stamp();
}

std::optional<Stamp> read_date_after_weekday(TextCursor& cursor) {
  const std::size_t length = read_name(cursor).size();
  cursor.skip_one_of(".,");
  if (length < 2 || length > 9 || !cursor.skip_spaces()) return std::nullopt;
  TextCursor other = cursor;
  if (auto stamp = read_numeric_date(cursor)) return stamp;
  cursor = other;
  return read_worded_date(cursor);
}

}  // namespace

std::optional<Stamp> read_stamp(TextCursor& cursor) {
  for (const auto read : {read_numeric_date, read_glog_date, read_worded_date, read_date_after_weekday}) {
    TextCursor after = cursor;
    if (auto stamp = read(after)) {
      cursor = after;
      return stamp;
    }
  }
  return std::nullopt;
}

std::optional<Stamp> parse_stamp(std::string_view text) {
  TextCursor cursor{trim(text)};
  return read_stamp(cursor);
}

std::optional<double> find_time_of_day(std::string_view text) {
  constexpr std::size_t latest_start = 50;  // Further on, it is more likely the time that remains.
  for (std::size_t at = 0; at < std::min(text.size(), latest_start) && text[at] != '<'; ++at) {
    const bool follows_date = at > 1 && is_digit(text[at - 2]) && contains(" T", text.substr(at - 1, 1));
    if (at > 0 && text[at - 1] != '[' && !follows_date) continue;
    TextCursor cursor{text.substr(at)};
    if (const auto time = read_time_of_day(cursor); time && cursor.peek() != '<') return time;
  }
  return std::nullopt;
}

Stamp epoch_stamp(double seconds) {
  constexpr double year_9999 = 2.5e11;
  return seconds >= 0 && seconds < year_9999 ? Stamp{seconds, true, 0, std::nullopt} : Stamp{};
}

double wall_time_near(const Stamp& stamp, double reference) {
  if (stamp.has_year) return *stamp.wall;
  const auto date = date_at(*stamp.wall);
  const auto in_year = [&](int years_later) {
    const auto year = date_at(reference).year() + std::chrono::years(years_later);
    return midnight_of(year / date.month() / date.day()) + (*stamp.wall - midnight_of(date));
  };
  return std::ranges::min({in_year(-1), in_year(0), in_year(1)}, {},
                          [&](double time) { return std::abs(time - reference); });
}

std::string time_text(double seconds, bool utc) {
  return fmt::format("{:%Y-%m-%dT%H:%M:%S}{}", fmt::gmtime(static_cast<std::time_t>(seconds)),
                     utc ? "Z" : "");
}

int local_utc_offset(double seconds) {
  const auto time = static_cast<std::time_t>(seconds);
  std::tm local{};
  localtime_r(&time, &local);
  return static_cast<int>(local.tm_gmtoff);
}

}  // namespace mndiag
