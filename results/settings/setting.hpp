// Reading a TOML file that a person wrote.
#pragma once

#include <fmt/format.h>
#include <toml++/toml.h>

#include <algorithm>
#include <functional>
#include <map>

#include "results/model/failure.hpp"
#include "results/model/text.hpp"
#include "results/model/units.hpp"
#include "results/settings/toml_text.hpp"

namespace mndiag {

// A value in the file, which knows its name and its line.
struct Setting {
  std::string name;
  const toml::node& node;

  using Reader = std::function<void(const Setting&)>;

  [[noreturn]] void must_be(std::string_view what) const {
    throw SettingMistake(node.source(), fmt::format("{} must be {}", quote(name), what));
  }

  void each(const Reader& read) const {
    if (!node.is_table()) must_be("a table");
    for (const auto& [key, value] : *node.as_table()) read({std::string(key.str()), value});
  }

  void members(const std::map<std::string, Reader>& readers) const {
    each([&](const Setting& member) {
      std::string key = lower_case(member.name);
      std::ranges::replace(key, '-', '_');
      if (const auto reader = readers.find(key); reader != readers.end()) return reader->second(member);
      std::vector<std::string> known;
      for (const auto& reader : readers) known.push_back(reader.first);
      throw SettingMistake(member.node.source(), fmt::format("{} is unknown; the keys there are {}",
                                                             quote(member.name), join(known, ", ")));
    });
  }

  [[nodiscard]] std::string text() const {
    if (!node.is_string()) must_be("a text in quotes");
    return node.as_string()->get();
  }

  [[nodiscard]] double number(double least, double most) const {
    const auto value = node.is_number() ? node.value<double>() : std::nullopt;
    if (!value || !(*value >= least && *value <= most))
      must_be(fmt::format("a number from {} to {}", least, most));
    return *value;
  }

  [[nodiscard]] double seconds(double least = 0) const {
    constexpr double year = 365 * 24 * 3600;
    if (!node.is_string()) return number(least, year);
    const auto time = parse_duration(text());
    if (!time || *time < least || *time > year)
      must_be(fmt::format(R"(a time from {} s to a year, such as "90s", "30m", "2h" or "7d")", least));
    return *time;
  }

  // An array, or one text that is split as a shell would.
  [[nodiscard]] std::vector<std::string> arguments() const {
    if (node.is_string()) return checked_at_line([&] { return split_command(text()); });
    if (!node.is_array()) must_be("a text or an array of texts");
    std::vector<std::string> list;
    for (const auto& element : *node.as_array()) list.push_back(Setting{name, element}.text());
    return list;
  }

  [[nodiscard]] std::vector<std::string> checked_at_line(
      const std::function<std::vector<std::string>()>& parse) const {
    try {
      return parse();
    } catch (const CannotProceed& error) {
      throw SettingMistake(node.source(), error.what());
    }
  }
};

// Hands the file's top table to `read`. A mistake becomes a usage failure that names `file` and the line.
inline void read_settings(std::string_view text, const std::string& file, const std::string& next_step,
                          const Setting::Reader& read) {
  try {
    read({"the file", parse_toml(text)});
  } catch (const SettingMistake& mistake) {
    throw_usage(fmt::format("{}, {}", file, mistake.what()), next_step);
  }
}

}  // namespace mndiag
