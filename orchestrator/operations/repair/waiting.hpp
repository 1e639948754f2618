#pragma once

#include <filesystem>
#include <functional>

#include "orchestrator/system/descriptor.hpp"

namespace mndiag::repair {

// Returns whether it came true in time. It is asked at least once, and less often as time goes on. Throws
// CannotProceed on an interruption.
bool await_condition(const std::function<bool()>& condition, double seconds, double longest_pause = 0.2);

// Opens the file for appending, and locks it until every copy of the descriptor is closed. Empty if someone
// else has the lock. Throws a rendering failure.
os::Descriptor lock_file(const std::filesystem::path& path);

}  // namespace mndiag::repair
