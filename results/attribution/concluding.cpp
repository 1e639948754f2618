// Chooses among the causes that are left, and says who is responsible.
#include <algorithm>

#include "results/attribution/attribution_state.hpp"

namespace mndiag::attribution {
namespace {

constexpr double same_moment_s = 30;  // Clocks cannot be trusted to order what is closer than this.
constexpr double much_later_s = 300;
constexpr int hardware_precedence = 8;

class Candidates {
 public:
  explicit Candidates(AttributionState& state) {
    for (LogEvent& logged : state.log_events) {
      if (logged.live() && logged.is_cause()) left_.push_back(&logged);
    }
  }

  [[nodiscard]] const std::vector<LogEvent*>& left() const { return left_; }

  void drop(std::string_view why, const auto& loses) {
    std::erase_if(left_, [&](LogEvent* logged) {
      if (!loses(*logged)) return false;
      logged->set_aside(logged->firm() || logged->support == Support::weak ? EventStanding::consequence
                                                                           : EventStanding::unsupported,
                        why);
      return true;
    });
  }

  void keep_best(std::string_view why, const auto& merit) {
    const auto best =
        merit(*std::ranges::max(left_, {}, [&](const LogEvent* logged) { return merit(*logged); }));
    drop(why, [&](const LogEvent& logged) { return merit(logged) < best; });
  }

  // Null if none of those that count has a time.
  [[nodiscard]] const LogEvent* earliest(const auto& counts) const {
    const LogEvent* first = nullptr;
    for (const LogEvent* logged : left_) {
      if (logged->time && counts(*logged) && (first == nullptr || *logged->time < *first->time))
        first = logged;
    }
    return first;
  }

