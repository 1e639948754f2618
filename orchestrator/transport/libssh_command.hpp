#pragma once

#include "orchestrator/transport/remote_command.hpp"

namespace mndiag::transport {

// A thread logs in, runs `command` in the user's shell, and then relays between it and the socket.
std::unique_ptr<RemoteCommand> start_over_libssh(const std::string& host, const std::string& command,
                                                 os::Clock::time_point deadline);

}  // namespace mndiag::transport
