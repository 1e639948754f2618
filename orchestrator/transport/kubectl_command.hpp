#pragma once

#include "orchestrator/transport/remote_command.hpp"

namespace mndiag::transport {

// Runs the command in the pod that prepare_hosts() has started on that node.
std::unique_ptr<RemoteCommand> start_through_kubectl(const std::string& node,
                                                     const std::vector<std::string>& command,
                                                     const kubernetes::PodSettings& pods);

// Whether kubectl's last words are those of a command that ended, as opposed to a stream that broke.
bool has_command_ended(std::string_view errors);
// What it means that kubectl has ended with these words, before the command said anything.
Problem exec_problem(std::string_view errors);

}  // namespace mndiag::transport
