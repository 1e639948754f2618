// Unix sockets in Linux's abstract name space. A name vanishes with its process, so it can never be stale.
#pragma once

#include <sys/types.h>

#include <optional>
#include <set>
#include <string>

#include "orchestrator/system/descriptor.hpp"

namespace mndiag::os {

struct Peer {
  pid_t pid;
  uid_t uid;
};

// Non-blocking. Empty if the name is taken.
Descriptor listen_on(const std::string& name);
// Empty if nobody listens, or if the listener's queue is full; errno tells which.
Descriptor connect_to(const std::string& name);
// Empty if nobody is waiting.
Descriptor accept_from(const Descriptor& listener);
// Likewise, but other users' connections are dropped.
Descriptor accept_own_user(const Descriptor& listener);

// The rest of each name in use that starts so, in order.
std::set<std::string> socket_names_after(std::string_view prefix);

// From the kernel, so it cannot be forged.
Peer peer_of(const Descriptor& socket);

}  // namespace mndiag::os
