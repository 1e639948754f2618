// Which lines of the hosts' logs have to do with the attempt, and how surely.
#include <algorithm>
#include <cmath>

#include "results/attribution/testimony.hpp"

namespace mndiag {
namespace {

constexpr double clock_slack_s = 120;       // Between any two hosts.
constexpr double wide_slack_s = 600;        // For a host at which the job's output points.
constexpr double longest_fuse_s = 900;      // From a fault to the first line about it, timeouts apart.
constexpr double longest_silence_s = 3600;  // From a job's last dated line to a fault, when no end is known.
constexpr double start_up_s = 1800;         // A job that lasts longer has opened its devices.
constexpr double boot_s = 300;

enum class Timing { before, survived, within, at_onset, after, undated, stale };

class HostSifter {
 public:
  explicit HostSifter(Inquiry& inquiry) : inquiry_(inquiry), times_(inquiry.times), testimony_(inquiry) {
    for (const Clue& clue : inquiry.clues) {
      if (clue.live() &&
          (clue.role == RuleRole::boot || clue.role == RuleRole::launch || !clue.rule->clears.empty()))
        marks_[clue.host].push_back(&clue);
      if (clue.is_cause() && !clue.from_job() && clue.rule->needs == Needs::nothing)
        last_fault_ = std::max(last_fault_, clue.time);
    }
    bound_window();
    for (const Clue& clue : inquiry.clues) {
      if (clue.is_cause() && clue.rule->needs == Needs::support && clue.time &&
          times_.last_progress > *clue.time + clock_slack_s && clue.time >= earliest_)
        survived_.emplace(clue.rule, clue.host, clue.event->device);
    }
  }

  void sift(Clue& clue) const {
    if (!inquiry_.hosts.empty() && !clue.host.empty() && !inquiry_.hosts.contains(clue.host) &&
        clue.peer.empty()) {
      return clue.set_aside(ClueStanding::out_of_scope, "that host was not in the job");
    }
    const Timing timing = timing_of(clue);
    if (timing == Timing::after) return clue.set_aside(ClueStanding::out_of_scope, "it is after the attempt");
    if (clue.is_cause() && is_excused(clue))
      return clue.set_aside(ClueStanding::out_of_scope, "that process was not the job's");
    if (clue.is_cause() && clue.rule->domain == "network" && is_part_of_a_boot(clue))
      return clue.set_aside(ClueStanding::out_of_scope, "the host was starting");
    if (clue.rule->needs == Needs::membership && passed_before_the_failure(clue))
      return clue.set_aside(ClueStanding::survived, "it was over before the job failed");
    if (clue.is_cause()) return sift_cause(clue, timing);
    if (timing == Timing::before || timing == Timing::stale)
      clue.set_aside(ClueStanding::out_of_scope, "it is before the attempt");
    if (timing == Timing::survived || inquiry_.completed)
      clue.set_aside(ClueStanding::survived, "the job went on afterwards");
  }

 private:
  void bound_window() {
    earliest_ = times_.since ? times_.since : times_.start ? std::optional(*times_.start - 30) : std::nullopt;
    latest_ = times_.until ? times_.until
              : times_.end ? std::optional(*times_.end + clock_slack_s)
                           : std::nullopt;
    const auto outcome = inquiry_.given.outcome;
    const bool goes_on = outcome == JobOutcome::running || outcome == JobOutcome::hung;
    if (!latest_ && times_.last_output && !goes_on) {
      latest_ = *times_.last_output +
                (times_.onset || times_.cancelled || inquiry_.completed ? clock_slack_s : longest_silence_s);
    }
    if (earliest_ || !times_.last_output) return;
    const bool begins_in_health = times_.first_output && !times_.output_begins_with_failure &&
                                  *times_.first_output < times_.onset.value_or(*times_.first_output + 1);
    earliest_ = begins_in_health ? *times_.first_output - clock_slack_s
                                 : times_.onset.value_or(*times_.last_output) - longest_fuse_s;
  }

  [[nodiscard]] bool any_mark(const Clue& clue, const auto& fits) const {
    const auto marks = marks_.find(clue.host);
    return marks != marks_.end() && std::ranges::any_of(marks->second, [&](const Clue* mark) {
             return clue.precedes(*mark) && fits(*mark);
           });
  }

  // The host's own log is a better witness than its clock.
  [[nodiscard]] bool precedes_launch(const Clue& clue) const {
    const auto marks = marks_.find(clue.host);
    if (marks == marks_.end() || inquiry_.job_id.empty()) return false;
    const auto first = std::ranges::find(marks->second, RuleRole::launch, &Clue::role);
    return first != marks->second.end() && clue.precedes(**first);
  }

  [[nodiscard]] bool is_excused(const Clue& clue) const {
    const auto marks = marks_.find(clue.host);
    return clue.event->pid && marks != marks_.end() && !testimony_.same_process(clue) &&
           std::ranges::any_of(marks->second, [&](const Clue* mark) {
             return mark->role == RuleRole::harmless && mark->event->pid == clue.event->pid &&
                    std::ranges::count(mark->rule->clears, clue.rule->name) > 0;
           });
  }