 private:
  std::vector<LogEvent*> left_;
};

// Two exceptions are alike if they are of one type.
std::pair<const Rule*, std::string_view> kind_of(const LogEvent& logged) {
  const std::string_view detail = logged.rule->yields ? std::string_view(logged.event->detail) : "";
  return {logged.rule, detail.substr(0, detail.find(':'))};
}

void drop_old_faults(Candidates& candidates) {
  const auto is_fresh = [](const LogEvent* logged) {
    return !logged->from_job() && logged->support == Support::full;
  };
  std::set<std::pair<std::string, std::string>> fresh;
  for (const LogEvent* logged : candidates.left()) {
    if (is_fresh(logged)) fresh.emplace(logged->host, logged->rule->domain);
  }
  candidates.drop("it is old, and a fault within the attempt fits", [&](const LogEvent& logged) {
    return logged.support == Support::strong_but_stale && !fresh.empty() &&
           !fresh.contains({logged.host, logged.rule->domain});
  });
}

void drop_latecomers(Candidates& candidates) {
  const LogEvent* first =
      candidates.earliest([](const LogEvent& logged) { return logged.from_job() && logged.is_failure(); });
  if (first == nullptr) return;
  const double limit = *first->time + much_later_s;
  const bool is_own_doing = first->rule->yields;
  // A fault of the hardware may take minutes to be logged, but then the job's first error is not its own.
  candidates.drop("the job had failed long before", [&](const LogEvent& logged) {
    return logged.time > limit && (is_own_doing || logged.from_job() || first->host != logged.host);
  });
}

// When a rank exits, the GPUs that were using its memory fault in a way that ends with their processes.
void drop_wake_of_an_exception(const AttributionState& state, Candidates& candidates) {
  std::map<const LogSource*, const LogEvent*> first_in;
  std::map<std::string, bool> follows;
  for (const LogEvent& logged : state.log_events) {
    if (!logged.live() || !logged.is_failure()) continue;
    const LogEvent& first = *first_in.emplace(logged.event->source, &logged).first->second;
    const bool after_exception = first.is_cause() && first.rule->yields &&
                                 first.rule->domain == "application" && !first.host.empty() &&
                                 first.host != logged.host;
    follows.emplace(logged.host, true).first->second &= after_exception;
  }
  const auto onset = state.times.onset;
  if (!onset || std::ranges::none_of(candidates.left(), &LogEvent::from_job)) return;
  candidates.drop("a rank on another host had failed first", [&](const LogEvent& logged) {
    return !logged.from_job() && logged.event->xid != 0 && !logged.rule->lasts && !logged.host.empty() &&
           follows[logged.host] && logged.time > *onset - same_moment_s;
  });
}

void drop_later_among_equals(Candidates& candidates) {
  if (const LogEvent* first = candidates.earliest([](const LogEvent&) { return true; })) {
    candidates.drop("another fault came clearly first", [&](const LogEvent& logged) {
      const bool may_be_shared =
          logged.rule->blame != Blame::one && logged.rule->domain == first->rule->domain &&
          (logged.rule->precedence < hardware_precedence || logged.rule->blame == Blame::each);
      return !may_be_shared && logged.time > *first->time + same_moment_s;
    });
  }
  // Within one log, the job's own errors are in order.
  std::map<const LogSource*, const LogEvent*> first_in;
  for (const LogEvent* logged : candidates.left()) {
    if (logged->from_job() && logged->rule->precedence < 6) first_in.emplace(logged->event->source, logged);
  }
  candidates.drop("another error came first", [&](const LogEvent& logged) {
    const auto first = first_in.find(logged.event->source);
    return first != first_in.end() && logged.from_job() && kind_of(logged) != kind_of(*first->second) &&
           logged.rule->blame != Blame::each;
  });
}

// The first on each host. A log's own order is the surest; between logs, the fuller line is the better.
std::map<std::string, const LogEvent*> first_on_each_host(const std::vector<LogEvent*>& log_events) {
  std::map<std::string, const LogEvent*> firsts;
  for (const LogEvent* logged : log_events) {
    const LogEvent*& first = firsts.emplace(logged->host, logged).first->second;
    const bool alike = logged->event->xid == first->event->xid && logged->rule->domain == first->rule->domain;
    if (alike && logged->rule != first->rule ? logged->rule->order < first->rule->order
                                             : logged->precedes(*first) || (logged->time && !first->time)) {
      first = logged;
    }
  }
  return firsts;
}

// For an error whose own line does not say where it happened.
std::string host_by_elimination(const AttributionState& state, const LogEvent& cause) {
  std::set<std::string> exited;
  std::set<std::string> victims;
  for (const LogEvent& logged : state.log_events) {
    if (!logged.from_job() || logged.host.empty() || logged.standing > EventStanding::consequence) continue;
    const Event& event = *logged.event;
    if (!logged.peer.empty() && logged.peer != logged.host) victims.insert(logged.host);
    if (event.timeout_s > 0) victims.insert(logged.host);
    const bool other_rank = event.rank && cause.event->rank && event.rank != cause.event->rank;
    if (event.exit > 0 && !other_rank) exited.insert(logged.host);
  }
  const bool had_victims = std::ranges::any_of(state.log_events, [&](const LogEvent& logged) {
    return logged.live() && logged.is_failure() && logged.host.empty() && logged.event->rank &&
           logged.event->rank != cause.event->rank && logged.event->timeout_s == 0;
  });
  const auto& named = state.named_by_peers;
  if (named.size() == 1 && cause.rule->domain != "launch" && !is_address(*named.begin()) &&
      !victims.contains(*named.begin()))
    return *named.begin();
  return exited.size() == 1 && !cause.rule->hearsay && !cause.event->relayed && !had_victims &&
                 !victims.contains(*exited.begin())
             ? *exited.begin()
             : "";
}

void assign_blame(const AttributionState& state, Conclusion& conclusion) {
  std::set<std::string> hosts;
  std::set<std::pair<std::optional<int>, std::optional<int>>> unplaced;
  for (const LogEvent* logged : conclusion.causes) {
    const Event& event = *logged->event;
    if (!logged->host.empty()) hosts.insert(logged->host);
    if (logged->host.empty() && (event.rank || event.task))
      unplaced.emplace(event.rank, event.rank ? std::nullopt : event.task);
  }
  const LogEvent& cause = *conclusion.causes.front();
  const bool many_unlabelled = !cause.event->rank && !cause.event->task && cause.event->count > 2;
  if (hosts.empty() && unplaced.size() <= 1 && !many_unlabelled && cause.rule->blame != Blame::none &&
      cause.peer.empty()) {
    if (const auto host = host_by_elimination(state, cause); !host.empty()) hosts.insert(host);
    unplaced.clear();
  }
  const Blame blame = cause.rule->blame;
  const bool is_sole = hosts.size() == 1 && (unplaced.empty() || blame == Blame::one);
  const bool is_doubtful = blame == Blame::named && is_sole && hosts != state.named_by_peers;
  if (is_doubtful) {
    conclusion.suspects = state.named_by_peers;
    conclusion.suspects.insert(*hosts.begin());
    return;
  }
  if (blame == Blame::each || (blame != Blame::none && is_sole)) conclusion.nodes = hosts;
  const bool may_be_local =
      blame != Blame::none || (cause.from_job() && cause.rule->sub_domain == "hardware");
  if (conclusion.nodes.empty() && may_be_local && cause.rule->sub_domain != "application")
    conclusion.suspects = hosts;
  if (hosts.empty() && !cause.is_cancellation()) conclusion.suspects = state.named_by_peers;
  if (hosts.empty() && !cause.peer.empty()) conclusion.suspects = {cause.peer};
}

// The ranks that time out were waiting, perhaps for one that had enqueued less.
void suspect_laggards(const AttributionState& state, std::set<std::string>& suspects) {
  std::map<double, std::set<std::string>> by_place;
  for (const LogEvent& logged : state.log_events) {
    if (logged.live() && logged.is_failure() && logged.event->least_value)
      by_place[*logged.event->least_value].insert(logged.host);
  }
  if (by_place.size() > 1 && by_place.begin()->second.size() == 1)
    suspects.insert(*by_place.begin()->second.begin());
}

std::set<std::string> suspects_without_cause(const AttributionState& state) {
  std::set<std::string> suspects = state.named_by_peers;
  suspect_laggards(state, suspects);
  for (const LogEvent& logged : state.log_events) {
    const bool local_trouble =
        logged.live() && logged.is_trouble() && std::ranges::count(logged.rule->supports, "gpu") > 0;
    if (local_trouble || logged.standing == EventStanding::unsupported) suspects.insert(logged.host);
  }
  suspects.erase("");
  return suspects;
}

bool has_ended_badly(const AttributionState& state) {
  return state.failed || state.given.outcome == JobOutcome::hung;
}

}  // namespace

Conclusion conclude(AttributionState& state) {
  Conclusion conclusion;
  Candidates candidates(state);
  if (state.given.outcome == JobOutcome::running && !state.failed)
    candidates.drop("the job is running", [](const LogEvent& logged) { return !logged.firm(); });
  if (candidates.left().empty()) {
    if (has_ended_badly(state)) conclusion.suspects = suspects_without_cause(state);
    return conclusion;
  }
  candidates.keep_best("another cause is tied to the job more surely", [](const LogEvent& logged) {
    return std::pair(logged.firm(), logged.support != Support::none);
  });
  drop_old_faults(candidates);
  drop_latecomers(candidates);
  drop_wake_of_an_exception(state, candidates);
  candidates.keep_best("a cause of higher precedence fits",
                       [](const LogEvent& logged) { return logged.rule->precedence; });
  candidates.keep_best("another cause is tied to the job more surely",
                       [](const LogEvent& logged) { return logged.support; });
  drop_later_among_equals(candidates);

  auto firsts = first_on_each_host(candidates.left());
  // A line whose host is unknown is taken for a copy of a like one whose host is known.
  if (const auto unplaced = firsts.find("");
      unplaced != firsts.end() && std::ranges::any_of(firsts, [&](const auto& entry) {
        return !entry.first.empty() && entry.second->rule->domain == unplaced->second->rule->domain;
      })) {
    firsts.erase(unplaced);
  }
  std::vector<const LogEvent*> fitting;
  for (const auto& [host, logged] : firsts) fitting.push_back(logged);
  const LogEvent* root = std::ranges::min(fitting, {}, [](const LogEvent* logged) {
    return std::tuple(logged->rule->order, !logged->time, logged->time, logged);
  });
  const bool are_one = std::ranges::all_of(fitting, [&](const LogEvent* logged) {
    return logged->rule->domain == root->rule->domain && logged->rule->blame != Blame::one;
  });
  conclusion.causes = {root};
  if (fitting.size() > 1 && !are_one) {
    conclusion.causes = conclusion.rivals = fitting;
    for (const LogEvent* logged : fitting) {
      if (!logged->host.empty()) conclusion.suspects.insert(logged->host);
    }
    return conclusion;
  }
  candidates.drop("another fault on that host came first", [&](const LogEvent& logged) {
    return logged.rule->domain != root->rule->domain ||
           logged.event->xid != firsts.emplace(logged.host, root).first->second->event->xid;
  });
  for (const LogEvent* logged : candidates.left()) {
    if (logged != root) conclusion.causes.push_back(logged);
  }
  assign_blame(state, conclusion);
  return conclusion;
}

}  // namespace mndiag::attribution
