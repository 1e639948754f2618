// Puts a conclusion into the words of the document.
#include <fmt/format.h>

#include <algorithm>

#include "results/attribution/inquiry.hpp"
#include "results/model/ranges.hpp"
#include "results/model/text.hpp"
#include "results/model/xid.hpp"

namespace mndiag {
namespace {

constexpr std::size_t most_cited_causes = 20;
constexpr std::size_t most_cited_per_symptom = 3;
constexpr std::size_t most_candidates = 100;

std::string message_of(const Clue& clue) {
  return clue.rule->message.empty() ? describe_xid(clue.event->xid) : clue.rule->message;
}

std::optional<std::string> unless_empty(std::string_view text) {
  return text.empty() ? std::nullopt : std::optional(std::string(text));
}
std::optional<int> xid_of(const Clue& clue) {
  return clue.event->xid == 0 ? std::nullopt : std::optional(clue.event->xid);
}
bool belongs(const Clue& clue) {
  return clue.is_trouble() && (clue.live() || clue.standing == ClueStanding::consequence);
}

// The driver's own word in an Xid 154 may ask for more than the catalog does.
std::string action_for(const Inquiry& inquiry, const Clue& cause) {
  std::string action = cause.event->catalog_action.starts_with("RESTART_VM") ? "reboot" : cause.rule->action;
  for (const Clue& clue : inquiry.clues) {
    if (cause.event->xid == 0 || cause.rule->blame == Blame::none || clue.event->xid != 154 ||
        clue.host != cause.host || clue.standing == ClueStanding::out_of_scope)
      continue;
    if (clue.rule->action == "reboot" || (clue.rule->action == "reset-gpu" && action != "reboot"))
      action = clue.rule->action;
  }
  return action;
}

// As the line gives it, where that is all that is known.
std::optional<std::string> time_of(const Clue& clue) {
  if (!clue.time) return std::nullopt;
  return time_text(clue.time_is_utc ? *clue.time : wall_time_near(clue.event->stamp, *clue.time),
                   clue.time_is_utc);
}

RootCause describe_cause(const Inquiry& inquiry, const Clue& clue) {
  const Event& event = *clue.event;
  const bool about_peer = event.rule->role == RuleRole::symptom;
  return {.rule = clue.rule->name,
          .xid = xid_of(clue),
          .host = unless_empty(clue.host),
          .device = unless_empty(about_peer ? "" : std::string_view(event.device)),
          .time = time_of(clue),
          .message = message_of(clue) + (event.detail.empty() ? "" : ": " + event.detail),
          .action = action_for(inquiry, clue),
          .catalog_action = unless_empty(event.catalog_action),
          .service = unless_empty(clue.rule->service),
          .detail = unless_empty(event.detail),
          .next_step = clue.rule->next_step};
}

RootCause root_cause_of(const Inquiry& inquiry, const Conclusion& conclusion) {
  RootCause cause = describe_cause(inquiry, *conclusion.causes.front());
  if (conclusion.nodes.size() == 1) {
    cause.host = *conclusion.nodes.begin();
    return cause;
  }
  cause.host.reset();
  cause.device.reset();
  if (conclusion.nodes.empty() && cause.action != "restart-job") cause.action = "none";
  return cause;
}

JobOutcome outcome_of(const Inquiry& inquiry, const Conclusion& conclusion) {
  if (inquiry.given.outcome) return *inquiry.given.outcome;
  if (inquiry.completed) return JobOutcome::completed;
  const std::string state = inquiry.record != nullptr ? inquiry.record->state : "";
  if (state == "RUNNING" || state == "SUSPENDED") return JobOutcome::running;
  if (inquiry.failed) return JobOutcome::failed;
  if (conclusion.causes.empty()) return JobOutcome::unknown;
  if (conclusion.causes.front()->is_cancellation()) return JobOutcome::cancelled;
  return inquiry.job_outputs.empty() && state.empty() ? JobOutcome::unknown : JobOutcome::failed;
}

void cite(Attribution& result, const Clue& clue, const char* role) {
  result.evidence.push_back(
      {clue.event->source->name, clue.event->line, clue.event->text, clue.rule->name, role});
}

void add_symptoms(const Inquiry& inquiry, const std::set<const Clue*>& causes, Attribution& result) {
  std::map<std::pair<const Rule*, int>, std::size_t> places;
  std::vector<std::set<std::string>> hosts;
  for (const Clue& clue : inquiry.clues) {
    if (!belongs(clue) || causes.contains(&clue)) continue;
    const auto [place, is_new] =
        places.emplace(std::pair(clue.rule, clue.event->xid), result.symptoms.size());
    if (is_new) result.symptoms.push_back({clue.rule->name, message_of(clue), xid_of(clue)});
    hosts.resize(result.symptoms.size());
    result.symptoms[place->second].count += clue.event->count;
    auto& seen = hosts[place->second];
    if (seen.insert(clue.host).second && seen.size() <= most_cited_per_symptom) cite(result, clue, "symptom");
  }
  for (std::size_t i = 0; i < hosts.size(); ++i) {
    hosts[i].erase("");
    result.symptoms[i].hosts.assign(hosts[i].begin(), hosts[i].end());
  }
}

void cite_context(const Inquiry& inquiry, Attribution& result) {
  const auto completion = std::ranges::find_if(
      inquiry.clues, [](const Clue& clue) { return clue.live() && clue.role == RuleRole::completion; });
  if (completion != inquiry.clues.end()) cite(result, *completion, "context");
  if (inquiry.record != nullptr && !inquiry.record_event)
    result.evidence.push_back(
        {inquiry.record_source->name, inquiry.record->line, inquiry.record->text, "sacct", "context"});
}

std::pair<std::string_view, std::string_view> verdict_on(const Clue& clue, std::string_view as_cause) {
  if (!as_cause.empty()) return {as_cause, clue.reason};
  if (clue.standing == ClueStanding::out_of_scope) return {"out-of-scope", clue.reason};
  if (belongs(clue)) return {"symptom", clue.reason};
  return {clue.is_trouble() || clue.role == RuleRole::harmless ? "harmless" : "context", clue.reason};
}

void add_fired_rules(const Inquiry& inquiry, const std::set<const Clue*>& causes, std::string_view as_cause,
                     Attribution& result) {
  const std::vector<std::string_view> order{"cause",    "rival",        "symptom",
                                            "harmless", "out-of-scope", "context"};
  std::map<std::tuple<std::ptrdiff_t, std::size_t, std::string_view>,
           std::pair<FiredRule, std::set<std::string>>>
      fired;
  for (const Clue& clue : inquiry.clues) {
    const auto [verdict, reason] = verdict_on(clue, causes.contains(&clue) ? as_cause : "");
    auto& [rule, hosts] =
        fired[{std::ranges::find(order, verdict) - order.begin(), clue.rule->order, reason}];
    if (rule.count == 0)
      rule = {clue.rule->name,          std::string(verdict), std::string(reason), {}, 0,
              clue.event->source->name, clue.event->line};
    rule.count += clue.event->count;
    if (!clue.host.empty()) hosts.insert(clue.host);
  }
  for (auto& [key, entry] : fired) {
    entry.first.hosts.assign(entry.second.begin(), entry.second.end());
    result.rules_fired.push_back(std::move(entry.first));
  }
}

// A fault that is not this job's cause may still be the next one's.
void notice_other_faults(const Inquiry& inquiry, Attribution& result) {
  std::map<std::string, std::set<std::string>> hosts_by_fault;
  for (const Clue& clue : inquiry.clues) {
    const bool is_grave = clue.is_cause() && clue.rule->lasts && clue.rule->blame == Blame::one;
    const bool blamed = std::ranges::binary_search(result.nodes, clue.host) ||
                        std::ranges::binary_search(result.suspects, clue.host);
    if (is_grave && !blamed && !clue.host.empty() && clue.standing != ClueStanding::out_of_scope)
      hosts_by_fault[message_of(clue)].insert(clue.host);
  }
  for (const auto& [fault, hosts] : hosts_by_fault) {
    result.notices.push_back(fmt::format("Not the cause, but worth a look: {} on {}.", fault,
                                         fold_host_names({hosts.begin(), hosts.end()})));
  }
}

JobAttempt attempt_of(const Inquiry& inquiry) {
  JobAttempt attempt{unless_empty(inquiry.given.scope.job_id.empty() && inquiry.record != nullptr
                                      ? inquiry.record->job
                                      : inquiry.job_id)};
  std::set<std::string> hosts = inquiry.hosts;
  for (const Clue& clue : inquiry.clues) {
    if (inquiry.hosts.empty() && clue.from_job() && !clue.host.empty()) hosts.insert(clue.host);
  }
  attempt.hosts.assign(hosts.begin(), hosts.end());
  const AttemptTimes& times = inquiry.times;
  const auto first_of =
      [&](std::initializer_list<std::optional<double>> choices) -> std::optional<std::string> {
    for (const auto& time : choices) {
      if (time) return time_text(*time + (times.is_utc ? 0 : times.local_offset_s), times.is_utc);
    }
    return std::nullopt;
  };
  attempt.started = first_of({times.since, times.start, times.first_output});
  attempt.ended = first_of({times.until, times.end, times.last_output});
  return attempt;
}

std::string summary_of(const Attribution& result) {
  if (result.root_cause) {
    const std::string where = result.nodes.empty() ? "" : fold_host_names(result.nodes) + ": ";
    return where + result.root_cause->message + (result.root_cause->message.ends_with('.') ? "" : ".");
  }
  if (result.domain == FaultDomain::ambiguous)
    return fmt::format("{} fit, and the logs cannot tell which came first.",
                       count_of(result.candidates.size(), "cause"));
  if (result.domain == FaultDomain::unattributed)
    return result.symptoms.empty() ? "The logs show no cause." : "The logs show symptoms, but no cause.";
  return result.outcome == JobOutcome::completed ? "The job completed." : "The logs show no failure.";
}

void classify(const Inquiry& inquiry, const Conclusion& conclusion, Attribution& result) {
  if (!conclusion.rivals.empty()) {
    result.domain = FaultDomain::ambiguous;
    for (const Clue* rival : conclusion.rivals) {
      if (result.candidates.size() < most_candidates)
        result.candidates.push_back(describe_cause(inquiry, *rival));
    }
  } else if (!conclusion.causes.empty()) {
    const Rule& rule = *conclusion.causes.front()->rule;
    result.domain = *named<FaultDomain>(rule.domain);
    result.sub_domain = rule.sub_domain;
    result.root_cause = root_cause_of(inquiry, conclusion);
    return;
  } else if (inquiry.failed || result.outcome == JobOutcome::hung) {
    result.domain = FaultDomain::unattributed;
  }
  if (result.domain != FaultDomain::none) result.sub_domain = name_of(result.domain);
}

}  // namespace

Attribution report_on(const Inquiry& inquiry, const Conclusion& conclusion) {
  Attribution result;
  result.outcome = outcome_of(inquiry, conclusion);
  classify(inquiry, conclusion, result);
  result.nodes.assign(conclusion.nodes.begin(), conclusion.nodes.end());
  result.suspects.assign(conclusion.suspects.begin(), conclusion.suspects.end());
  for (const Clue* cause : conclusion.causes) {
    if (result.evidence.size() < most_cited_causes) cite(result, *cause, "cause");
  }
  const std::set<const Clue*> causes(conclusion.causes.begin(), conclusion.causes.end());
  if (result.domain != FaultDomain::none) add_symptoms(inquiry, causes, result);
  cite_context(inquiry, result);
  add_fired_rules(inquiry, causes, conclusion.rivals.empty() ? "cause" : "rival", result);
  result.notices = inquiry.notices;
  notice_other_faults(inquiry, result);
  result.attempt = attempt_of(inquiry);
  result.summary = summary_of(result);
  return result;
}

}  // namespace mndiag
