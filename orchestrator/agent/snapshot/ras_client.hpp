// Asks the RAS thread that NCCL, from 2.24, runs in each process.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "orchestrator/system/descriptor.hpp"

namespace mndiag::agent {

// The report as ncclras prints it, in JSON or as text, or nothing. It connects only over loopback, and only
// to a port that one of these processes listens on, since another job on the host may have it instead.
std::string ras_report_of(const std::vector<pid_t>& processes, os::Clock::time_point deadline);

}  // namespace mndiag::agent
