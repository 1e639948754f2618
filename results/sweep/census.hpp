// Which hosts of a sweep can be tested, and which belong together, judged from their inventories.
#pragma once

#include <limits>

#include "results/checks/fitness.hpp"
#include "results/rendering/sweep_report.hpp"

namespace mndiag::sweep {

// With a map, hosts that have no NVLink domain go by their leaves.
MNDIAG_ENUM(GroupBy, size, domain, rack, leaf)

struct Grouping {
  GroupBy group_by = GroupBy::domain;
  int group_size = 0;  // Zero leaves a domain or a rack whole.
  Dictionary racks;
  checks::Expectations expect;
  Criteria criteria;
  Dictionary leaves;                                                 // By host, in lower case.
  std::size_t most_hosts = std::numeric_limits<std::size_t>::max();  // That the transport reaches at once.
};

// Hosts that may share a group.
struct Pool {
  std::vector<std::string> hosts;
  std::size_t group_size = 0;
};

struct Census {
  std::vector<Pool> pools;
  std::vector<rendering::SweepHost> set_aside;
  std::vector<Finding> findings;
  std::vector<std::string> notices;
};

// `problems` are those of the hosts that gave no inventory. Throws a usage failure if the hosts are to be
// grouped by rack, and none has one.
Census take_census(const Grouping& request, const std::vector<checks::SurveyedHost>& surveyed,
                   std::vector<Problem> problems);

// Hosts of one GPU model, split by domain or rack.
std::vector<Pool> pools_of(const Grouping& request, Plan plan);

// The Fail or the suspicion that a finding gives a host.
rendering::SweepHost verdict_from(const Finding& finding, Status status, const std::string& run);
// A Skip, with the reason code for the problem's stage.
rendering::SweepHost set_aside_for(const Problem& problem);

}  // namespace mndiag::sweep
