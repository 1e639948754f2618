#include "results/attribution/job_errors.hpp"

#include <algorithm>

#include "results/model/xid.hpp"

namespace mndiag::attribution {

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
    if (!logged.is_open() || !logged.from_job()) continue;
    const Event& event = *logged.event;
    if (event.pid) pids_.emplace(logged.host, event.pid);
    if (!logged.host.empty() && (event.pid || event.rank)) speakers.insert(logged.host);
    members.insert({logged.host, logged.peer});
    nvlink_failed_ |= logged.is_cause() && logged.rule->domain == "nvlink";
    // Trouble with a peer may lie at either end, or be no fault of the network at all.
    const bool with_peer = logged.rule->convicts > 0;
    for (const auto& what : logged.rule->supports) {
      (with_peer ? ends_ : signs_)
          .insert({{what, logged.host}, {what, with_peer ? logged.peer : logged.host}});
      if (!with_peer && !logged.host.empty()) placed_signs_.insert(what);
    }
    if (with_peer && !event.device.empty()) adapters_.emplace(logged.host, event.device);
  }
  for (const LogEvent& logged : state.log_events) {
    if (logged.event->xid != 0 && logged.moment() && names_a_rank(logged))
      moments_[logged.host].insert(*logged.moment());
  }
}

bool JobErrors::names_a_rank(const LogEvent& logged) const {
  return pids_.contains({logged.host, logged.event->pid}) || pids_.contains({"", logged.event->pid});
}

Bearing JobErrors::bearing_on(const LogEvent& fault) const {
  const Rule& rule = *fault.rule;
  const auto has = [&](const auto& signs, const std::string& host) {
    return signs.contains({rule.domain, host}) || signs.contains({rule.name, host});
  };
  const bool is_placed = placed_signs_.contains(rule.domain) || placed_signs_.contains(rule.name);
  const bool names_a_host = !std::ranges::all_of(named_, is_address);  // Bare addresses single out none.
  const bool is_named = named_.contains(fault.host);
  const bool is_an_end = adapters_.contains({fault.host, fault.event->device}) ||
                         (has(ends_, fault.host) && (is_named || !names_a_host));
  // Every GPU that used a link between hosts gets its error, on any host.
  const bool is_felt = nvlink_failed_ && is_nvlink5_xid(fault.event->xid);
  Bearing bearing{
      .same_process = names_a_rank(fault),
      .fits = is_felt || has(signs_, fault.host) || has(signs_, "") || (fault.host.empty() && is_placed),
      .points_at = !fault.host.empty() &&
                   (has(signs_, fault.host) || (rule.domain == "network" ? is_an_end : is_named))};
  bearing.fits_only_there =
      bearing.fits && (is_felt || fault.host.empty() || bearing.points_at || (!is_placed && !names_a_host));
  if (fault.event->xid != 0 && fault.moment() && moments_.contains(fault.host)) {
    const auto next = moments_.at(fault.host).lower_bound(*fault.moment() - 1);
    bearing.same_process |=
        next != moments_.at(fault.host).end() && *next < *fault.moment() + threshold::same_moment;
  }
  return bearing;
}

}  // namespace mndiag::attribution
