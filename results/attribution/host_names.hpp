#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "results/logs/line_prefix.hpp"

namespace mndiag::attribution {

// Gives each host one name, however the logs spell it: in full, by an interface's name or by an address.
class HostNames {
 public:
  // Of several spellings, the first that is added is the one shown.
  void add_as_spelled(const std::string& name);
  void add(const std::string& name);
  void add_alias(const std::string& alias, const std::string& host);

  // An address that no host, or several, laid claim to stays as it is.
  [[nodiscard]] std::string canonical(const std::string& name) const;
  // Empty unless the name is that of a host that was added.
  [[nodiscard]] std::string known(std::string_view name) const;

 private:
  std::map<std::string, std::string> by_short_name_;
  std::map<std::string, std::set<std::string>> aliases_;
};

// Whose log a file is, by its own name or a folder's.
struct PathHost {
  std::string name;
  std::string folder;  // Empty if the name is the file's.
  bool known = false;
};
// A known host, or else the names that could be one, the folder's first.
std::vector<PathHost> hosts_in_path(const std::string& path, const HostNames& names);

}  // namespace mndiag::attribution
