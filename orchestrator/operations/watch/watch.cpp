#include "orchestrator/operations/watch/watch.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "orchestrator/operations/watch/event_hook.hpp"
#include "orchestrator/operations/watch/host_poller.hpp"
#include "orchestrator/operations/watch/job_poller.hpp"
#include "orchestrator/operations/watch/log_follower.hpp"
#include "orchestrator/run/head.hpp"
#include "orchestrator/system/machine.hpp"
#include "orchestrator/system/signals.hpp"
#include "results/model/text.hpp"
#include "results/storage/diagnoses.hpp"
#include "results/watch/attempt_monitor.hpp"

namespace mndiag::watch {
namespace {

constexpr os::Seconds reading_interval(0.1);
constexpr double checking_interval = 0.25;

attribution::JobOutcome outcome_of_state(const std::string& state) {
  if (state == "COMPLETED") return attribution::JobOutcome::completed;
  const bool failed =
      state == "FAILED" || state == "NODE_FAIL" || state == "BOOT_FAIL" || state == "OUT_OF_MEMORY";
  return failed ? attribution::JobOutcome::failed : attribution::JobOutcome::cancelled;
}

bool is_running(const slurm::SlurmJob& job) { return job.state == "RUNNING" && !job.hosts.empty(); }

// Carries what the logs, the hosts and Slurm say to the monitor of the present attempt, and its events out.
class Watch {
 public:
  Watch(const WatchRequest& request, const WatchListener& listener)
      : request_(request),
        listener_(listener),
        rules_(request.rule_files),
        steps_(request.progress_pattern),
        hook_(request.hook, listener.on_notice) {}

  bool run() {
    start();
    while (!has_finished()) {
      // In this order, so that a job's last lines are read before its end is judged.
      if (job_ && !is_concluding()) follow_job(job_poller_->take());
      read_logs();
      if (attempt_) judge();
      hook_.advance();
      rest();
    }
    host_poller_.reset();
    while (hook_.advance()) rest();
    return ended_well_;
  }

 private:
  void start() {
    if (!request_.slurm_job.empty()) {
      job_ = slurm::slurm_job(request_.slurm_job);
      job_poller_.emplace(job_->address, os::Seconds(request_.interval * 0.4));
    }
    // What a restarted or waiting job's log holds may be an earlier attempt's.
    const bool with_backlog = !job_ || job_->has_ended() || (job_->restarts == 0 && job_->state != "PENDING");
    for (const auto& log : request_.logs) follower_.follow(log, with_backlog);
    if (!job_) return begin_attempt(request_.hosts, std::chrono::system_clock::now());
    follow_output(with_backlog);
    follow_job(job_->has_ended() ? job_news(job_->address) : JobNews{job_});
  }

  // The batch script's own files come without being asked for, so it is no mistake if they cannot be read.
  void follow_output(bool with_backlog) {
    for (const auto& file : job_->output_files) {
      try {
        follower_.follow(file, with_backlog);
      } catch (const CannotProceed& error) {
        notice_once(error.failure().message);
      }
    }
    if (job_->output_files.empty() && request_.logs.empty())
      notice_once(
          "Slurm names no output file for the job, so hangs and stragglers will not show without --log");
  }

  void begin_attempt(const std::vector<std::string>& hosts, std::chrono::system_clock::time_point since) {
    const std::int64_t start = std::chrono::system_clock::to_time_t(since);
    const bool asks_hosts = !hosts.empty() && !request_.no_agents;
    attribution::AttemptScope scope{.hosts = hosts, .job_id = job_ ? job_->id : ""};
    attempt_.emplace(
        steady_seconds(),
        MonitorSettings{rules_, steps_, request_.patience,
                        request_.recover ? std::optional(request_.limits.hang_wait) : std::nullopt,
                        asks_hosts},
        scope);
    attempt_->add_logs(steady_seconds(), std::exchange(early_texts_, {}));
    attempt_facts_ = {job_ ? std::optional(job_->id) : std::nullopt, hosts, utc_text(since)};
    restarts_ = job_ ? job_->restarts : 0;
    host_poller_.reset();
    if (!asks_hosts) return;
    SnapshotQuestion question{.since = static_cast<double>(start),
                              .follow = true,
                              .gpus = true,
                              .processes = true,
                              .slurm_job = scope.job_id};
    if (job_ && job_->ended) question.until = std::chrono::system_clock::to_time_t(*job_->ended) + 10;
    transport::Access access = request_.access;
    // Only administrators may use srun outside a job, but an owner may within their own.
    if (access.slurm_job == transport::Access::no_job && job_ && geteuid() != 0 &&
        job_->user == os::user_name(geteuid()))
      access.slurm_job = job_->id;
    host_poller_.emplace(HostPolling{hosts,
                                     access,
                                     os::Seconds(request_.stall_seconds),
                                     os::Seconds(request_.interval),
                                     question,
                                     {.slurm_job = scope.job_id, .user = job_ ? job_->user : ""}});
  }

  void follow_job(const std::optional<JobNews>& news) {
    if (news && !news->error.empty()) notice_once(news->error);
    if (!news || !news->job) return;
    job_ = news->job;
    const double now = steady_seconds();
    if (is_requeued()) {
      attempt_->end(now, std::nullopt);
      if (!attempt_->is_over()) return;
      attempt_.reset();
      host_poller_.reset();
    }
    if (!attempt_) {
      if (!is_running(*job_) && !job_->has_ended() && job_->state != "SUSPENDED") {
        // The last attempt's lines may come for as long as it is completing.
        if (job_->restarts > 0) early_texts_.clear();
        return;
      }
      follow_output(true);
      begin_attempt(job_->hosts, job_->started.value_or(std::chrono::system_clock::now()));
    }
    if (job_->has_ended()) attempt_->end(now, outcome_of_state(job_->state), news->accounting);
    if (!is_running(*job_)) attempt_->excuse(now);
  }

