#pragma once

#include "orchestrator/transport/remote_command.hpp"

namespace mndiag::serve {

inline constexpr std::string_view default_service_socket = "/run/mndiag/mndiag.sock";

// Where the coordinator runs.
struct HeadAddress {
  enum class Kind { here, ssh, service };

  Kind kind = Kind::here;
  std::string place;  // A host, or a socket's path.
  transport::Access access;
  os::Seconds stall{15};
  std::vector<std::string> notices;
};

// The value of --hostEngineAddress. Throws a usage failure.
HeadAddress parse_head_address(const std::string& text);

}  // namespace mndiag::serve
