// Runs Slurm's own commands, so that mndiag depends on no version of its library.
#pragma once

#include <string>
#include <vector>

#include "orchestrator/system/subprocess.hpp"

namespace mndiag::slurm {

inline constexpr os::Seconds slurm_patience = std::chrono::seconds(30);

// Whether Slurm's commands are installed and have a configuration. It contacts nobody.
bool slurm_is_configured();

// The job that this process is part of. Empty outside one, and in a prolog or an epilog.
std::string own_slurm_job();

// This process's environment, without the variables that Slurm's commands take as options or formats.
os::Environment slurm_environment();

// Returns the command's standard output. Throws CannotProceed: `executable` if Slurm is not installed,
// `connection` if it does not answer, `authorization` if this user may not, `usage` if it refuses, and
// `signal` after an interruption. Every function of this folder that calls Slurm throws likewise.
std::string ask_slurm(const std::vector<std::string>& arguments, os::Seconds patience = slurm_patience,
                      const os::Environment& environment = slurm_environment());

// Throws the failure that fits what `program` complained of.
[[noreturn]] void throw_slurm_failure(const std::string& program, std::string_view complaint);

// The names in one of Slurm's node lists. "(null)" and "None assigned" are empty lists.
std::vector<std::string> expand_slurm_nodes(std::string_view list);

}  // namespace mndiag::slurm
