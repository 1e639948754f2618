#include "orchestrator/operations/attribute/attribute.hpp"

#include <fmt/format.h>

#include <set>

#include "orchestrator/operations/attribute/collection.hpp"
#include "orchestrator/operations/attribute/collection_window.hpp"
#include "orchestrator/operations/attribute/hang_collection.hpp"
#include "orchestrator/operations/attribute/job_state.hpp"
#include "orchestrator/run/fabric_survey.hpp"
#include "orchestrator/run/head.hpp"
#include "orchestrator/slurm/jobs.hpp"
#include "orchestrator/system/signals.hpp"
#include "results/attribution/host_snapshots.hpp"
#include "results/model/text.hpp"
#include "results/storage/diagnoses.hpp"

namespace mndiag::attribution {
namespace {

void stop_if_interrupted() {
  if (os::interruption() != 0) throw CannotProceed(interruption_by(os::interruption()));
}

std::optional<UserTime> as_user_time(std::optional<std::chrono::system_clock::time_point> time) {
  return time ? std::optional(UserTime{static_cast<std::int64_t>(epoch_time(*time))}) : std::nullopt;
}

// What the user or Slurm said, or else what the logs do.
std::optional<double> attempt_time(const std::optional<UserTime>& given,
                                   const std::optional<std::string>& logged) {
  if (!given && !logged) return std::nullopt;
  return static_cast<double>(epoch_seconds(given ? *given : parse_user_time(*logged, "a log's time")));
}

std::string utc_text_of(double time) {
  return utc_text(std::chrono::system_clock::from_time_t(static_cast<std::time_t>(time)));
}

// The state of an attempt that Slurm has replaced with another, and whose hosts and times it has forgotten.
constexpr std::string_view earlier_attempt = "REQUEUED";

std::optional<slurm::SlurmJob> look_up_job(const AttributeRequest& request) {
  if (request.slurm_job.empty()) return std::nullopt;
  slurm::SlurmJob job = slurm::slurm_job(request.slurm_job);
  const bool waits = job.state == "PENDING" || job.state.starts_with("REQUEUE");
  if (waits && job.restarts == 0)
    throw_usage(fmt::format("job {} has not started", job.id), "Try again once it has run.");
  const bool started_later = job.restarts > 0 && request.until && job.started &&
                             epoch_seconds(*request.until) <= as_user_time(job.started)->seconds;
  if (!waits && !started_later) return job;
  if (request.hosts.empty()) {
    throw_usage(
        fmt::format("job {} was requeued, and Slurm no longer lists the earlier attempt's hosts", job.id),
        "Name them with --hostList.");
  }
  return slurm::SlurmJob{.id = job.id,
                         .address = job.address,
                         .state = std::string(earlier_attempt),
                         .restarts = job.restarts - 1,
                         .output_files = job.output_files};
}

AttemptScope scope_of(const AttributeRequest& request, const std::optional<slurm::SlurmJob>& job) {
  AttemptScope scope{request.hosts, request.since, request.until};
  if (!job) return scope;
  scope.job_id = job->id;
  if (scope.hosts.empty()) scope.hosts = job->hosts;
  if (!scope.since) scope.since = as_user_time(job->started);
  if (!scope.until && job->has_ended()) scope.until = as_user_time(job->ended);
  return scope;
}

class Attributor {
 public:
  Attributor(const AttributeRequest& request, const run::OnProgress& on_progress)
      : request_(request),
        on_progress_(on_progress),
        rules_(request.rules),
        job_(look_up_job(request)),
        scope_(scope_of(request, job_)),
        analysis_(rules_, scope_),
        store_(analysis_, request.save_dir) {}

  AttributeResult perform() {
    analysis_.on_progress([this] {
      stop_if_interrupted();
      if (on_progress_) on_progress_({.step = "reading the logs"});
    });
    paths_ = request_.paths;
    if (job_) read_job();
    for (const auto& path : paths_) analysis_.add_path(path);
    AttributeResult result;
    if (!scope_.hosts.empty()) result.snapshot = collect();
    stop_if_interrupted();
    result.attribution = analysis_.attribution();
    if (unreached_.size() < scope_.hosts.size() && result.attribution.domain == FaultDomain::unattributed) {
      collect_dumps(result.attribution);
      result.attribution = analysis_.attribution();
    }
    if (request_.map_file || request_.discovers_topology)
      result.attribution = analysis_.attribution(map_of(result.attribution));
    if (request_.record) record(result.attribution);
    auto& notices = result.attribution.notices;
    notices.insert(notices.end(), notices_.begin(), notices_.end());
    return result;
  }

