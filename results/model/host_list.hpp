#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "results/model/fields.hpp"

namespace mndiag {

struct HostChoice {
  std::string name;          // As the user spelled it; an IPv6 address keeps its brackets.
  std::vector<int> devices;  // Empty for all.
  bool has_own_list = false;
  MNDIAG_FIELDS(name, devices, has_own_list)
  bool operator==(const HostChoice&) const = default;
};

struct HostList {
  std::vector<HostChoice> hosts;
  std::vector<std::string> notices;
};

// The grammar is under HOST LISTS in mndiag(1). Throws a usage failure that names the entry, and in a file
// its line.
HostList parse_host_list(std::string_view text);

// The inverse, with hosts folded into ranges.
std::string host_list_text(const std::vector<HostChoice>& hosts);

std::vector<std::string> names_of_hosts(const std::vector<HostChoice>& hosts);

// The name without an IPv6 address's brackets.
std::string network_name(std::string_view host);
// "host=id".
std::string device_name(std::string_view host, int id);
// The two halves of that.
std::string host_of(std::string_view device);
int id_of(std::string_view device);
// A list of "host=id" as a folded host list.
std::string fold_device_names(const std::vector<std::string>& devices);

}  // namespace mndiag
