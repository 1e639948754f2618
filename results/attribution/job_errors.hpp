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

// What the job's own output says about a line of a host's log.
class JobErrors {
 public:
  explicit JobErrors(const AttributionState& state);

  [[nodiscard]] bool is_member(const std::string& host) const { return members_.contains(host); }
  // The output holds lines of that host's own processes.
  [[nodiscard]] bool covers(const std::string& host) const { return speakers_.contains(host); }
  // The line, or another of its burst, names a process of the job.
  [[nodiscard]] bool same_process(const LogEvent& logged) const;
  // A fault of a link between hosts, when CUDA reported an NVLink error on any of them.
  [[nodiscard]] bool felt_across_nvlink(const LogEvent& logged) const;
  // The job met with what such a fault brings about, on that host or on one that is not known.
  [[nodiscard]] bool fits(const LogEvent& logged) const;
  // The same, and nothing suggests that it was on another host.
  [[nodiscard]] bool fits_only_there(const LogEvent& logged) const;
  // The job's errors single out that host, or that end of a connection.
  [[nodiscard]] bool points_at(const LogEvent& logged) const;

 private:
  // For each domain or rule, the hosts on which the job had trouble that supports it.
  using Signs = std::map<std::string, std::set<std::string>>;

  void hear(const LogEvent& logged);
  [[nodiscard]] bool names_a_host() const;
  [[nodiscard]] bool names_a_rank(const LogEvent& logged) const;
  static bool has(const Signs& signs, const std::string& host, const LogEvent& logged);
  [[nodiscard]] bool has_placed_sign(const LogEvent& logged) const;

  const std::set<std::string>& named_;
  std::set<std::string> members_;
  std::set<std::string> speakers_;
  std::set<std::pair<std::string, int>> pids_;
  std::map<std::string, std::set<double>> moments_;  // By host: when an Xid named a process of the job.
  Signs signs_;
  Signs ends_;
  bool nvlink_failed_ = false;
  std::set<std::pair<std::string, std::string>> adapters_;
};

}  // namespace mndiag::attribution
