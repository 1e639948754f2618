// Defaults for options, from a TOML file; see CONFIGURATION in mndiag(1).
#pragma once

#include <map>
#include <set>

#include "cli/options/options.hpp"

namespace mndiag::cli {

// The options of every command, by its name.
using CommandOptions = std::map<std::string, std::vector<Option>>;

class Configuration {
 public:
  Configuration() = default;
  // The whole text is checked against `known`. Throws a usage failure that names the file and line.
  Configuration(std::string_view text, std::string path, const CommandOptions& known);

  // Stores its values for that command. Those of an option in `given` are left out, unless the option is a
  // set of KEY=VALUE, to which the command line adds. Throws a usage failure.
  void apply(const std::string& command, const Options& options, const std::set<std::string>& given) const;

  struct Setting {
    std::vector<std::string> values;
    std::size_t line = 0;
  };
  // By the command, which is empty for all, and the option's long name.
  using Settings = std::map<std::pair<std::string, std::string>, Setting>;

 private:
  std::string path_;
  Settings settings_;
};

}  // namespace mndiag::cli
