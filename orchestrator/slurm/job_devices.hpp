// A step that names no GPUs repeats its job's request: after --gpus-per-task it would get just one, and after
// --gpus it would be refused. So each host's step must ask for what the job has there.
#pragma once

#include "orchestrator/slurm/client.hpp"

namespace mndiag::slurm {

// By host, the options of srun that give a step on that host all of the job's GPUs and other devices.
using DeviceOptions = std::map<std::string, std::vector<std::string>>;

// Throws like ask_slurm().
DeviceOptions device_options_of_job(const std::string& job);

// From the output of `scontrol --details show job`.
DeviceOptions device_options_from(std::string_view text);

}  // namespace mndiag::slurm
