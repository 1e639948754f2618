// Judges one attempt of a job from what it is told, and when. It reads no clock, no file and no host.
#pragma once

#include "results/attribution/analysis.hpp"
#include "results/watch/findings.hpp"
#include "results/watch/log_text.hpp"

namespace mndiag::watch {

struct MonitorSettings {
  attribution::RuleSet rules;
  StepReader steps;
  Patience patience;
  std::optional<double> hang_wait;  // After so much longer, a hang is confirmed without a second signal.
  bool asks_hosts = false;
};

class AttemptMonitor {
 public:
  // With a job id in the scope, only the scheduler can say that the job has ended well.
  AttemptMonitor(double now, MonitorSettings settings, attribution::AttemptScope scope);

  void add_logs(double now, const std::vector<LogText>& texts);
  void add_hosts(const HostRound& round);
  // The job is not expected to make progress just now.
  void excuse(double now) { progress_.excuse(now); }
  // Without an outcome the logs decide. `accounting` is the scheduler's record.
  void end(double now, std::optional<attribution::JobOutcome> outcome, const std::string& accounting = "");

  // To be called several times a second.
  std::optional<WatchEvent> check(double now);
  // Whether the hosts should be asked again without delay.
  [[nodiscard]] bool wants_hosts(double now) const;
  // Once for each stall: the hosts should be asked for the job's dumps, of up to that age.
  std::optional<double> take_wish_for_dumps(double now);
  // Whether it has reported a crash, a fatal hang or completion. If the job then begins to step again, as an
  // elastic one may, it reports that and carries on.
  [[nodiscard]] bool is_over() const { return over_; }

 private:
  void add_backlog(double now, const std::vector<LogText>& texts);
  void count_lines(const std::string& source, std::uint64_t lines, bool may_be_old);
  [[nodiscard]] bool saw_cause(const attribution::Attribution& attribution) const;
  void add_dumps(const attribution::HangEvidence& evidence);
  void forget_survived();
  [[nodiscard]] JobProgress fresh_progress(double now) const;
  std::optional<WatchEvent> check_revival(double now);
  [[nodiscard]] bool has_heard_hosts(double since, double now) const;
  bool awaits_dumps(double now);
  [[nodiscard]] bool may_yet_start(const Silence& silence, bool is_the_clusters) const;
  std::optional<WatchEvent> decide(double now);
  std::optional<WatchEvent> conclude(std::optional<attribution::JobOutcome> outcome);
  std::optional<WatchEvent> check_fatal(double now, const Silence& silence);
  std::optional<WatchEvent> check_completion(const Silence& silence);
  std::optional<WatchEvent> check_hang(double now, const Silence& silence);
  std::optional<WatchEvent> check_stragglers(double now);
  [[nodiscard]] bool is_scheduled() const { return !scope_.job_id.empty(); }

  MonitorSettings settings_;
  attribution::AttemptScope scope_;
  attribution::Analysis analysis_;
  JobProgress progress_;
  HostSigns signs_;
  std::set<std::string> logs_;
  struct LineCount {
    std::uint64_t all = 0;
    std::uint64_t last_old = 0;  // The number of the last line that was not seen to arrive.
  };
  std::map<std::string, LineCount> lines_;  // Of each log, as the analysis numbers them.
  std::optional<double> hosts_asked_;
  std::optional<double> hosts_asked_before_;
  std::optional<double> ended_;
  std::optional<attribution::JobOutcome> outcome_;
  std::optional<double> fatal_since_;
  bool has_new_remarks_ = false;  // Lines other than steps, which may tell of the job's end.
  enum class Hang { none, reported, waited_out, explained } hang_ = Hang::none;
  double hang_began_ = 0;
  enum class Dumps { unwanted, wanted, asked, arrived, told } dumps_ = Dumps::unwanted;
  double dumps_wanted_ = 0;
  bool asked_after_timeout_ = false;
  bool fatal_before_steps_ = false;
  bool has_new_lines_ = false;
  std::optional<Lag> lag_;
  std::optional<double> lag_since_;
  std::map<std::string, double> lag_last_seen_;  // By whom it names.
  bool over_ = false;
};

}  // namespace mndiag::watch
