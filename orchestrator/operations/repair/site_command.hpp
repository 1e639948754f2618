// Runs the policy's commands. One that has started is never killed because mndiag is, since half a repair may
// be worse than none.
#pragma once

#include <filesystem>

#include "orchestrator/operations/repair/ledger.hpp"

namespace mndiag::repair {

// Returns what went wrong, or an empty text. At the deadline the command is killed with its process group.
// Throws CannotProceed on an interruption.
std::string run_site_command(const std::vector<std::string>& arguments, const Repair& repair,
                             const std::filesystem::path& log, double timeout);

// Whether a command that some mndiag started with this log, or a child of it, is still running.
bool site_command_is_running(const std::filesystem::path& log);

}  // namespace mndiag::repair
