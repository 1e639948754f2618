#pragma once

#include "orchestrator/transport/remote_command.hpp"

namespace mndiag::transport {

// Runs the command on one host, as a step of `job` that shares all that the job has there. Each host has an
// srun of its own, so that losing one host ends no other's step.
std::unique_ptr<RemoteCommand> start_through_srun(const std::string& host,
                                                  const std::vector<std::string>& command,
                                                  const std::string& job, os::Clock::time_point deadline);

// What it means that srun has ended with these words.
Problem srun_problem(std::string_view errors);

}  // namespace mndiag::transport
