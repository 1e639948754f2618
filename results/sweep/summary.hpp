// From the hosts' verdicts to the sweep's.
#pragma once

#include "results/model/criteria.hpp"
#include "results/model/host_list.hpp"
#include "results/rendering/sweep_report.hpp"

namespace mndiag::sweep {

// Those that are not there yet.
void add_notices(const std::vector<std::string>& more, std::vector<std::string>& notices);

// If the criteria make them errors, their hosts become suspects.
void add_slow_groups(std::vector<Finding> slow_groups, const Criteria& criteria,
                     rendering::SweepReport& report);

// Puts the hosts in the order of `listed` and the errors first, and sets the counts and the status.
void sum_up(const std::vector<HostChoice>& listed, rendering::SweepReport& report);

}  // namespace mndiag::sweep
