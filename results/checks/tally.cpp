#include "results/checks/tally.hpp"

#include <fmt/format.h>

#include "results/model/ranges.hpp"

namespace mndiag::checks {

std::string Tally::Group::text() const { return fmt::format("{} on {}", value, fold_host_names(hosts)); }

void Tally::add(const std::string& value, const std::string& host) {
  if (!value.empty()) groups_.try_emplace(value, Group{value}).first->second.hosts.push_back(host);
}

const Tally::Group* Tally::rival_of(const std::string& value) const {
  const auto own = groups_.find(value);
  const Group* rival = nullptr;
  for (const auto& [other, group] : groups_) {
    if (other != value && (rival == nullptr || group.hosts.size() > rival->hosts.size())) rival = &group;
  }
  return own != groups_.end() && rival != nullptr && rival->hosts.size() >= own->second.hosts.size()
             ? rival
             : nullptr;
}

}  // namespace mndiag::checks
