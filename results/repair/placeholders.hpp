// The {words} in a policy's commands.
#pragma once

#include "results/repair/repair_record.hpp"

namespace mndiag::repair {

// Returns its argument, or throws a usage failure for a {word} that means nothing.
std::vector<std::string> with_known_placeholders(std::vector<std::string> arguments);

// What each placeholder stands for in this repair. Empty where the evidence does not say.
Dictionary placeholder_values(const Repair& repair);
// A placeholder of the command that has no value, or an empty text.
std::string unfilled_placeholder(const std::vector<std::string>& arguments, const Dictionary& values);
std::vector<std::string> fill_placeholders(std::vector<std::string> arguments, const Dictionary& values);

}  // namespace mndiag::repair
