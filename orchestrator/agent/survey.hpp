#pragma once

#include <filesystem>

#include "orchestrator/system/subprocess.hpp"
#include "orchestrator/transport/protocol.hpp"

namespace mndiag::agent {

// /sys, or the one under MNDIAG_HOST_ROOT if there is one.
std::filesystem::path sysfs_root();

// It can block for as long as the driver does.
Inventory take_inventory(const transport::message::Survey& survey);

// The workload program, in the environment that the ranks have.
os::Command workload_command(const transport::message::Survey& survey,
                             const std::vector<std::string>& arguments);

// Adds what /proc knows.
GpuProcess with_owner(GpuProcess process);

// What stands for a UUID on the cpu back end.
std::string cpu_uuid(int id);

}  // namespace mndiag::agent