 private:
  void read_job() {
    if (job_->state != earlier_attempt) store_.add("", "sacct", slurm::slurm_job_accounting(*job_));
    if (job_->output_files.empty() && paths_.empty())
      analysis_.add_unreadable("the job's output", "Slurm does not know where it is; name the file");
    for (const auto& file : job_->output_files) {
      std::error_code error;
      const auto is_named = [&](const std::string& path) {
        return std::filesystem::equivalent(path, file, error);
      };
      if (std::ranges::any_of(paths_, is_named)) continue;
      // The job's owner chose it, and a pipe or a device would never end.
      if (std::filesystem::is_regular_file(file, error)) {
        paths_.push_back(file);
      } else {
        analysis_.add_unreadable(file, error ? error.message() : "it is not a regular file");
      }
    }
  }

  // Only hosts that the user or Slurm has named are asked.
  Topology map_of(const Attribution& so_far) {
    std::vector<std::string> names = so_far.attempt.hosts;
    for (const auto* more : {&so_far.nodes, &so_far.suspects})
      names.insert(names.end(), more->begin(), more->end());
    if (request_.map_file) return topology::parse_map(*request_.map_file, names);
    std::vector<PlannedHost> hosts;
    for (const auto& name : std::set(names.begin(), names.end())) hosts.push_back({name});
    try {
      os::EventLoop loop;
      run::Fleet fleet(loop, scope_.hosts, request_.access, os::Seconds(request_.stall_seconds));
      fleet.on_tick = stop_if_interrupted;
      fleet.connect();
      return run::map_for(scope_.hosts.empty() ? nullptr : &fleet,
                          {.parameters = {{"fabric.routing", "adaptive"}}, .discovers_topology = true}, hosts,
                          notices_);
    } catch (const CannotProceed& error) {
      if (error.failure().stage == Stage::signal) throw;
      notices_.push_back(fmt::format("No switch could be named: {}.", error.what()));
      return {};
    }
  }

  [[nodiscard]] bool slurm_runs_it() const {
    return job_ && (job_->state == "RUNNING" || job_->state == "SUSPENDED");
  }

  std::vector<HostProcesses> collect() {
    const Attribution so_far = analysis_.attribution();
    const std::optional<double> last_output = last_written(paths_);
    const bool may_run = job_ ? slurm_runs_it()
                              : !scope_.until && so_far.outcome != JobOutcome::completed &&
                                    so_far.outcome != JobOutcome::cancelled;
    CollectionPlan plan{scope_.hosts, request_.access, request_.stall_seconds,
                        window_of(so_far, last_output)};
    plan.question.keywords = rules_.keywords();
    plan.question.seconds = request_.stall_seconds;
    plan.question.processes = may_run || (job_ && job_->state == "COMPLETING");
    plan.question.slurm_job = scope_.job_id;
    constexpr double file_clock_error = 2;
    if (!job_ && last_output) plan.started_by = *last_output + file_clock_error;

    Collected collected = collect_from_hosts(plan, store_, on_progress_);
    if (collected.unreached.size() == scope_.hosts.size() && paths_.empty() && !job_)
      throw CannotProceed(collected.unreached);
    for (const auto& problem : collected.unreached) unreached_.insert(problem.host);
    if (slurm_runs_it() || (may_run && !collected.second_look.empty())) judge(collected, so_far, last_output);
    return std::move(collected.second_look);
  }

