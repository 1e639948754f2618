// What the REST service's options mean. These throw CannotProceed.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

#include "orchestrator/system/descriptor.hpp"

namespace mndiag::attribution {

struct ListenAddress {
  std::string host;  // An IPv6 address is without its brackets.
  int port = 0;

  [[nodiscard]] std::string text() const;
};
ListenAddress parse_listen_address(std::string_view text);
// Sets a port of 0 to the one that was bound.
os::Descriptor listen_at(ListenAddress& address);

std::string read_token(const std::string& path);

struct ServiceAccount {
  uid_t user;
  gid_t group;
};
// Whom this process must become. Empty if it is not root's.
std::optional<ServiceAccount> service_account(const std::string& name);
void become(const ServiceAccount& account);

}  // namespace mndiag::attribution
