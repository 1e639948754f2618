#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>

#include "results/attribution/attribution_state.hpp"

namespace mndiag::attribution {

using EventTest = std::function<bool(const LogEvent&)>;
// For each host that the open errors which pass `test` name as their peer, the hosts that name it.
std::map<std::string, std::set<std::string>> accusers_of(const AttributionState& state,
                                                         const EventTest& test);
// A host that names another outlived it, and is left out, unless it is named more than any other or every
// host names one.
std::set<std::string> named_by_peers(const AttributionState& state, const EventTest& test);

// How the job's own output bears out a line of a host's log.
struct Bearing {
  bool same_process = false;  // The line, or another of its burst, names a process of the job.
  bool fits =
      false;  // The job met with what such a fault brings about, on that host or on one that is not known.
  bool points_at = false;        // The job's errors single out that host, or that end of a connection.
  bool fits_only_there = false;  // It fits, and nothing suggests another host.
};

class JobErrors {
 public:
  explicit JobErrors(const AttributionState& state);
  [[nodiscard]] Bearing bearing_on(const LogEvent& fault) const;

  std::set<std::string> members;   // The hosts that the output has, or names as peers.
  std::set<std::string> speakers;  // Those whose own processes have lines in it.

 private:
  [[nodiscard]] bool names_a_rank(const LogEvent& logged) const;

  const std::set<std::string>& named_;
  std::set<std::pair<std::string, std::optional<int>>> pids_;
  std::map<std::string, std::set<double>> moments_;  // By host: when an Xid named a process of the job.
  // Each domain or rule that the job's trouble supports, with the host that had it, or with either end.
  std::set<std::pair<std::string, std::string>> signs_;
  std::set<std::pair<std::string, std::string>> ends_;
  std::set<std::string> placed_signs_;
  std::set<std::pair<std::string, std::string>> adapters_;
  bool nvlink_failed_ = false;
};

}  // namespace mndiag::attribution
