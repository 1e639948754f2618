#pragma once

#include <fmt/format.h>
#include <toml++/toml.h>

#include <stdexcept>
#include <string>
#include <string_view>

namespace mndiag {

// What is wrong, before the file's name is added.
struct SettingMistake : std::runtime_error {
  SettingMistake(const toml::source_region& where, std::string_view what)
      : std::runtime_error(fmt::format("line {}: {}", where.begin.line, what)),
        line(where.begin.line),
        cause(what) {}

  std::size_t line;
  std::string cause;
};

// Every TOML file that a user gives is parsed by this. Throws SettingMistake.
toml::table parse_toml(std::string_view text);

}  // namespace mndiag
