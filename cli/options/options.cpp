#include "cli/options/options.hpp"

#include <fmt/format.h>

#include <cmath>

#include "results/model/failure.hpp"
#include "results/model/text.hpp"
#include "results/model/units.hpp"

namespace mndiag::cli {
namespace {

double number_between(const std::string& names, const std::string& text, double least, double most,
                      bool whole) {
  const auto number = parse_real(text);
  if (number && *number >= least && *number <= most && (!whole || *number == std::floor(*number)))
    return *number;
  throw_usage(fmt::format("{}: {} is not a {}number from {} to {}", split(names, ',').back(), quote(text),
                          whole ? "whole " : "", least, most));
}

auto storing(std::string& value) {
  return [&value](const std::string& text) { value = text; };
}

auto appending(std::vector<std::string>& values) {
  return [&values](const std::string& text) { values.push_back(text); };
}

}  // namespace

std::string Option::long_name() const {
  const std::string_view last = split(names, ',').back();
  return std::string(last.substr(last.find_first_not_of('-')));
}

void Options::flag(std::string names, bool& value, std::string help) {
  all_.push_back({Option::Kind::flag, std::move(names), "", std::move(help),
                  [&value](const std::string& text) { value = text == "true"; }});
}

void Options::text(std::string names, std::string type, std::string& value, std::string help) {
  all_.push_back({Option::Kind::single, std::move(names), std::move(type), std::move(help), storing(value)});
}

void Options::repeatable(std::string names, std::string type, std::vector<std::string>& values,
                         std::string help) {
  all_.push_back(
      {Option::Kind::repeatable, std::move(names), std::move(type), std::move(help), appending(values)});
}

void Options::number(std::string names, std::string type, double& value, double least, double most,
                     std::string help) {
  auto take = [=, &value](const std::string& text) {
    value = number_between(names, text, least, most, false);
  };
  all_.push_back({Option::Kind::single, std::move(names), std::move(type), std::move(help), take});
}

void Options::integer(std::string names, std::string type, int& value, int least, int most,
                      std::string help) {
  auto take = [=, &value](const std::string& text) {
    value = static_cast<int>(number_between(names, text, least, most, true));
  };
  all_.push_back({Option::Kind::single, std::move(names), std::move(type), std::move(help), take});
}

void Options::seconds(std::string names, double& value, std::string help, double least) {
  auto take = [=, &value](const std::string& text) {
    const double seconds = parse_duration(text).value_or(0);
    if (seconds < least || seconds > 60 * seconds_in_a_day)
      throw_usage(fmt::format(
          "{}: {} is not a number of seconds, or a time such as 90s, 15m or 2h, from {} s to 60 days", names,
          quote(text), least));
    value = seconds;
  };
  all_.push_back({Option::Kind::single, std::move(names), "TIME", std::move(help), take});
}

void Options::days(std::string names, int& value, std::string help) {
  auto take = [=, &value](const std::string& text) {
    constexpr int century = 36'500;
    const double days = parse_duration(text, seconds_in_a_day).value_or(0) / seconds_in_a_day;
    if (days < 1 || days > century || days != std::floor(days))
      throw_usage(fmt::format("{}: {} is not a whole number of days, such as 30, 48h or 2w, from 1 to {}",
                              names, quote(text), century));
    value = static_cast<int>(days);
  };
  all_.push_back({Option::Kind::single, std::move(names), "DAYS", std::move(help), take});
}

void Options::argument(std::string name, std::string& value, std::string help, bool required) {
  all_.push_back({Option::Kind::argument, std::move(name), "", std::move(help), storing(value), required});
}

void Options::arguments(std::string name, std::vector<std::string>& values, std::string help, bool required) {
  all_.push_back(
      {Option::Kind::arguments, std::move(name), "", std::move(help), appending(values), required});
}

}  // namespace mndiag::cli
