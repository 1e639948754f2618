// Whether packets get to a host and back. A knock is a TCP connection to a port on which nothing listens, so
// the host's kernel answers it, however its processes are doing, and no server logs it.
#pragma once

#include <string>
#include <vector>

#include "results/model/fields.hpp"

namespace mndiag::transport {

struct KnockQuestion {
  struct Answer {
    std::vector<int> answered;  // For each address.
    MNDIAG_FIELDS(answered)
  };
  std::vector<std::string> addresses;  // IPv4. An empty one gets no knock.
  int knocks = 0;                      // For each.
  MNDIAG_MESSAGE(knock, addresses, knocks)
};

// It takes under a second, in which TCP repeats no packet. Throws std::system_error.
KnockQuestion::Answer knock(const KnockQuestion& question);

}  // namespace mndiag::transport
