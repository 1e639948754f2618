#pragma once

#include <string>
#include <vector>

#include "results/model/host_list.hpp"
#include "results/model/plan.hpp"

namespace mndiag {

struct RackFile {
  Dictionary racks;  // By host, in lower case.
  std::vector<std::string> notices;
};

// Reads a file with a host, or a range of hosts, and its rack on each line. Without a heading, the column
// that has the most of `hosts` is that of the hosts. Throws a usage failure that names the line.
RackFile read_rack_file(const std::string& path, const std::vector<HostChoice>& hosts);

}  // namespace mndiag
