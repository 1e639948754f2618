// The parameters of a run that launches NVIDIA's own mnubergemm.
#pragma once

#include "results/model/vocabulary.hpp"

namespace mndiag::catalogue {

// `values` with the program's path and DCGM's defaults for it, and over those `tuning`.
Dictionary parameters_for_nvidia_program(Dictionary values, const Dictionary& tuning,
                                         const std::string& path);

// Empty for parameters that are for mndiag's own workload.
std::string nvidia_program_in(const Dictionary& values);

// The path, and then "--name value" for each parameter.
std::vector<std::string> nvidia_command(const Dictionary& values, int ranks);

// Whether a parameter that only mndiag's own mnubergemm has was set.
bool asks_for_own_mnubergemm(const Dictionary& values);

}  // namespace mndiag::catalogue
