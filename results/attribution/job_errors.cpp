#include "results/attribution/job_errors.hpp"

#include <algorithm>

namespace mndiag::attribution {
namespace {

std::optional<double> moment_of(const LogEvent& logged) {
  return logged.time ? logged.time : logged.event->stamp.uptime;
}

}  // namespace

std::map<std::string, std::set<std::string>> accusers_of(const AttributionState& state,
                                                         const EventTest& test) {
  std::map<std::string, std::set<std::string>> accusers;
  for (const LogEvent& logged : state.log_events) {
    if (logged.is_open() && logged.is_trouble() && !logged.peer.empty() && logged.peer != logged.host &&
        test(logged))
      accusers[logged.peer].insert(logged.host);
  }
  return accusers;
}

std::set<std::string> named_by_peers(const AttributionState& state, const EventTest& test) {
  const auto accusers = accusers_of(state, test);
  std::size_t most = 0;
  std::set<std::string> speakers;
  for (const auto& [peer, hosts] : accusers) {
    most = std::max(most, hosts.size());
    speakers.insert(hosts.begin(), hosts.end());
  }
  std::set<std::string> silent;
  std::set<std::string> commonest;
  for (const auto& [peer, hosts] : accusers) {
    if (!speakers.contains(peer)) silent.insert(peer);
    if (hosts.size() == most) commonest.insert(peer);
  }
  if (commonest.size() == 1 && most > 1) silent.insert(*commonest.begin());
  return silent.empty() ? commonest : silent;
}

JobErrors::JobErrors(const AttributionState& state) : named_(state.named_by_peers) {
  for (const LogEvent& logged : state.log_events) {
    if (logged.is_open() && logged.from_job()) hear(logged);
  }
  for (const LogEvent& logged : state.log_events) {
    if (logged.event->xid != 0 && moment_of(logged) && names_a_rank(logged))
      moments_[logged.host].insert(*moment_of(logged));
  }
}

void JobErrors::hear(const LogEvent& logged) {
  if (logged.event->pid) pids_.emplace(logged.host, *logged.event->pid);
  if (!logged.host.empty() && (logged.event->pid || logged.event->rank)) speakers_.insert(logged.host);
  members_.insert({logged.host, logged.peer});
  if (!logged.is_trouble()) return;
  nvlink_failed_ = nvlink_failed_ || (logged.is_cause() && logged.rule->domain == "nvlink");
  // Trouble with a peer may lie at either end, or be no fault of the network at all.
  const bool with_peer = logged.rule->convicts > 0;
  for (const auto& what : logged.rule->supports) {
    if (with_peer) ends_[what].insert({logged.host, logged.peer});
    if (!with_peer) signs_[what].insert(logged.host);
  }
  if (with_peer && !logged.event->device.empty()) adapters_.emplace(logged.host, logged.event->device);
}

bool JobErrors::has(const Signs& signs, const std::string& host, const LogEvent& logged) {
  return std::ranges::any_of(std::array{&logged.rule->domain, &logged.rule->name},
                             [&](const std::string* what) {
                               const auto hosts = signs.find(*what);
                               return hosts != signs.end() && hosts->second.contains(host);
                             });
}

bool JobErrors::has_placed_sign(const LogEvent& logged) const {
  return std::ranges::any_of(signs_, [&](const auto& sign) {
    return (sign.first == logged.rule->domain || sign.first == logged.rule->name) &&
           !sign.second.rbegin()->empty();
  });
}

bool JobErrors::names_a_rank(const LogEvent& logged) const {
  const auto pid = logged.event->pid;
  return pid && (pids_.contains({logged.host, *pid}) || pids_.contains({"", *pid}));
}

bool JobErrors::same_process(const LogEvent& logged) const {
  if (names_a_rank(logged)) return true;
  const auto moments = moments_.find(logged.host);
  if (logged.event->xid == 0 || !moment_of(logged) || moments == moments_.end()) return false;
  const auto next = moments->second.lower_bound(*moment_of(logged) - 1);
  return next != moments->second.end() && *next < *moment_of(logged) + threshold::same_moment;
}

bool JobErrors::felt_across_nvlink(const LogEvent& logged) const {
  return nvlink_failed_ && logged.event->xid >= 144 && logged.event->xid <= 150;
}

bool JobErrors::fits(const LogEvent& logged) const {
  return felt_across_nvlink(logged) || has(signs_, logged.host, logged) || has(signs_, "", logged) ||
         (logged.host.empty() && has_placed_sign(logged));
}

bool JobErrors::fits_only_there(const LogEvent& logged) const {
  return fits(logged) &&
         (logged.host.empty() || points_at(logged) || (!has_placed_sign(logged) && !names_a_host()));
}

bool JobErrors::points_at(const LogEvent& logged) const {
  if (logged.host.empty()) return false;
  if (has(signs_, logged.host, logged)) return true;
  if (logged.rule->domain != "network") return named_.contains(logged.host);
  return adapters_.contains({logged.host, logged.event->device}) ||
         (has(ends_, logged.host, logged) && (named_.contains(logged.host) || !names_a_host()));
}

// Addresses that lead to no host single out none.
bool JobErrors::names_a_host() const { return !std::ranges::all_of(named_, is_address); }

}  // namespace mndiag::attribution
