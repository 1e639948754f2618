// Step 3: the causes that nothing explains. Several that are not one trouble are ambiguous.
#include <algorithm>
#include <functional>

#include "results/attribution/attribution_state.hpp"

namespace mndiag::attribution {
namespace {

// The causes that nothing explains so far.
class OpenCauses {
 public:
  explicit OpenCauses(AttributionState& state) {
    for (LogEvent& logged : state.log_events) {
      if (logged.is_open() && logged.is_cause()) left_.push_back(&logged);
    }
  }

  [[nodiscard]] const std::vector<LogEvent*>& left() const { return left_; }

  // The one that is least by `key`, among those that pass `test`; null if none does.
  [[nodiscard]] const LogEvent* least(const auto& key, const auto& test) const {
    const LogEvent* best = nullptr;
    for (const LogEvent* logged : left_) {
      if (std::invoke(test, *logged) &&
          (best == nullptr || std::invoke(key, *logged) < std::invoke(key, *best)))
        best = logged;
    }
    return best;
  }

  // `explainer` gives each its cause, or null.
  void draw(std::string_view why, const auto& explainer) {
    for (LogEvent* logged : left_) {
      if (const LogEvent* cause = explainer(*logged)) logged->follows_from(*cause, why);
    }
    std::erase_if(left_, [](const LogEvent* logged) { return !logged->is_open(); });
  }

  void keep_best(std::string_view why, const auto& merit) {
    const LogEvent* best =
        *std::ranges::max_element(left_, {}, [&](const LogEvent* logged) { return merit(*logged); });
    draw(why, [&](const LogEvent& logged) { return merit(logged) < merit(*best) ? best : nullptr; });
  }

