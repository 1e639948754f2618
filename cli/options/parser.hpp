#pragma once

#include <set>

#include "cli/options/options.hpp"

namespace mndiag::cli {

struct ParsedArguments {
  bool wants_help = false;      // No value is stored then.
  std::set<std::string> given;  // The options' long names.
};

// Stores what the command line gives. Throws a usage failure. `program` is as "mndiag list".
ParsedArguments parse_arguments(const std::string& program, const Options& options,
                                std::vector<std::string> arguments);

}  // namespace mndiag::cli
