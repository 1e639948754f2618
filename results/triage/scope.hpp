// The scope layer: what the job runs on, and where its hosts differ.
#pragma once

#include "results/model/host_facts.hpp"
#include "results/triage/layer.hpp"

namespace mndiag::triage {

// Each trait that the host is known to have, such as "driver", with its value.
Dictionary signature_of(const HostFacts& host);

struct HostDifference {
  std::string trait;
  std::vector<std::string> hosts;
  std::string value;
  std::vector<std::string> other_hosts;  // The known-good ones, or the largest other group.
  std::string other_value;
  bool from_known_good = false;
  bool tied = false;  // No group is the largest, so neither is the odd one.
  MNDIAG_FIELDS(trait, hosts, value, other_hosts, other_value, from_known_good, tied)
};

std::vector<HostDifference> differences_among(HostSpan hosts);

// With `allow_mixed`, every difference is a warning.
void examine_scope(HostSpan hosts, bool allow_mixed, Examination& scope);

}  // namespace mndiag::triage
