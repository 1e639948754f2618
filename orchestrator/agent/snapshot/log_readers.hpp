// The places where a host keeps its logs. Each reader hands over its entries oldest first.
#pragma once

#include <filesystem>

#include "orchestrator/agent/snapshot/log_entry.hpp"

namespace mndiag::agent {

// The kernel's ring buffer, in the format of /dev/kmsg.
LogReading read_kernel_ring(const std::filesystem::path& device, const LogQuery& query);

// The kernel's messages, those of the daemons that a job depends on, and everyone's errors. It counts as
// unreadable unless the user may see the kernel's.
LogReading read_journal(const std::filesystem::path& root, const LogQuery& query);

// A text log and its rotated copies, compressed or not.
LogReading read_log_file(const std::filesystem::path& path, const LogQuery& query);

// Whether a job depends on that program, so that its messages are worth collecting.
bool concerns_jobs(std::string_view program);

}  // namespace mndiag::agent
