#pragma once

#include <string>
#include <vector>

#include "cli/options/options.hpp"

namespace mndiag::cli {

inline constexpr std::size_t help_width = 80;

// The usage line, the summary, the options by their purpose, and the examples. `program` is as "mndiag list".
std::string help_text(const std::string& program, const std::string& summary, const Options& options,
                      const std::vector<std::string>& examples);

// A name and what it is, indented and wrapped.
std::string help_entry(const std::string& name, const std::string& text, std::size_t column);

}  // namespace mndiag::cli