 private:
  std::vector<LogEvent*> left_;
};

// What comes in the wake of a cause gives way to it, whatever its precedence.
void weigh_wakes(const AttributionState& state, OpenCauses& causes) {
  const auto is_fresh = [](const LogEvent& logged) { return !logged.from_job() && logged.tie == Tie::sure; };
  const LogEvent* fresh = causes.least(&LogEvent::time, is_fresh);
  causes.draw("it is old, and a fault within the attempt fits", [&](const LogEvent& old) {
    return old.tie == Tie::old && fresh != nullptr &&
                   (fresh->host != old.host || fresh->rule->domain != old.rule->domain)
               ? fresh
               : nullptr;
  });
  // A fault of the hardware may take minutes to be logged, but then the job's first error is not its own.
  const LogEvent* first = causes.least(
      &LogEvent::time, [](const LogEvent& logged) { return logged.time && logged.is_failure(); });
  causes.draw("the job had failed long before", [&](const LogEvent& late) {
    const bool is_late = first != nullptr && late.time > *first->time + threshold::late_line;
    return is_late && (first->rule->follows == Follows::error || late.from_job() || first->host != late.host)
               ? first
               : nullptr;
  });
  // When a rank exits, the GPUs that were using its memory fault in a way that ends with their processes.
  std::map<const LogSource*, const LogEvent*> first_in;
  std::map<std::string, const LogEvent*> after_exception;  // Null for a host that failed of itself.
  for (const LogEvent& logged : state.log_events) {
    if (!logged.is_open() || !logged.is_failure()) continue;
    const LogEvent* head = first_in.emplace(logged.event->source, &logged).first->second;
    const bool follows = head->is_cause() && head->rule->follows == Follows::error &&
                         head->rule->domain == "application" && !head->host.empty() &&
                         head->host != logged.host;
    if (const auto entry = after_exception.emplace(logged.host, head).first; !follows)
      entry->second = nullptr;
  }
  causes.draw("a rank on another host had failed first", [&](const LogEvent& xid) {
    const bool is_passing = !xid.from_job() && xid.event->xid != 0 && !xid.rule->lasts && !xid.host.empty();
    return is_passing && state.times.onset && xid.time &&
                   xid.when.latest + threshold::clock_error > state.times.onset
               ? after_exception[xid.host]
               : nullptr;
  });
}

// Two exceptions are alike if they are of one type.
std::pair<const Rule*, std::string_view> kind_of(const LogEvent& logged) {
  const std::string_view detail =
      logged.rule->follows == Follows::error ? std::string_view(logged.event->detail) : "";
  return {logged.rule, detail.substr(0, detail.find(':'))};
}

// Among equals, the first explains those that are surely later and not the same trouble on another host.
void weigh_order(OpenCauses& causes) {
  const LogEvent* first = causes.least(&LogEvent::time, &LogEvent::time);
  causes.draw("another fault came clearly first", [&](const LogEvent& later) {
    const Rule& rule = *later.rule;
    const bool may_be_shared =
        first != nullptr && rule.blame != Blame::one && rule.domain == first->rule->domain &&
        (rule.precedence < threshold::hardware_precedence || rule.blame == Blame::each);
    return first != nullptr && later.time && !may_be_shared && first->when.surely_precedes(later.when)
               ? first
               : nullptr;
  });
  std::map<const LogSource*, const LogEvent*> first_in;
  causes.draw("another error came first", [&](const LogEvent& later) -> const LogEvent* {
    if (!later.from_job() || later.rule->precedence >= threshold::set_up_precedence) return nullptr;
    const LogEvent* above = first_in.emplace(later.event->source, &later).first->second;
    return kind_of(later) != kind_of(*above) && later.rule->blame != Blame::each ? above : nullptr;
  });
}

// The first on each host. A log's own order is the surest; between logs, the fuller line is the better.
std::map<std::string, const LogEvent*> first_on_each_host(const std::vector<LogEvent*>& causes) {
  std::map<std::string, const LogEvent*> firsts;
  for (const LogEvent* logged : causes) {
    const LogEvent*& first = firsts.emplace(logged->host, logged).first->second;
    const bool is_copy = logged->event->xid == first->event->xid &&
                         logged->rule->domain == first->rule->domain && logged->rule != first->rule;
    if (is_copy ? logged->rule->order < first->rule->order
                : logged->precedes(*first) || (logged->time && !first->time))
      first = logged;
  }
  // A line whose host is unknown is taken for a copy of a like one whose host is known.
  const auto is_like_it = [&](const auto& entry) {
    return !entry.first.empty() && entry.second->rule->domain == firsts.at("")->rule->domain;
  };
  if (firsts.contains("") && std::ranges::any_of(firsts, is_like_it)) firsts.erase("");
  return firsts;
}

// Every symptom that is left follows from the root, for the most telling reason.
void attach_symptoms(AttributionState& state, const LogEvent& root) {
  for (LogEvent& logged : state.log_events) {
    if (!logged.is_open() || logged.role != RuleRole::symptom) continue;
    const auto& supports = logged.rule->supports;
    const bool is_effect =
        std::ranges::count(supports, root.rule->domain) + std::ranges::count(supports, root.rule->name) > 0;
    logged.follows_from(root, !logged.peer.empty() && logged.peer == root.host
                                  ? "it names that host as its peer"
                              : is_effect ? "such a fault brings this about"
                              : logged.host == root.host && !root.host.empty() ? "it is on the same host"
                                                                               : "the job failed with it");
  }
}

}  // namespace

Conclusion find_roots(AttributionState& state) {
  for (LogEvent& logged : state.log_events) {
    if (state.given.outcome == JobOutcome::running && !state.failed && logged.is_cause() && logged.counts() &&
        !logged.is_firm())
      logged.leave_out("the job is running");
  }
  OpenCauses causes(state);
  if (causes.left().empty()) return {};
  constexpr std::string_view surer = "another cause is tied to the job more surely";
  causes.keep_best(surer, [](const LogEvent& logged) { return std::min(logged.tie, Tie::old); });
  weigh_wakes(state, causes);
  causes.keep_best("a cause of higher precedence fits",
                   [](const LogEvent& logged) { return logged.rule->precedence; });
  causes.keep_best(surer, [](const LogEvent& logged) { return logged.tie; });
  weigh_order(causes);

  const auto firsts = first_on_each_host(causes.left());
  std::vector<const LogEvent*> roots;
  for (const auto& [host, logged] : firsts) roots.push_back(logged);
  const LogEvent* root = std::ranges::min(roots, {}, [](const LogEvent* logged) {
    return std::tuple(logged->rule->order, !logged->time, logged->time, logged);
  });
  const auto is_the_same = [&](const LogEvent* logged) {
    return logged->rule->domain == root->rule->domain && logged->rule->blame != Blame::one;
  };
  if (roots.size() > 1 && !std::ranges::all_of(roots, is_the_same)) return {.causes = roots, .rivals = roots};
  causes.draw("another fault on that host came first", [&](const LogEvent& logged) {
    const LogEvent* first = firsts.contains(logged.host) ? firsts.at(logged.host) : root;
    return logged.rule->domain != root->rule->domain || logged.event->xid != first->event->xid ? first
                                                                                               : nullptr;
  });
  Conclusion conclusion{.causes = {root}};
  std::ranges::remove_copy(causes.left(), std::back_inserter(conclusion.causes), root);
  attach_symptoms(state, *root);
  return conclusion;
}

}  // namespace mndiag::attribution
