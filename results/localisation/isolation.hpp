// Finds the bad hosts of a group that fails as a whole, by testing small groups. It runs nothing itself.
#pragma once

#include <functional>
#include <set>
#include <vector>

#include "results/model/fields.hpp"

namespace mndiag::localisation {

using HostGroup = std::vector<std::size_t>;

enum class GroupResult { passed, failed, inconclusive };

// Tests disjoint groups at the same time.
using TestGroups = std::function<std::vector<GroupResult>(const std::vector<HostGroup>&)>;

struct Isolation {
  std::set<std::size_t> culprits;  // They fail with a host that passes with others.
  std::vector<HostGroup> links;    // They fail together, and each passes with another host.
  std::set<std::size_t> cleared;
  bool any_failed = false;
  int rounds = 0;
  MNDIAG_FIELDS(culprits, links, cleared, any_failed, rounds)
};

// First disjoint pairs, and then each host that has not passed with one that has. One bad host thus takes two
// rounds at any size, except that three or five hosts may take a third.
Isolation isolate_hosts(std::size_t hosts, const TestGroups& test);

}  // namespace mndiag::localisation
