#pragma once

#include "orchestrator/system/subprocess.hpp"
#include "orchestrator/transport/remote_command.hpp"

namespace mndiag::transport {

enum class ChildKind {
  mndiag,   // It outlives this object, to clean up after itself.
  ssh,      // It reports its own failures as OpenSSH does, with status 255.
  srun,     // Like mndiag, since killing it would kill the agent in the middle of cleaning up.
  kubectl,  // Like ssh, it ends with this object. The agent then sees its input end.
};

std::unique_ptr<RemoteCommand> start_child(const std::vector<std::string>& arguments, ChildKind kind,
                                           os::Environment environment = os::own_environment());

}  // namespace mndiag::transport
