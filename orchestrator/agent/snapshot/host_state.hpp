// What a host looks like now.
#pragma once

#include <filesystem>

#include "results/model/host_snapshot.hpp"

namespace mndiag::agent {

// Those of the Slurm job, or if that is empty, those of any job.
std::vector<JobProcess> job_processes(const std::string& slurm_job);

// The IMEX channels, as `ls` prints them. Empty on a host without IMEX.
std::string imex_channel_listing(const std::filesystem::path& root);

// Without the loopback and link-local ones.
std::vector<std::string> own_addresses();

// It may block for ever.
std::vector<DeviceInfo> present_gpus();

}  // namespace mndiag::agent