  void read_logs() {
    const double now = steady_seconds();
    auto texts = follower_.read(now);
    for (const auto& notice : follower_.take_notices()) notice_once(notice);
    if (!attempt_) std::ranges::move(texts, std::back_inserter(early_texts_));
    if (!attempt_) return;
    attempt_->add_logs(now, texts);
    if (!job_ && follower_.has_ended()) attempt_->end(now, std::nullopt);
  }

  void judge() {
    const double now = steady_seconds();
    if (now - checked_ < checking_interval) return;
    checked_ = now;
    if (host_poller_) read_hosts(now);
    auto event = attempt_->check(now);
    if (!event) return;
    // Whoever requeued a healthy job has ended only its attempt.
    if (event->event == WatchEventKind::completed && is_requeued())
      return listener_.on_notice("the job was requeued");
    if (attempt_->is_over()) ended_well_ = event->event == WatchEventKind::completed;
    publish(*event);
    const bool is_fault = event->attribution && event->event != WatchEventKind::completed;
    if (is_fault && event->confirmed && request_.recover) act_on(*event);
    if (!event->nodes.empty()) remember(*event);
  }

  void read_hosts(double now) {
    for (const auto& round : host_poller_->take()) {
      attempt_->add_hosts(round);
      for (const auto& report : round.reports) {
        if (!report.snapshot)
          notice_once(fmt::format("{} is not being watched: {}", report.host, report.error));
        for (const auto& gap : report.snapshot ? report.snapshot->gaps : std::vector<std::string>{})
          notice_once(fmt::format("on {}: {}", report.host, gap), gap);
      }
    }
    host_poller_->hurry(attempt_->wants_hosts(now));
    if (const auto age = attempt_->take_wish_for_dumps(now)) host_poller_->ask_for_dumps(*age);
  }

  void act_on(const WatchEvent& cause) {
    WatchEvent report = recover(cause, job_->address, request_.limits, recovery_);
    publish(report);
    if (!report.recovery->requeued) return;
    if (cause.event == WatchEventKind::straggler)
      recovery_.slow_before.insert(cause.ranks.begin(), cause.ranks.end());
    attempt_.reset();
    host_poller_.reset();
    job_poller_->discard();
    job_->state = "PENDING";
  }

  void publish(WatchEvent& event) {
    event.time = utc_text(std::chrono::system_clock::now());
    event.job = attempt_facts_.job_id;
    event.restarts = restarts_;
    if (job_) event.state = job_->state;
    if (event.attribution) add_facts(*event.attribution);
    if (event.saw_cause && !event.attribution->root_cause->time)
      event.attribution->root_cause->time = event.time;
    listener_.on_event(event);
    hook_.add(event);
  }

  void add_facts(attribution::Attribution& attribution) const {
    const auto logged_end = attribution.attempt.ended;
    if (!attempt_facts_.hosts.empty()) attribution.attempt = attempt_facts_;
    attribution.attempt.ended = job_ && job_->ended && !is_requeued() ? utc_text(*job_->ended) : logged_end;
  }

  void remember(const WatchEvent& event) {
    try {
      // As `mndiag attribute` calls a Slurm job's attempt, so that an epilog does not count it again.
      const std::string attempt =
          job_ ? fmt::format("slurm {} attempt {}", job_->id, restarts_ + 1)
               : fmt::format("{} from {}", join(request_.logs, " "), *attempt_facts_.started);
      storage::record_diagnosis(run::state_directory(request_.state_dir), attempt, *event.attribution);
    } catch (const CannotProceed& error) {
      notice_once("the event is not in the history: " + error.failure().message);
    }
  }

  void notice_once(const std::string& text, const std::string& key = "") {
    constexpr std::size_t most_notices = 200;
    if (noticed_.size() < most_notices && noticed_.insert(key.empty() ? text : key).second)
      listener_.on_notice(text);
  }

  static void rest() {
    if (os::interruption() != 0) throw CannotProceed(interruption_by(os::interruption()));
    std::this_thread::sleep_for(reading_interval);
  }

  [[nodiscard]] bool is_requeued() const {
    return job_ && attempt_ && (job_->restarts != restarts_ || job_->state == "PENDING");
  }
  [[nodiscard]] bool is_concluding() const {
    return attempt_ && !attempt_->is_over() && (job_->has_ended() || is_requeued());
  }
  [[nodiscard]] bool has_finished() const {
    if (!attempt_ || !attempt_->is_over()) return false;
    return job_ ? job_->has_ended() && !is_requeued() : !request_.keep_going || follower_.has_ended();
  }

  const WatchRequest& request_;
  const WatchListener& listener_;
  attribution::RuleSet rules_;
  StepReader steps_;
  LogFollower follower_;
  EventHook hook_;
  std::optional<slurm::SlurmJob> job_;
  std::optional<JobPoller> job_poller_;
  std::optional<HostPoller> host_poller_;
  std::optional<AttemptMonitor> attempt_;
  attribution::JobAttempt attempt_facts_;
  int restarts_ = 0;
  std::vector<LogText> early_texts_;  // Written before Slurm was heard to say that the attempt runs.
  RecoveryContext recovery_{.watch_began = std::chrono::system_clock::now()};
  std::set<std::string> noticed_;
  double checked_ = 0;
  bool ended_well_ = false;
};

}  // namespace

bool watch(const WatchRequest& request, const WatchListener& listener) {
  return Watch(request, listener).run();
}

}  // namespace mndiag::watch
