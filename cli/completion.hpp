#pragma once

#include <string>
#include <vector>

namespace mndiag::cli {

// For the shells' completion scripts, through `mndiag complete WORD...`: what the last of the words could
// become, one a line. The single line ":file", ":folder" or ":host" leaves it to the shell.
std::string completions(const std::vector<std::string>& typed);

}  // namespace mndiag::cli
