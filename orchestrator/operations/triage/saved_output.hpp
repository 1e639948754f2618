// Programs' output that the user saved. Unlike a file that a person wrote, it may be huge, and damaged.
#pragma once

#include <functional>
#include <string>
#include <vector>

namespace mndiag::triage {

// A folder stands for the files in it. Throws a usage failure if there are none, or too many.
std::vector<std::string> files_named(const std::vector<std::string>& paths);

// Hands over whole lines, many at a time. It undoes compression, and keeps only ASCII without colour codes,
// which also reads UTF-16. Throws a usage failure that calls the file `what`.
void read_saved_output(const std::string& path, std::string_view what,
                       const std::function<void(std::string_view)>& take);

}  // namespace mndiag::triage
