#include "orchestrator/operations/attribute/collection.hpp"

#include <span>

#include "orchestrator/run/questions.hpp"
#include "orchestrator/system/signals.hpp"
#include "results/attribution/host_snapshots.hpp"

namespace mndiag::attribution {
namespace {

// Bounds the answers that are in memory at once.
constexpr std::size_t hosts_at_once = 256;
constexpr os::Seconds time_between_looks(2);
constexpr os::Seconds time_to_send(5);

class Collector {
 public:
  Collector(const CollectionPlan& plan, CollectedLogs& store, const run::OnProgress& on_progress)
      : plan_(plan), store_(store), on_progress_(on_progress) {}

  Collected collect() {
    for (std::span<const std::string> left(plan_.hosts); !left.empty();) {
      const auto batch = left.first(std::min(left.size(), hosts_at_once));
      left = left.subspan(batch.size());
      collect_from({batch.begin(), batch.end()});
      hosts_done_ += batch.size();
    }
    note_lost_hosts();
    add_addresses(store_.analysis(), aliases_);
    return std::move(collected_);
  }

 private:
  void collect_from(const std::vector<std::string>& hosts) {
    os::EventLoop loop;
    run::Fleet fleet(loop, hosts, plan_.access, os::Seconds(plan_.stall_seconds));
    fleet.on_tick = [this] { tick(); };
    fleet.connect();

    SnapshotQuestion question = plan_.question;
    question.asked = epoch_time();
    const os::Seconds patience = os::Seconds(question.seconds) + time_to_send;
    const auto answers = run::ask_every_host(fleet, question, patience);
    const double answered = epoch_time();
    const auto clock = [&](std::size_t host) {
      return clock_of(*answers[host].value, question.asked, answered);
    };

    std::vector<std::optional<SnapshotQuestion>> again(hosts.size());
    for (std::size_t host = 0; host < hosts.size(); ++host) {
      if (answers[host].value &&
          note_processes(hosts[host], *answers[host].value, clock(host), collected_.first_look))
        again[host] = {.logs = false,
                       .counters = question.counters,
                       .processes = true,
                       .slurm_job = question.slurm_job,
                       .seconds = question.seconds};
    }
    if (std::ranges::any_of(again, &std::optional<SnapshotQuestion>::has_value))
      fleet.wait_until([] { return false; }, os::from_now(time_between_looks));
    const auto second = run::ask_hosts(fleet, again, patience);

    for (std::size_t host = 0; host < hosts.size(); ++host) {
      if (!answers[host].value) {
        note_unreached(
            fleet.problem(host).value_or(Problem{Stage::connection, hosts[host], answers[host].error,
                                                 "Check the host, or raise --stall-timeout."}));
        continue;
      }
      take(hosts[host], *answers[host].value, clock(host));
      if (!second[host].error.empty()) store_.analysis().add_unreadable(hosts[host], second[host].error);
      if (!second[host].value) continue;
      note_processes(hosts[host], *second[host].value, clock(host), collected_.second_look);
      take_logs(hosts[host], *second[host].value);
    }
  }

  // Returns whether the job has any there.
  bool note_processes(const std::string& host, const HostSnapshot& snapshot, const HostClock& clock,
                      std::vector<HostProcesses>& look) const {
    HostProcesses found{host, snapshot.processes};
    std::erase_if(found.processes, [&](const JobProcess& process) {
      return plan_.started_by && process.started - clock.skew_s > *plan_.started_by;
    });
    if (found.processes.empty()) return false;
    look.push_back(std::move(found));
    return true;
  }

  void take(const std::string& host, const HostSnapshot& snapshot, const HostClock& clock) {
    tick();
    aliases_[host] = aliases_of(snapshot);
    store_.analysis().set_clock(host, clock);
    store_.analysis().add_text(host + ":kernel", "", host);  // A quiet log is evidence too.
    store_.add(host, "gpus", facts_about_gpus(snapshot));
    take_logs(host, snapshot);
  }

  void take_logs(const std::string& host, const HostSnapshot& snapshot) {
    for (const auto& log : snapshot.logs) {
      if (is_log_name(log.name)) store_.add(host, log.name, log.text);
    }
    if (!snapshot.gaps.empty()) store_.analysis().add_unreadable(host, printable(join(snapshot.gaps, "; ")));
  }

  // Only for a recent job of Slurm's, whose hosts are not misspelt. A refused login says nothing about a
  // host's health, and neither does a head that reaches none.
  void note_lost_hosts() {
    if (aliases_.empty() || plan_.question.slurm_job.empty() || !plan_.question.counters) return;
    for (const auto& problem : collected_.unreached) {
      if (problem.stage == Stage::connection)
        store_.add(problem.host, "reach", std::vector{fact_of_no_answer(problem.host)});
    }
  }

  void note_unreached(Problem problem) {
    store_.analysis().add_unreadable(problem.host, problem.message);
    collected_.unreached.push_back(std::move(problem));
  }

  void tick() const {
    if (os::interruption() != 0) throw CannotProceed(interruption_by(os::interruption()));
    if (!on_progress_) return;
    on_progress_({.step = "collecting from the hosts",
                  .fraction = static_cast<double>(hosts_done_) / static_cast<double>(plan_.hosts.size())});
  }

  const CollectionPlan& plan_;
  CollectedLogs& store_;
  const run::OnProgress& on_progress_;
  std::size_t hosts_done_ = 0;
  std::map<std::string, std::vector<std::string>> aliases_;
  Collected collected_;
};

}  // namespace

Collected collect_from_hosts(const CollectionPlan& plan, CollectedLogs& store,
                             const run::OnProgress& on_progress) {
  return Collector(plan, store, on_progress).collect();
}

}  // namespace mndiag::attribution
