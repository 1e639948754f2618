#pragma once

#include <filesystem>

#include "orchestrator/system/descriptor.hpp"
#include "results/model/host_snapshot.hpp"

namespace mndiag::agent {

// Adds the logs under `root`, their gaps and their cursor to a snapshot that has its host name and clock.
// Each message comes once, from the best source that the user may read.
void read_host_logs(const std::filesystem::path& root, const SnapshotQuestion& question,
                    os::Clock::time_point deadline, HostSnapshot& snapshot);

}  // namespace mndiag::agent
