// This machine's place in the IPv4 network. Nothing here sends a packet.
#pragma once

#include "results/model/inventory.hpp"

namespace mndiag::transport {

std::vector<NetworkAddress> own_addresses();

// The address that the SSH login of this process came in on. Empty if there is none.
std::string own_login_address();

// The address that packets to `destination` would come from. Empty if there is no route.
std::string source_address_for(const std::string& destination);

}  // namespace mndiag::transport
