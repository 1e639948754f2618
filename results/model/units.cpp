#include "results/model/units.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <string>

#include "results/model/text.hpp"

namespace mndiag {
namespace {

struct Term {
  std::optional<double> count;
  std::string_view unit;
};

// Takes a number and the letters after it off the front of `text`.
Term take_term(std::string_view& text) {
  const auto take = [&](std::string_view characters) {
    const std::string_view taken = text.substr(0, text.find_first_not_of(characters));
    text = trim(text.substr(taken.size()));
    return taken;
  };
  const auto count = parse_real(take("0123456789."));
  return {count, take("abcdefghijklmnopqrstuvwxyz")};
}

std::optional<double> seconds_in(std::string_view unit) {
  static const std::map<std::string_view, double> units{{"ms", 1e-3},
                                                        {"s", 1},
                                                        {"sec", 1},
                                                        {"second", 1},
                                                        {"m", 60},
                                                        {"min", 60},
                                                        {"minute", 60},
                                                        {"h", 3600},
                                                        {"hr", 3600},
                                                        {"hour", 3600},
                                                        {"d", seconds_in_a_day},
                                                        {"day", seconds_in_a_day},
                                                        {"w", 7 * seconds_in_a_day},
                                                        {"week", 7 * seconds_in_a_day}};
  if (unit.size() > 2 && unit.ends_with('s')) unit.remove_suffix(1);
  return units.contains(unit) ? std::optional(units.at(unit)) : std::nullopt;
}

}  // namespace

std::optional<double> parse_duration(std::string_view text, double bare_unit) {
  const std::string lower = lower_case(trim(text));
  if (const auto bare = parse_real(lower)) return *bare * bare_unit;
  double seconds = 0;
  std::string_view rest = lower;
  do {
    const Term term = take_term(rest);
    const auto unit = seconds_in(term.unit);
    if (!term.count || !unit) return std::nullopt;
    seconds += *term.count * *unit;
  } while (!rest.empty());
  return std::round(seconds * 1e6) / 1e6;  // So that 1.1h is a whole number.
}

std::optional<double> parse_size(std::string_view text, double bare_unit) {
  const std::string lower = lower_case(trim(text));
  if (const auto bare = parse_real(lower)) return *bare * bare_unit;
  std::string_view rest = lower;
  const auto [count, unit] = take_term(rest);
  if (!count || unit.empty() || !rest.empty()) return std::nullopt;
  const std::size_t prefix = std::string_view("kmgt").find(unit.front()) + 1;
  const std::string_view suffix = unit.substr(prefix > 0 ? 1 : 0);
  if (!suffix.empty() && suffix != "b" && (prefix == 0 || suffix != "ib")) return std::nullopt;
  return std::floor(*count * std::pow(1024, prefix));
}

}  // namespace mndiag
