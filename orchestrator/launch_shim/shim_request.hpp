#pragma once

#include <string>

#include "results/model/fields.hpp"

namespace mndiag::launch_shim {

// Names the coordinator's socket. The shim sends one ShimRequest, and is answered with an exit status.
inline constexpr const char* shim_socket_variable = "MNDIAG_LAUNCH_SOCKET";

struct ShimRequest {
  std::string host;
  std::string command;
  MNDIAG_FIELDS(host, command)
};

}  // namespace mndiag::launch_shim