  // Links go down and up when a host that the job has lost starts again.
  [[nodiscard]] bool is_part_of_a_boot(const Clue& clue) const {
    const auto marks = marks_.find(clue.host);
    return times_.onset && marks != marks_.end() && std::ranges::any_of(marks->second, [&](const Clue* mark) {
             return mark->role == RuleRole::boot && mark->time > times_.onset && mark->precedes(clue);
           });
  }

  [[nodiscard]] bool passed_before_the_failure(const Clue& clue) const {
    return any_mark(clue, [&](const Clue& mark) {
      return mark.time && mark.time < times_.onset && !mark.event->pid &&
             mark.event->device == clue.event->device &&
             std::ranges::count(mark.rule->clears, clue.rule->name) > 0;
    });
  }

  [[nodiscard]] bool was_repaired(const Clue& clue) const {
    return any_mark(clue, [&](const Clue& mark) {
      if (mark.role == RuleRole::harmless && mark.event->pid) return false;
      if (mark.time && latest_ && *mark.time > times_.onset.value_or(*latest_)) return false;
      const bool same_device = mark.event->device.empty() || mark.event->device == clue.event->device;
      return mark.role == RuleRole::boot ||
             (same_device && std::ranges::count(mark.rule->clears, clue.rule->name) > 0);
    });
  }

  [[nodiscard]] Timing timing_without_window(const Clue& clue) const {
    if (clue.time) {
      const Stamp& stamp = clue.event->stamp;
      const Stamp& last = clue.event->source->last_dated.stamp;
      const bool log_goes_on =
          stamp.wall && last.wall && wall_time_near(last, *stamp.wall) > *stamp.wall + longest_silence_s;
      return log_goes_on || last_fault_ > *clue.time + longest_silence_s ? Timing::stale : Timing::undated;
    }
    const auto uptime = clue.event->stamp.uptime;
    if (!uptime) return Timing::undated;
    const bool at_boot = *uptime < boot_s && clue.rule->domain == "network";
    const double idle_s = clue.event->source->last_uptime.value_or(0) - *uptime;
    return at_boot || idle_s > longest_silence_s || idle_s < -boot_s ? Timing::stale : Timing::undated;
  }

  [[nodiscard]] Timing timing_at(const Clue& clue, double time, double slack) const {
    const bool is_fault = clue.is_cause();
    if (latest_ && time > *latest_ + (times_.until ? 1 : slack)) return Timing::after;
    // The kernels of a rank that is being killed often fault.
    const double lead_s = clue.rule->domain == "application" ? clock_slack_s : 2;
    if (is_fault && times_.cancelled && time > *times_.cancelled - lead_s) return Timing::after;
    if (earliest_ && time < *earliest_ - (times_.since ? 1 : slack)) return Timing::before;
    if (times_.last_progress > time + clock_slack_s + slack) return Timing::survived;
    const auto onset = times_.onset ? times_.onset : times_.cancelled;
    if (onset && std::abs(time - *onset) <= clock_slack_s) return Timing::at_onset;
    // Only a fault that lasts can go unnoticed for long, and not by a watchdog.
    const bool may_smoulder = clue.rule->lasts
                                  ? !times_.timed_out || testimony_.fits(clue) || testimony_.points_at(clue)
                                  : times_.onset_is_end && testimony_.fits(clue);
    if (!may_smoulder && onset && time < *onset - longest_fuse_s - slack) return Timing::survived;
    return Timing::within;
  }

  // A stamp without a zone may be whole hours off.
  [[nodiscard]] bool at_onset_in_another_zone(const Clue& clue) const {
    const auto onset = times_.onset ? times_.onset : times_.end;
    if (!onset || (clue.time_is_utc && times_.is_utc)) return false;
    const double gap = *clue.time - *onset;
    return std::abs(gap) < 15 * 3600 && std::abs(std::remainder(gap, 1800)) < 90;
  }

