#pragma once

#include <optional>
#include <set>

#include "cli/options/options.hpp"

namespace mndiag::cli {

struct ParsedArguments {
  std::optional<std::string> help;  // If it was asked for; no value is stored then.
  std::set<std::string> given;      // The options' long names.
};

// Stores what the command line gives. Throws a usage failure. `program` is as "mndiag list".
ParsedArguments parse_arguments(const std::string& program, const std::string& summary,
                                const Options& options, std::vector<std::string> arguments);

}  // namespace mndiag::cli
