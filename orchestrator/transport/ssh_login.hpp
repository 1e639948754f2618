#pragma once

#include <libssh/libssh.h>

#include <memory>
#include <string>

#include "orchestrator/system/descriptor.hpp"

namespace mndiag::transport {

using SshSession = std::unique_ptr<ssh_session_struct, decltype(&ssh_free)>;

// Connects as the user's SSH configuration says, checks the host's key, and logs in with keys alone.
// It blocks, and throws CannotProceed.
SshSession log_in(const std::string& host, os::Clock::time_point deadline);

}  // namespace mndiag::transport