  [[nodiscard]] Timing timing_of(const Clue& clue) const {
    if (precedes_launch(clue)) return Timing::before;
    if (!clue.time || (!earliest_ && !latest_)) return timing_without_window(clue);
    const Timing timing = timing_at(clue, *clue.time, 0);
    if (timing == Timing::within || timing == Timing::at_onset || !clue.is_cause()) return timing;
    if (timing == Timing::after && times_.cancelled && !inquiry_.failed && !clue.rule->lasts) return timing;
    const bool pointed =
        testimony_.points_at(clue) || testimony_.fits_only_there(clue) || testimony_.felt_across_nvlink(clue);
    // A rank may have outlived its fault, unless something shows that the job waited for it.
    const bool same_process = testimony_.same_process(clue) && (timing != Timing::survived || pointed ||
                                                                testimony_.fits(clue) || times_.timed_out);
    if (!same_process && !pointed) return timing;
    // The job's output points here, so the host's clock is given the benefit of the doubt, as if there were
    // none.
    const Timing skewed = timing_at(clue, *clue.time, wide_slack_s);
    const bool bounded_by_user =
        (times_.since && timing == Timing::before) || (times_.until && timing == Timing::after);
    const bool may_be_skew = skewed == Timing::within || at_onset_in_another_zone(clue) ||
                             (same_process && std::abs(*clue.time - latest_.value_or(*clue.time)) < 86'400);
    return may_be_skew && !bounded_by_user && !was_repaired(clue) ? Timing::undated : timing;
  }

  [[nodiscard]] bool job_got_going() const {
    const auto began = times_.start ? times_.start : times_.first_output;
    const auto ended = times_.onset ? times_.onset : times_.end;
    return (began && ended && *ended - *began > start_up_s) ||
           std::ranges::any_of(inquiry_.job_outputs,
                               [](const LogSource* source) { return source->last_progress.line != 0; });
  }

  [[nodiscard]] Support support_for(const Clue& clue, Timing timing) const {
    const bool pointed = testimony_.points_at(clue);
    const bool fits = testimony_.fits(clue);
    const bool needs_none = clue.rule->needs == Needs::nothing || clue.rule->needs == Needs::effect;
    if (testimony_.same_process(clue)) return Support::full;
    if (timing == Timing::before || timing == Timing::stale)
      return testimony_.fits_only_there(clue) ? Support::strong_but_stale
             : pointed                        ? Support::stale
                                              : Support::none;
    if (timing == Timing::undated)
      return fits ? (pointed ? Support::full : Support::strong) : pointed ? Support::weak : Support::none;
    if (needs_none || fits || (pointed && timing == Timing::at_onset)) return Support::full;
    if (clue.rule->needs == Needs::membership && (!inquiry_.hosts.empty() || testimony_.is_member(clue.host)))
      return Support::full;
    return pointed || coincides(clue, timing) ? Support::weak : Support::none;
  }

  // Whether its time alone ties a fault to the job.
  [[nodiscard]] bool coincides(const Clue& clue, Timing timing) const {
    if (times_.cancelled || clue.rule->needs != Needs::support) return false;
    // Where the output covers a host, a rank that crashes there says so, or its launcher does.
    if (clue.rule->domain == "application" && testimony_.covers(clue.host)) return false;
    if (survived_.contains({clue.rule, clue.host, clue.event->device})) return false;
    // A client takes minutes to complain of its server.
    const bool during_stall = times_.timed_out && clue.time > times_.onset && clue.rule->blame == Blame::none;
    return timing == Timing::at_onset || during_stall;
  }

  void sift_cause(Clue& clue, Timing timing) const {
    const bool is_old = timing == Timing::before || timing == Timing::stale;
    clue.support = support_for(clue, timing);
    if (timing == Timing::survived)
      return clue.set_aside(ClueStanding::survived, "the job went on afterwards");
    if (is_old && !(timing == Timing::stale && testimony_.same_process(clue))) {
      if (!clue.rule->lasts) return clue.set_aside(ClueStanding::out_of_scope, "it is before the attempt");
      if (was_repaired(clue))
        return clue.set_aside(ClueStanding::out_of_scope,
                              "it is before the attempt, and the host was rebooted or the device recovered");
      if (timing == Timing::before && job_got_going())
        return clue.set_aside(ClueStanding::out_of_scope, "it is before the attempt, which then ran");
      // With the hosts' logs alone, the question is what is wrong with the hosts.
      const bool has_job = inquiry_.failed || inquiry_.given.outcome || inquiry_.record != nullptr ||
                           !inquiry_.job_outputs.empty();
      const bool is_last = !clue.time || !(last_fault_ > *clue.time + longest_silence_s);
      if (clue.support == Support::none && (has_job || timing == Timing::before || !is_last))
        return clue.set_aside(ClueStanding::out_of_scope,
                              "it is old, and nothing in the job's output points at it");
    }
    if (inquiry_.completed) return clue.set_aside(ClueStanding::survived, "the job completed");
    const bool stands_alone =
        clue.rule->needs == Needs::nothing && (clue.rule->lasts || clue.rule->blame == Blame::one);
    if (clue.support == Support::none && !stands_alone && clue.rule->needs != Needs::effect) {
      clue.set_aside(ClueStanding::unsupported, "nothing in the job's output points at it");
    }
  }

  const Inquiry& inquiry_;
  const AttemptTimes& times_;
  Testimony testimony_;
  std::map<std::string, std::vector<const Clue*>> marks_;
  std::set<std::tuple<const Rule*, std::string, std::string>> survived_;  // With the host and the device.
  std::optional<double> last_fault_;
  std::optional<double> earliest_;
  std::optional<double> latest_;
};

}  // namespace

void sift_host_logs(Inquiry& inquiry) {
  const HostSifter sifter(inquiry);
  const auto is_hosts = [](const Clue& clue) {
    return clue.live() && !clue.from_job() && (clue.is_trouble() || clue.role == RuleRole::harmless);
  };
  for (Clue& clue : inquiry.clues) {
    if (is_hosts(clue)) sifter.sift(clue);
  }
}

}  // namespace mndiag
