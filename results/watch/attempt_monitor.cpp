#include "results/watch/attempt_monitor.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "results/attribution/host_snapshots.hpp"
#include "results/model/text.hpp"
#include "results/watch/backlog.hpp"

namespace mndiag::watch {
namespace {

// For the rest of a failure's lines to come, among which may be its cause.
constexpr double settling_seconds = 1.5;

// Before the first step, how long the output must be silent after an error and an exit.
constexpr double start_up_quiet = 60;
constexpr double longest_wait_for_dumps = 30;

}  // namespace

AttemptMonitor::AttemptMonitor(double now, MonitorSettings settings, attribution::AttemptScope scope)
    : settings_(std::move(settings)),
      scope_(std::move(scope)),
      analysis_(settings_.rules, scope_),
      progress_(fresh_progress(now)),
      signs_(is_scheduled()) {}

JobProgress AttemptMonitor::fresh_progress(double now) const {
  return {now, settings_.patience, settings_.steps, OriginReader({scope_.hosts.begin(), scope_.hosts.end()})};
}

void AttemptMonitor::add_logs(double now, const std::vector<LogText>& texts) {
  add_backlog(now, texts);
  has_new_lines_ = has_new_lines_ || !texts.empty();
  for (const auto& text : texts) {
    logs_.insert(text.log);
    if (text.written_over) continue;
    if (text.is_torn) {
      const std::string& source = *logs_.insert(text.log + " (unfinished line)").first;
      analysis_.add_text(source, text.text);
      count_lines(source, 1, text.may_be_old);
      continue;
    }
    analysis_.append(text.log, text.text);
    // A carriage return may end a line too, and counting it errs towards taking a line for old.
    const auto returns = text.may_be_old ? std::ranges::count(text.text, '\r') : 0;
    count_lines(text.log, std::ranges::count(text.text, '\n') + returns, text.may_be_old);
    for (const auto line : words(text.text, "\r\n"))
      has_new_remarks_ = progress_.add(now, text.log, line) != LineKind::step;
  }
}

void AttemptMonitor::add_backlog(double now, const std::vector<LogText>& texts) {
  constexpr std::size_t steps_that_prove_survival = 5;
  std::vector<std::pair<PastLine, const std::string*>> lines;
  for (const auto& text : texts) {
    if (!text.written_over) continue;
    for (const auto& line : dated_lines(text, settings_.steps)) lines.emplace_back(line, &text.log);
  }
  if (lines.empty()) return;
  std::ranges::stable_sort(lines, std::greater(), [](const auto& line) { return line.first.age; });
  progress_.excuse(now - lines.front().first.age);
  std::vector<std::size_t> steps;
  for (std::size_t i = 0; i < lines.size(); ++i) {
    const auto before = progress_.silence(now).last_step;
    progress_.add(now - lines[i].first.age, *lines[i].second, lines[i].first.text);
    if (progress_.silence(now).last_step != before) steps.push_back(i);
  }
  const std::size_t recent =
      steps.size() > steps_that_prove_survival ? steps[steps.size() - steps_that_prove_survival] : 0;
  for (std::size_t i = 0; i < lines.size(); ++i) {
    // A scheduled job's log is of this attempt, and a rank that has died in it stays dead.
    if (i == recent && analysis_.signs().is_fatal && !(is_scheduled() && analysis_.signs().has_exit))
      forget_survived();
    analysis_.add_text(*lines[i].second, lines[i].first.text);
    count_lines(*lines[i].second, 1, true);
  }
  if (std::ranges::any_of(lines, [](const auto& line) { return line.first.is_guess; }))
    progress_.forget_timing();
  has_new_remarks_ = true;
}

void AttemptMonitor::count_lines(const std::string& source, std::uint64_t lines, bool may_be_old) {
  LineCount& count = lines_[source];
  count.all += lines;
  if (may_be_old) count.last_old = count.all;
}

bool AttemptMonitor::saw_cause(const attribution::Attribution& attribution) const {
  const auto was_seen = [this](const attribution::CitedLine& line) {
    const auto count = lines_.find(line.file);
    return count != lines_.end() && line.line > count->second.last_old;
  };
  return attribution.root_cause && !attribution.evidence.empty() && was_seen(attribution.evidence.front());
}

void AttemptMonitor::add_hosts(const HostRound& round) {
  if (round.hang) return add_dumps(*round.hang);
  if (std::ranges::none_of(round.reports, &PolledHost::is_slow))
    hosts_asked_before_ = std::exchange(hosts_asked_, round.asked);
  signs_.add(round);
  std::map<std::string, std::vector<std::string>> aliases;
  for (const auto& report : round.reports) {
    if (!report.snapshot) continue;
    aliases[report.host] = attribution::aliases_of(*report.snapshot);
    analysis_.set_clock(report.host,
                        attribution::clock_of(*report.snapshot, round.epoch_asked, round.epoch_answered));
    for (const auto& log : report.snapshot->logs)
      analysis_.add_text(report.host + ":" + log.name, log.text, report.host);
  }
  attribution::add_addresses(analysis_, aliases);
}

void AttemptMonitor::add_dumps(const attribution::HangEvidence& evidence) {
  if (dumps_ != Dumps::asked) return;  // The job has gone on since.
  dumps_ = Dumps::arrived;
  for (const auto& [host, facts] : evidence.ranks) {
    for (const auto& fact : facts) analysis_.add_fact(host + ":processes", fact, host);
  }
  for (const auto& file : evidence.files)
    file.error.empty() ? analysis_.add_text(file.name, file.text, file.host)
                       : analysis_.add_unreadable_dump(file.name, file.error);
}

std::optional<double> AttemptMonitor::take_wish_for_dumps(double now) {
  if (dumps_ != Dumps::wanted) return std::nullopt;
  dumps_ = Dumps::asked;
  return progress_.silence(now).seconds + start_up_quiet;
}

// Only a job that has stalled, of no known cause, is asked.
bool AttemptMonitor::awaits_dumps(double now) {
  // Most jobs write their dumps only when the watchdog's time has run out.
  if (dumps_ >= Dumps::arrived && !asked_after_timeout_ && analysis_.signs().timed_out)
    dumps_ = Dumps::unwanted;
  if (dumps_ == Dumps::unwanted && settings_.asks_hosts &&
      (hang_ != Hang::none || analysis_.signs().timed_out) && !analysis_.attribution().root_cause) {
    dumps_ = Dumps::wanted;
    dumps_wanted_ = now;
    asked_after_timeout_ = analysis_.signs().timed_out;
  }
  return (dumps_ == Dumps::wanted || dumps_ == Dumps::asked) && now - dumps_wanted_ < longest_wait_for_dumps;
}

void AttemptMonitor::end(double now, std::optional<attribution::JobOutcome> outcome,
                         const std::string& accounting) {
  if (ended_) return;
  ended_ = now;
  outcome_ = outcome;
  if (!accounting.empty()) analysis_.add_text("sacct", accounting);
}

// What the job has survived must not be taken for the cause of what happens to it later.
void AttemptMonitor::forget_survived() {
  analysis_ = attribution::Analysis(settings_.rules, scope_);
  lines_.clear();
  fatal_since_.reset();
  dumps_ = Dumps::unwanted;
}

bool AttemptMonitor::has_heard_hosts(double since, double now) const {
  // A crash is reported only once, so its cause is worth a longer wait.
  const double patience = ended_ || fatal_since_ ? 20 : 8;
  return !settings_.asks_hosts || hosts_asked_ >= since || now - since > patience;
}

bool AttemptMonitor::wants_hosts(double now) const {
  const Silence silence = progress_.silence(now);
  const bool is_late = silence.phase == JobPhase::stepping && silence.seconds > 2 * silence.usual + 1 &&
                       silence.seconds < 5 * silence.usual + 2 * settings_.patience.hang;
  const auto awaits = [&](const std::optional<double>& since) { return since && hosts_asked_ < since; };
  return is_late || awaits(ended_) || awaits(fatal_since_) || awaits(lag_since_);
}

std::optional<WatchEvent> AttemptMonitor::check(double now) {
  auto event = over_ ? check_revival(now) : decide(now);
  if (event) event->last_step = progress_.silence(now).last_step;
  if (event && event->attribution) event->saw_cause |= saw_cause(*event->attribution);
  if (event && over_) progress_ = fresh_progress(now);
  return event;
}

std::optional<WatchEvent> AttemptMonitor::check_revival(double now) {
  if (ended_ || progress_.silence(now).phase != JobPhase::stepping) return std::nullopt;
  over_ = false;
  hang_ = Hang::none;
  forget_survived();
  return WatchEvent{.event = WatchEventKind::resumed, .message = "The job is making steps again."};
}

std::optional<WatchEvent> AttemptMonitor::decide(double now) {
  if (ended_) {
    const bool is_settled = outcome_ == attribution::JobOutcome::completed ||
                            (now - *ended_ >= settling_seconds && has_heard_hosts(*ended_, now) &&
                             !(outcome_ == attribution::JobOutcome::failed && awaits_dumps(now)));
    return is_settled ? conclude(outcome_) : std::nullopt;
  }
  const Silence silence = progress_.silence(now);
  if (auto event = check_fatal(now, silence)) return event;
  if (auto event = check_completion(silence)) return event;
  if (auto event = check_hang(now, silence)) return event;
  return hang_ == Hang::none ? check_stragglers(now) : std::nullopt;
}

std::optional<WatchEvent> AttemptMonitor::conclude(std::optional<attribution::JobOutcome> outcome) {
  over_ = true;
  for (const auto& log : logs_) analysis_.end_source(log);
  if (outcome) analysis_.set_outcome(*outcome);
  attribution::Attribution attribution = analysis_.attribution();
  const bool seems_well = attribution.outcome == attribution::JobOutcome::running ||
                          attribution.outcome == attribution::JobOutcome::unknown;
  if (seems_well && analysis_.signs().is_fatal) {
    analysis_.set_outcome(attribution::JobOutcome::failed);
    attribution = analysis_.attribution();
  }
  return ending_event(std::move(attribution));
}

// Start-up has errors that do no harm: those of helper steps, and caught ones. A scheduler tells the job's
// end; without one, only a lasting silence does.
bool AttemptMonitor::may_yet_start(const Silence& silence, bool is_the_clusters) const {
  const attribution::FailureSigns& signs = analysis_.signs();
  // It takes a few steps to show that the job has outlived an error.
  const bool has_started = silence.last_step && (!fatal_before_steps_ || silence.phase == JobPhase::stepping);
  if (has_started || signs.is_of_a_rank || signs.timed_out || (is_the_clusters && signs.has_exit))
    return false;
  const bool is_grave = is_the_clusters || (signs.has_exit && signs.has_error);
  return is_scheduled() ||
         silence.seconds < (is_grave ? std::min(start_up_quiet, silence.limit) : silence.limit);
}

std::optional<WatchEvent> AttemptMonitor::check_fatal(double now, const Silence& silence) {
  if (!analysis_.signs().is_fatal) fatal_since_.reset();
  if (!analysis_.signs().is_fatal) return std::nullopt;
  if (!fatal_since_) fatal_before_steps_ = !silence.last_step;
  if (!fatal_since_) fatal_since_ = now;
  const double waited = now - *fatal_since_;
  if (waited < settling_seconds || !has_heard_hosts(*fatal_since_, now)) return std::nullopt;

  const attribution::Attribution attribution = analysis_.attribution();
  if (attribution.outcome == attribution::JobOutcome::cancelled)
    return is_scheduled() ? std::nullopt : conclude(std::nullopt);
  const bool job_says_so =
      std::ranges::any_of(attribution.evidence, [&](const auto& line) { return logs_.contains(line.file); });
  const bool is_the_clusters = job_says_so && blames_the_cluster(attribution);
  if (job_says_so && may_yet_start(silence, is_the_clusters)) return std::nullopt;
  if (awaits_dumps(now)) return std::nullopt;
  const attribution::FailureSigns signs = analysis_.signs();
  if (signs.has_exit || (is_the_clusters && signs.is_of_a_rank)) return conclude(std::nullopt);
  // An exception may have been caught, a port may come back, and a host's broken GPU may be another job's:
  // the next step tells.
  if (progress_.all_stepped_after(*fatal_since_ + 0.5)) {
    if (job_says_so) forget_survived();
    if (!job_says_so) fatal_since_ = now;
    return std::nullopt;
  }
  const double next_step = 2 * silence.usual + 1;
  if (job_says_so && waited < (signs.is_of_a_rank ? std::min(next_step, 10.0) : next_step))
    return std::nullopt;
  if (!job_says_so &&
      (silence.phase == JobPhase::pausing ? !silence.is_too_long() : waited < 3 * silence.usual + 1))
    return std::nullopt;
  return conclude(std::nullopt);
}

std::optional<WatchEvent> AttemptMonitor::check_completion(const Silence& silence) {
  if (is_scheduled() || fatal_since_) return std::nullopt;
  if (silence.phase == JobPhase::finished && silence.is_too_long())
    return conclude(attribution::JobOutcome::completed);
  if (!has_new_remarks_ || silence.seconds < 2 * silence.usual + settling_seconds) return std::nullopt;
  has_new_remarks_ = false;
  const attribution::JobOutcome outcome = analysis_.attribution().outcome;
  const bool has_ended =
      outcome == attribution::JobOutcome::cancelled ||
      (outcome == attribution::JobOutcome::completed && silence.phase != JobPhase::pausing);
  return has_ended ? conclude(std::nullopt) : std::nullopt;
}

std::optional<WatchEvent> AttemptMonitor::check_hang(double now, const Silence& silence) {
  const double began = now - silence.seconds;
  if (hang_ != Hang::none && began > hang_began_ + 1) {
    hang_ = Hang::none;
    dumps_ = Dumps::unwanted;
    analysis_.forget_hang();
    return WatchEvent{.event = WatchEventKind::resumed,
                      .message = fmt::format("The job goes on after {:.0f} s.", began - hang_began_)};
  }
  const double shortest = std::max(settings_.patience.hang, 5 * silence.usual + 2);
  if (hang_ == Hang::explained || silence.seconds <= std::min(shortest, silence.limit)) return std::nullopt;

  // What follows the last step, such as the rest of a batch script, has no rhythm.
  const double limit = silence.phase == JobPhase::finished
                           ? std::max(silence.limit, settings_.patience.startup)
                           : silence.limit;
  const bool was_stepping = silence.phase == JobPhase::stepping || silence.phase == JobPhase::pausing;
  auto sign = signs_.stuck();
  if (silence.seconds <= limit && !(sign && was_stepping)) return std::nullopt;
  if (!sign) sign = signs_.unreachable();
  if (!sign && !has_heard_hosts(began + limit - 2, now)) return std::nullopt;
  // A sign counts when it is seen twice, so a hang is not called nameless after a single look.
  const bool awaits_second_look = settings_.asks_hosts &&
                                  hosts_asked_before_ < began + 2 * silence.usual + 1 &&
                                  silence.seconds < limit + 6;
  if (!sign && awaits_second_look) return std::nullopt;

  // Time alone confirms nothing about a job that never showed a rhythm, or has finished its steps.
  const bool is_waited_out =
      was_stepping && settings_.hang_wait && silence.seconds > limit + *settings_.hang_wait;
  const Hang stage = sign ? Hang::explained : is_waited_out ? Hang::waited_out : Hang::reported;
  if (hang_ != Hang::none) awaits_dumps(now);
  const bool has_dumps = dumps_ == Dumps::arrived;
  if (stage <= hang_ && !has_dumps) return std::nullopt;
  if (has_dumps) dumps_ = Dumps::told;
  // Only for this look, since the job may yet go on or end.
  if (dumps_ == Dumps::told) analysis_.set_outcome(attribution::JobOutcome::hung);
  attribution::Attribution logged = analysis_.attribution();
  analysis_.set_outcome(attribution::JobOutcome::unknown);
  if (stage <= hang_ && !logged.root_cause) return std::nullopt;
  hang_ = std::max(hang_, stage);
  hang_began_ = began;
  std::vector<std::string> suspects = signs_.blocked();
  for (const auto& writer : progress_.short_of_the_rest()) {
    if (std::string host = signs_.host_of(writer); !host.empty()) suspects.push_back(std::move(host));
  }
  WatchEvent event = hang_event(silence, std::move(logged), sign, suspects);
  event.confirmed = stage != Hang::reported && silence.phase != JobPhase::finished;
  return event;
}

std::optional<WatchEvent> AttemptMonitor::check_stragglers(double now) {
  constexpr double throttled_alone = 60;
  constexpr double throttled_with_lag = 4;
  constexpr double episode_gap = 300;
  if (std::exchange(has_new_lines_, false)) lag_ = progress_.lag();
  const auto& lag = lag_;
  const auto throttled = signs_.throttled(lag ? throttled_with_lag : throttled_alone);
  if (!lag && !throttled) {
    lag_since_.reset();
    return std::nullopt;
  }
  if (!lag_since_) lag_since_ = now;
  WatchEvent event = straggler_event(lag, throttled, signs_);
  if (event.nodes.empty() && !has_heard_hosts(*lag_since_, now)) return std::nullopt;

  // An event is news if it names someone new, or is the first that can be acted on.
  std::vector<std::string> names{""};
  for (const auto& node : event.nodes)
    names.insert(names.end(), {node, event.confirmed ? node + " confirmed" : node});
  for (const auto& writer : lag ? lag->writers : std::vector<LineOrigin>{}) names.push_back(writer.writer);
  bool is_news = false;
  for (const auto& name : names) {
    const auto [seen, is_new] = lag_last_seen_.emplace(name, now);
    is_news = is_new || now - std::exchange(seen->second, now) > episode_gap || is_news;
  }
  return is_news ? std::optional(std::move(event)) : std::nullopt;
}

}  // namespace mndiag::watch
