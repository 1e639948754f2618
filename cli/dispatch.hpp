#pragma once

#include <string>
#include <vector>

namespace mndiag::cli {

// Runs the command that the arguments name, and returns the exit status.
int dispatch(const std::vector<std::string>& arguments);

}  // namespace mndiag::cli