  void collect_dumps(const Attribution& so_far) try {
    constexpr double longest_stall = 3600;  // From the dumps to the job's end.
    constexpr double late_dump = 60;        // A later one is the next job's.
    const double now = epoch_time();
    const double ended =
        slurm_runs_it() || so_far.outcome == JobOutcome::hung
            ? now
            : attempt_time(scope_.until, std::nullopt).value_or(last_written(paths_).value_or(now));
    const double since = std::max(attempt_time(scope_.since, so_far.attempt.started).value_or(0),
                                  std::min(ended, last_written(paths_).value_or(now)) - longest_stall);
    std::vector<std::string> hosts = scope_.hosts;
    std::erase_if(hosts, [&](const std::string& host) { return unreached_.contains(host); });
    os::EventLoop loop;
    run::Fleet fleet(loop, hosts, request_.access, os::Seconds(request_.stall_seconds));
    fleet.on_tick = stop_if_interrupted;
    fleet.connect();
    // Without a job's number, the ranks that run now may be another job's.

    store_.add(collect_hang_evidence(fleet, {.slurm_job = scope_.job_id,
                                             .user = job_ ? job_->user : "",
                                             .asks_ranks = job_ || so_far.outcome == JobOutcome::hung,
                                             .prefixes = request_.dump_prefixes,
                                             .newer_than_s = now - since,
                                             .older_than_s = now - ended - late_dump}));
  } catch (const CannotProceed& error) {
    if (error.failure().stage == Stage::signal || error.failure().stage == Stage::rendering) throw;
    notices_.push_back(fmt::format("The job's dumps could not be collected: {}.", error.what()));
  }

  SnapshotQuestion window_of(const Attribution& so_far, std::optional<double> last_output) {
    CollectionTimes times{.started = attempt_time(scope_.since, so_far.attempt.started)};
    if (!slurm_runs_it()) times.ended = attempt_time(scope_.until, so_far.attempt.ended);
    if (!slurm_runs_it() && !scope_.until) times.last_output = last_output;
    SnapshotQuestion question = question_for(times, epoch_time());
    if (!times.started) {
      notices_.push_back(
          fmt::format("The attempt's start is unknown, so the hosts' logs were read from {} on. "
                      "--since sets another time.",
                      utc_text_of(question.since)));
    }
    return question;
  }

  void judge(const Collected& collected, const Attribution& so_far, std::optional<double> last_output) {
    const auto silence = last_output ? std::optional(epoch_time() - *last_output) : std::nullopt;
    const bool suspended = job_ && job_->state == "SUSPENDED";
    JobState state = suspended ? JobState{.notice = "Slurm has suspended the job."}
                               : judge_running_job(collected.first_look, collected.second_look, silence,
                                                   request_.hang_seconds);
    for (const auto& [host, facts] : state.facts) store_.add(host, "processes", facts);
    if (!state.notice.empty()) notices_.push_back(std::move(state.notice));
    // Ranks that outlive a crash for a while do not undo it.
    if (job_ || state.outcome == JobOutcome::hung || so_far.outcome != JobOutcome::failed)
      analysis_.set_outcome(state.outcome);
    if (job_ && collected.second_look.empty())
      notices_.emplace_back("None of the job's processes could be seen. Its owner and root see them all.");
  }

  // The same for every diagnosis of one attempt.
  [[nodiscard]] std::string attempt_key(const Attribution& attribution) const {
    if (job_) return fmt::format("slurm {} attempt {}", job_->id, job_->restarts + 1);
    if (attribution.attempt.job_id)
      return fmt::format("job {} from {}", *attribution.attempt.job_id,
                         attribution.attempt.started.value_or("?"));
    if (const auto& cause = attribution.root_cause; cause && cause->time)
      return fmt::format("{} on {} at {}", cause->rule, cause->host.value_or("?"), *cause->time);
    std::vector<std::string> inputs = scope_.hosts;
    std::error_code error;
    for (const auto& path : paths_) inputs.push_back(std::filesystem::weakly_canonical(path, error));
    std::ranges::sort(inputs);
    return fmt::format("{} at {}", join(inputs, " "),
                       utc_text_of(last_written(paths_).value_or(epoch_time())));
  }

  void record(const Attribution& attribution) try {
    storage::record_diagnosis(run::state_directory(request_.state_dir), attempt_key(attribution),
                              attribution);
  } catch (const CannotProceed& error) {
    notices_.push_back(fmt::format("The diagnosis is not in the history: {}", error.what()));
  }

  const AttributeRequest& request_;
  const run::OnProgress& on_progress_;
  RuleSet rules_;
  std::optional<slurm::SlurmJob> job_;
  AttemptScope scope_;
  Analysis analysis_;
  CollectedLogs store_;
  std::vector<std::string> paths_;
  std::set<std::string> unreached_;
  std::vector<std::string> notices_;
};

}  // namespace

AttributeResult attribute(const AttributeRequest& request, const run::OnProgress& on_progress) {
  return Attributor(request, on_progress).perform();
}

}  // namespace mndiag::attribution
