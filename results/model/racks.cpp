#include "results/model/racks.hpp"

#include <algorithm>

#include "results/model/text.hpp"

namespace mndiag {

std::string rack_of(const Dictionary& racks, std::string_view host) {
  const std::string name = lower_case(host);
  for (const std::string& spelling : {name, name.substr(0, name.find('.'))}) {
    if (const auto found = racks.find(spelling); found != racks.end()) return found->second;
  }
  // The slash is the character after the dot.
  const auto first = racks.lower_bound(name + ".");
  const auto end = racks.lower_bound(name + "/");
  const auto agrees = [&](const auto& entry) { return entry.second == first->second; };
  return first != end && std::all_of(first, end, agrees) ? first->second : "";
}

std::vector<std::string> hosts_without_rack(const Dictionary& racks, const std::vector<HostChoice>& hosts) {
  std::vector<std::string> names;
  for (const auto& host : hosts) {
    if (rack_of(racks, host.name).empty()) names.push_back(host.name);
  }
  return names;
}

std::vector<std::string> assign_racks(Plan& plan, const Dictionary& racks) {
  std::vector<std::string> unknown;
  for (auto& host : plan.hosts) {
    host.rack = rack_of(racks, host.name);
    if (host.rack.empty() && !host.inventory.devices.empty())
      host.rack = host.inventory.devices.front().chassis;
    if (host.rack.empty()) unknown.push_back(host.name);
  }
  return unknown;
}

}  // namespace mndiag
