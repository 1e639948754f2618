#pragma once

#include <functional>

#include "orchestrator/system/subprocess.hpp"

namespace mndiag::os {

struct ProgramOutput {
  std::optional<ExitStatus> status;  // Empty if it ran out of time.
  std::string output;
  std::string errors;
};

// Runs a program to its end, with `input` to read, and keeps all of both its streams. `while_waiting` is
// called five times a second, and may throw. Throws like spawn().
ProgramOutput output_of(Command command, std::string_view input, Seconds patience,
                        const std::function<void()>& while_waiting);

}  // namespace mndiag::os
