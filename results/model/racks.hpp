#pragma once

#include "results/model/host_list.hpp"
#include "results/model/plan.hpp"

namespace mndiag {

// `racks` is by host, in lower case. A short name and a full one match, if that leaves no doubt. Empty if the
// host is not there.
std::string rack_of(const Dictionary& racks, std::string_view host);

std::vector<std::string> hosts_without_rack(const Dictionary& racks, const std::vector<HostChoice>& hosts);

// Sets each host's rack: from `racks` if it is there, and otherwise from its GPUs' chassis. Returns the hosts
// that have neither, which count as one rack.
std::vector<std::string> assign_racks(Plan& plan, const Dictionary& racks);

}  // namespace mndiag
