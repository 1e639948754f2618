// Puts a conclusion into the words of the document.
#include <fmt/format.h>

#include <algorithm>

#include "results/attribution/attribution_state.hpp"
#include "results/model/ranges.hpp"
#include "results/model/text.hpp"
#include "results/model/xid.hpp"

namespace mndiag::attribution {
namespace {

constexpr std::size_t most_cited_causes = 20;
constexpr std::size_t most_cited_per_symptom = 3;
constexpr std::size_t most_candidates = 100;

std::optional<std::string> unless_empty(std::string_view text) {
  return text.empty() ? std::nullopt : std::optional(std::string(text));
}
std::optional<int> xid_of(const LogEvent& logged) {
  return logged.event->xid == 0 ? std::nullopt : std::optional(logged.event->xid);
}
// A fault that only lost to a better cause is no symptom of it, unless something ties it to the job.
bool belongs(const LogEvent& logged) {
  return logged.is_trouble() && (logged.tie > Tie::alone || logged.is_open());
}
bool is_out_of_scope(const LogEvent& logged) {
  return !logged.counts() && (logged.period == Period::outside || logged.period == Period::before ||
                              logged.period == Period::stale);
}

FaultCode code_of(const LogEvent& logged) {
  const Rule& rule = *logged.rule;
  if (logged.event->xid != 0) return xid_row(logged.event->xid).code;
  if (rule.fault) return *rule.fault;
  if (rule.sub_domain == "application") return FaultCode::job_error;
  switch (named<FaultDomain>(rule.domain).value_or(FaultDomain::none)) {
    case FaultDomain::gpu: return FaultCode::device_error;
    case FaultDomain::nvlink:
    case FaultDomain::network: return FaultCode::transfer_failed;
    case FaultDomain::host: return FaultCode::host_error;
    case FaultDomain::storage: return FaultCode::storage_error;
    case FaultDomain::configuration:
    case FaultDomain::launch: return FaultCode::not_set_up;
    default: return FaultCode::job_error;
  }
}

// A rule has an action of its own where it reads more from the line than the fault table knows.
Remedy remedy_of(const LogEvent& logged) {
  if (logged.rule->action) return *logged.rule->action;
  if (logged.event->xid == 0) return row_of(code_of(logged)).remedy.value_or(Remedy::inspect);
  return std::max(xid_row(logged.event->xid).remedy, Remedy::restart_job);
}

// The driver's own word in an Xid 154 may ask for more than the catalog does.
Remedy remedy_for(const AttributionState& state, const LogEvent& cause) {
  Remedy remedy = remedy_of(cause);
  for (const LogEvent& logged : state.log_events) {
    if (cause.event->xid == 0 || cause.rule->blame == Blame::none || logged.event->xid != 154 ||
        logged.host != cause.host || is_out_of_scope(logged))
      continue;
    if (const Remedy asked = remedy_of(logged); asked == Remedy::reboot || asked == Remedy::reset_gpu)
      remedy = std::max(remedy, asked);
  }
  return remedy;
}

// As the line gives it, where that is all that is known.
std::optional<std::string> time_of(const LogEvent& logged) {
  if (!logged.time) return std::nullopt;
  return time_text(logged.time_is_utc ? *logged.time : wall_time_near(logged.event->stamp, *logged.time),
                   logged.time_is_utc);
}

RootCause describe_cause(const AttributionState& state, const LogEvent& logged) {
  const Event& event = *logged.event;
  const bool about_peer = event.rule->role == RuleRole::symptom;
  RootCause cause{.rule = logged.rule->name,
                  .xid = xid_of(logged),
                  .host = unless_empty(logged.host),
                  .device = unless_empty(about_peer ? "" : std::string_view(event.device)),
                  .time = time_of(logged),
                  .message = message_of(logged) + (event.detail.empty() ? "" : ": " + event.detail),

                  .catalog_action = unless_empty(event.catalog_action),
                  .service = unless_empty(logged.rule->service),
                  .detail = unless_empty(event.detail),
                  .next_step = logged.rule->next_step,
                  .code = code_of(logged),
                  .injected = event.injected};
  cause.prescribe(remedy_for(state, logged));
  return cause;
}

RootCause root_cause_of(const AttributionState& state, const Conclusion& conclusion) {
  RootCause cause = describe_cause(state, *conclusion.causes.front());
  if (conclusion.nodes.size() == 1) {
    cause.host = *conclusion.nodes.begin();
    return cause;
  }
  cause.host.reset();
  cause.device.reset();
  if (conclusion.nodes.empty() && cause.action != Remedy::restart_job) cause.prescribe(Remedy::none);
  return cause;
}

JobOutcome outcome_of(const AttributionState& state, const Conclusion& conclusion) {
  if (state.given.outcome) return *state.given.outcome;
  if (state.completed) return JobOutcome::completed;
  const std::string slurm_state = state.slurm_state();
  if (slurm_state == "RUNNING" || slurm_state == "SUSPENDED") return JobOutcome::running;
  if (state.failed) return JobOutcome::failed;
  if (conclusion.causes.empty()) return JobOutcome::unknown;
  if (conclusion.causes.front()->is_hang) return JobOutcome::hung;
  if (conclusion.causes.front()->is_cancellation()) return JobOutcome::cancelled;
  return state.job_outputs.empty() && slurm_state.empty() ? JobOutcome::unknown : JobOutcome::failed;
}

void cite(Attribution& result, const LogEvent& logged, const char* role) {
  result.evidence.push_back(
      {logged.event->source->name, logged.event->line, logged.event->text, logged.rule->name, role});
}

void add_symptoms(const AttributionState& state, const std::set<const LogEvent*>& causes,
                  Attribution& result) {
  std::map<std::pair<const Rule*, int>, std::size_t> places;
  std::vector<std::set<std::string>> hosts;
  for (const LogEvent& logged : state.log_events) {
    if (!belongs(logged) || causes.contains(&logged)) continue;
    const auto [place, is_new] =
        places.emplace(std::pair(logged.rule, logged.event->xid), result.symptoms.size());
    if (is_new) result.symptoms.push_back({logged.rule->name, message_of(logged), xid_of(logged)});
    hosts.resize(result.symptoms.size());
    result.symptoms[place->second].count += logged.event->count;
    auto& seen = hosts[place->second];
    if (seen.insert(logged.host).second && seen.size() <= most_cited_per_symptom)
      cite(result, logged, "symptom");
  }
  for (std::size_t i = 0; i < hosts.size(); ++i) {
    hosts[i].erase("");
    result.symptoms[i].hosts.assign(hosts[i].begin(), hosts[i].end());
  }
}

void cite_context(const AttributionState& state, Attribution& result) {
  const auto completion = std::ranges::find_if(state.log_events, [](const LogEvent& logged) {
    return logged.counts() && logged.role == RuleRole::completion;
  });
  if (completion != state.log_events.end()) cite(result, *completion, "context");
  if (state.record != nullptr && !state.record_event)
    result.evidence.push_back(
        {state.record_source->name, state.record->line, state.record->text, "sacct", "context"});
}

std::pair<std::string_view, std::string_view> verdict_on(const LogEvent& logged, std::string_view as_cause) {
  if (!as_cause.empty()) return {as_cause, logged.reason};
  if (is_out_of_scope(logged)) return {"out-of-scope", logged.reason};
  if (belongs(logged)) return {"symptom", logged.reason};
  return {logged.is_trouble() || logged.role == RuleRole::harmless ? "harmless" : "context", logged.reason};
}

void add_fired_rules(const AttributionState& state, const std::set<const LogEvent*>& causes,
                     std::string_view as_cause, Attribution& result) {
  const std::vector<std::string_view> order{"cause",    "rival",        "symptom",
                                            "harmless", "out-of-scope", "context"};
  std::map<std::tuple<std::ptrdiff_t, std::size_t, std::string_view>,
           std::pair<FiredRule, std::set<std::string>>>
      fired;
  for (const LogEvent& logged : state.log_events) {
    const auto [verdict, reason] = verdict_on(logged, causes.contains(&logged) ? as_cause : "");
    auto& [rule, hosts] =
        fired[{std::ranges::find(order, verdict) - order.begin(), logged.rule->order, reason}];
    if (rule.count == 0)
      rule = {logged.rule->name,          std::string(verdict), std::string(reason), {}, 0,
              logged.event->source->name, logged.event->line};
    rule.count += logged.event->count;
    if (!logged.host.empty()) hosts.insert(logged.host);
  }
  for (auto& [key, entry] : fired) {
    entry.first.hosts.assign(entry.second.begin(), entry.second.end());
    result.rules_fired.push_back(std::move(entry.first));
  }
}

// A fault that is not this job's cause may still be the next one's.
void notice_other_faults(const AttributionState& state, Attribution& result) {
  std::map<std::string, std::set<std::string>> hosts_by_fault;
  for (const LogEvent& logged : state.log_events) {
    const bool is_grave = logged.is_cause() && logged.rule->lasts && logged.rule->blame == Blame::one;
    const bool blamed = std::ranges::binary_search(result.nodes, logged.host) ||
                        std::ranges::binary_search(result.suspects, logged.host);
    if (is_grave && !blamed && !logged.host.empty() && !is_out_of_scope(logged))
      hosts_by_fault[message_of(logged)].insert(logged.host);
  }
  for (const auto& [fault, hosts] : hosts_by_fault) {
    result.notices.push_back(fmt::format("Not the cause, but worth a look: {} on {}.", fault,
                                         fold_host_names({hosts.begin(), hosts.end()})));
  }
}

// Success does not hide that a process failed, and a mere lag is not lost for lack of a stall.
void notice_what_was_survived(const AttributionState& state, Attribution& result) {
  const auto first = [&](const auto& test) { return std::ranges::find_if(state.log_events, test); };
  const auto exit = first([](const LogEvent& logged) {
    return logged.is_exit() && !logged.counts() && logged.period != Period::outside;
  });
  if (result.domain == FaultDomain::none && exit != state.log_events.end())
    result.notices.push_back(fmt::format("A process failed at {}:{}, but {}.", exit->event->source->name,
                                         exit->event->line, exit->reason));
  const auto lag =
      first([](const LogEvent& logged) { return logged.rule->needs == Needs::stall && !logged.counts(); });
  if (!state.completed && lag != state.log_events.end())
    result.notices.push_back(
        fmt::format("NCCL's RAS has {} on {} behind its peers, as happens in a healthy job too. Add the "
                    "job's output, or use --hostList.",
                    lag->event->detail, lag->host));
}

JobAttempt attempt_of(const AttributionState& state) {
  JobAttempt attempt{unless_empty(
      state.given.scope.job_id.empty() && state.record != nullptr ? state.record->job : state.job_id)};
  std::set<std::string> hosts = state.hosts;
  for (const LogEvent& logged : state.log_events) {
    if (state.hosts.empty() && logged.from_job() && !logged.host.empty()) hosts.insert(logged.host);
  }
  attempt.hosts.assign(hosts.begin(), hosts.end());
  const AttemptTimes& times = state.times;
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

void classify(const AttributionState& state, const Conclusion& conclusion, Attribution& result) {
  if (!conclusion.rivals.empty()) {
    result.domain = FaultDomain::ambiguous;
    for (const LogEvent* rival : conclusion.rivals) {
      if (result.candidates.size() < most_candidates)
        result.candidates.push_back(describe_cause(state, *rival));
    }
  } else if (!conclusion.causes.empty()) {
    const Rule& rule = *conclusion.causes.front()->rule;
    result.domain = *named<FaultDomain>(rule.domain);
    result.sub_domain = rule.sub_domain;
    result.root_cause = root_cause_of(state, conclusion);
    return;
  } else if (state.failed || result.outcome == JobOutcome::hung) {
    result.domain = FaultDomain::unattributed;
  }
  if (result.domain != FaultDomain::none) result.sub_domain = name_of(result.domain);
}

}  // namespace

std::string message_of(const LogEvent& logged) {
  return logged.rule->message.empty() ? describe_xid(logged.event->xid) : logged.rule->message;
}

Attribution report_on(const AttributionState& state, const Conclusion& conclusion) {
  Attribution result;
  result.outcome = outcome_of(state, conclusion);
  classify(state, conclusion, result);
  result.nodes.assign(conclusion.nodes.begin(), conclusion.nodes.end());
  result.suspects.assign(conclusion.suspects.begin(), conclusion.suspects.end());
  for (const LogEvent* cause : conclusion.causes) {
    if (result.evidence.size() < most_cited_causes) cite(result, *cause, "cause");
  }
  const std::set<const LogEvent*> causes(conclusion.causes.begin(), conclusion.causes.end());
  if (result.domain != FaultDomain::none) add_symptoms(state, causes, result);
  cite_context(state, result);
  add_fired_rules(state, causes, conclusion.rivals.empty() ? "cause" : "rival", result);
  result.notices = state.notices;
  notice_other_faults(state, result);
  notice_what_was_survived(state, result);
  if (result.domain != FaultDomain::none) result.chain = chain_of(state, conclusion);
  for (const LogEvent* cause : conclusion.causes) {
    if (cause->is_hang && cause->event->rank) result.ranks.push_back(*cause->event->rank);
  }
  std::ranges::sort(result.ranks);
  result.attempt = attempt_of(state);
  result.summary = summary_of(result);
  return result;
}

}  // namespace mndiag::attribution
