#include "orchestrator/run/supervisor.hpp"

#include <fmt/format.h>

#include <csignal>
#include <set>

#include "orchestrator/run/lost_hosts.hpp"
#include "orchestrator/run/mpirun_command.hpp"
#include "results/model/text.hpp"
#include "results/verdicts/judge.hpp"
#include "workloads/catalogue/parameters.hpp"

namespace mndiag::run {

namespace {

// Whether the ranks that have not started never will, for a cause that is already known.
bool dooms_launch(const Observation& fault) {
  const auto* loss = std::get_if<record::LauncherLost>(&fault);
  return std::holds_alternative<record::HostLost>(fault) ||
         (loss != nullptr && (loss->on_this_host || loss->detail.ends_with("stopped")));
}

// What was done to a rank from outside. Empty for any other fault.
std::string mishap_of(const Observation& fault) {
  if (std::holds_alternative<record::Silent>(fault)) return "fell silent";
  const auto* ended = std::get_if<record::Ended>(&fault);
  return ended != nullptr && (ended->ending == Ending::killed || ended->ending == Ending::terminated)
             ? "was killed"
             : "";
}

}  // namespace

Supervisor::Supervisor(const RunContext& run, Journal& journal, StageClock& clock,
                       traffic::Director* director)
    : run_(run),
      journal_(journal),
      clock_(clock),
      director_(director),
      roll_(journal.ranks()),
      meetings_(journal.ranks() - (director != nullptr ? director->sitting_out().size() : 0)) {
  journal.listen(this);
}

bool Supervisor::run() {
  Fleet& fleet = run_.fleet;
  clock_.enter("launch");
  launcher_.emplace(run_);
  if (!fleet.wait_until([&] { return roll_.all(RollCall::ready) || in_trouble(); },
                        os::from_now(os::Seconds(run_.request.startup_seconds)))) {
    throw CannotProceed(launch_problems(true));
  }
  measuring_since_ = os::Clock::now();
  if (!fault_) clock_.enter("load");
  fleet.wait_until([&] { return roll_.all(RollCall::completed) || in_trouble(); });
  if (roll_.all(RollCall::completed)) {
    clock_.enter("cleanup");
    // The verdict is in. The ranks get a moment to leave by themselves, if they have a GPU to hand back or a
    // daemon that no agent will end.
    if (run_.plan.backend != Backend::cpu || !launches_through_agents(run_.request))
      fleet.wait_until([&] { return launcher_->status().has_value(); }, os::from_now(os::Seconds(2)));
    return true;
  }
  clock_.enter("diagnosis");
  halt_and_gather();
  examine_lost_hosts(run_, journal_);
  const bool cause_known = verdicts::cause_is_known(run_.plan, journal_.records());
  if (!roll_.all(RollCall::started) || (roll_.count(RollCall::gave_up_launching) > 0 && !cause_known)) {
    throw CannotProceed(launch_problems(false));
  }
  if (!cause_known) probe_in_fresh_processes(ranks_to_probe());
  examine_lost_hosts(run_, journal_);
  return false;
}

Progress Supervisor::progress() const {
  if (fault_) return {"finding the cause"};
  if (!measuring_since_) {
    const bool warming = roll_.all(RollCall::started);
    return {warming
                ? "warming up"
                : fmt::format("launching ({} of {} ranks)", roll_.count(RollCall::started), roll_.ranks())};
  }
  if (director_ != nullptr && director_->agenda()) {
    const double done = director_->agenda()->fraction_done();
    const double left = director_->agenda()->seconds_so_far() * (1 - done) / done;
    return {director_->agenda()->step(), done, done > 0.02 ? std::optional(left) : std::nullopt};
  }
  if (catalogue::traits_of(run_.request.workload).timing != catalogue::Timing::duration) return {"measuring"};
  const double total =
      catalogue::Parameters(run_.request.workload, run_.request.parameters).real("time_to_run");
  const double elapsed = std::min(os::Seconds(os::Clock::now() - *measuring_since_).count(), total);
  return {run_.request.workload, elapsed / total, total - elapsed};
}

void Supervisor::on_record(const Record& record) {
  const bool finished = roll_.has(record.rank, RollCall::completed);
  roll_.note(record);
  if (!fault_ && std::holds_alternative<record::Started>(record.observed) && roll_.all(RollCall::started))
    clock_.enter("warm-up");
  if (const auto* draining = std::get_if<record::Draining>(&record.observed))
    longest_draining_ = std::max(longest_draining_, os::Seconds(draining->seconds));
  if (!fault_ && !finished && verdicts::is_fault(record.observed)) fault_ = record;
}

void Supervisor::on_arrival(Arrival arrival) {
  if (fault_) return;  // The round stays open, so that the fault can be put down to it.
  const auto outcomes = arrival.for_director && director_ != nullptr ? director_->debrief(arrival)
                                                                     : meetings_.arrive(std::move(arrival));
  for (const auto& outcome : outcomes) run_.fleet.send(journal_.host_of(outcome.rank), outcome);
}

void Supervisor::on_daemon_ended(std::size_t host, os::ExitStatus status) {
  if (launcher_) launcher_->daemon_ended(host, status);
  // One may also crash while it winds up a job that has failed.
  const bool from_outside = !fault_ || status.code != 128 + SIGSEGV;
  if (daemon_was_killed(status))
    journal_.add_for_host(host, record::LauncherLost{true, daemon_end_text(status), from_outside});
}

bool Supervisor::in_trouble() {
  if (!fault_ && os::Clock::now() - last_look_at_mpirun_ > os::Seconds(0.02)) {
    last_look_at_mpirun_ = os::Clock::now();
    const auto status = launcher_->status();
    // When it ends well, the ranks' last records may still be on their way.
    const bool early = status && (!status->success() || !roll_.all(RollCall::started));
    // Ranks that have started do without it.
    const bool frozen = !measuring_since_ && launcher_->time_stopped().count() > run_.request.stall_seconds;
    if (early || frozen)
      note_loss_of_mpirun(early ? status->describe() : "was stopped", !early || status->signal == SIGKILL);
  }
  return fault_.has_value();
}

void Supervisor::note_loss_of_mpirun(const std::string& loss, bool from_outside) {
  launcher_loss_ = "mpirun " + loss;
  for (int rank = 0; rank < roll_.ranks(); ++rank)
    journal_.add(rank, record::LauncherLost{false, launcher_loss_, from_outside});
}

void Supervisor::halt_and_gather() {
  run_.fleet.broadcast(Halt{});
  // Once the cause is plain, it is enough to hear that the others are alive.
  bool cause_known = false;
  os::Clock::time_point last_judged;
  const auto heard_enough = [&] {
    if (!cause_known && os::Clock::now() - last_judged > os::Seconds(0.1)) {
      cause_known = verdicts::cause_is_known(run_.plan, journal_.records());
      last_judged = os::Clock::now();
    }
    const bool nothing_launched = roll_.count(RollCall::started) == 0 && launcher_->status();
    return nothing_launched || (!roll_.all(RollCall::started) && dooms_launch(fault_->observed)) ||
           roll_.all(cause_known ? RollCall::halted : RollCall::answered);
  };
  constexpr os::Seconds patience(3);
  const auto halted = os::Clock::now();
  run_.fleet.wait_until(
      [&] { return heard_enough() || os::Clock::now() - halted > patience + longest_draining_; },
      os::from_now(patience + os::Seconds(record::Draining::longest_seconds)));
  // Of two faults that strike together, the second may come just after its host has answered.
  constexpr os::Seconds together(0.3);
  run_.fleet.wait_until([&] { return os::Clock::now() - halted > together; });
  await_the_silent(cause_known ? RollCall::halted : RollCall::answered);
  if (const auto status = launcher_->status(); launcher_loss_.empty() && status && status->signal == SIGKILL)
    note_loss_of_mpirun(status->describe(), true);
}

// A second fault may be one that only the stall timeout shows. And what a rank has not said counts only once
// its host is known to be heard.
void Supervisor::await_the_silent(RollCall::Milestone enough) {
  const auto since = os::Clock::now();
  const auto is_accounted_for = [&](int rank) {
    const std::size_t host = journal_.host_of(rank);
    if (roll_.has(rank, RollCall::started) && !roll_.has(rank, RollCall::halted)) return false;
    return roll_.has(rank, enough) || !run_.fleet.is_up(host) || run_.fleet.last_heard(host) > since;
  };
  int rank = 0;
  run_.fleet.wait_until(
      [&] {
        while (rank < roll_.ranks() && is_accounted_for(rank)) ++rank;
        return rank == roll_.ranks();
      },
      os::from_now(os::Seconds(run_.request.stall_seconds + 1)));
}

// A process may be unable to use a GPU that is sound: it has lost its context, or NCCL's kernels have not let
// go.
std::set<int> Supervisor::ranks_to_probe() const {
  std::set<int> ranks;
  if (run_.plan.backend != Backend::cuda || !run_.plan.program.empty()) return ranks;
  for (const int rank : verdicts::ranks_to_probe_afresh(run_.plan, journal_.records())) ranks.insert(rank);
  for (int rank = 0; rank < roll_.ranks(); ++rank) {
    if (roll_.has(rank, RollCall::lost_context)) ranks.insert(rank);
  }
  return ranks;
}

void Supervisor::probe_in_fresh_processes(const std::set<int>& ranks) {
  if (ranks.empty()) return;
  constexpr os::Seconds patience =
      std::chrono::seconds(45);  // Starting CUDA on a full host takes some seconds.
  journal_.listen(nullptr);
  run_.fleet.ask<transport::message::Stopped>([](std::size_t) { return transport::message::Stop{}; },
                                              os::Seconds(12));
  launcher_.reset();

  roll_ = RollCall(roll_.ranks());
  journal_.listen(this);

  for (const int rank : ranks) run_.fleet.send(journal_.host_of(rank), transport::message::StartProbe{rank});
  const auto has_answered = [&](int rank) { return roll_.has(rank, RollCall::answered); };
  run_.fleet.wait_until([&] { return std::ranges::all_of(ranks, has_answered); }, os::from_now(patience));
  for (const int rank : ranks) {
    if (!has_answered(rank))
      journal_.add(rank,
                   record::Probe{ProbeOutcome::stalled, "a fresh process could not use it in time", true});
  }
}

// To follow a message. Empty if NCCL has not got that far there.
std::string Supervisor::bootstrap_on(std::size_t host) const {
  for (const Record& record : journal_.this_launch()) {
    const auto* connected = std::get_if<record::Connected>(&record.observed);
    if (connected != nullptr && !connected->transport.bootstrap.empty() &&
        journal_.host_of(record.rank) == host)
      return "; NCCL bootstraps over " + connected->transport.bootstrap;
  }
  return "";
}

// To follow a message.
std::string Supervisor::output_of(std::size_t host) const {
  const std::string words = transport::last_words_of(journal_.recent_output(host), 3);
  return words.empty() ? "" : ": " + words;
}

std::string Supervisor::read_the_logs() const {
  return fmt::format("Read the logs in {}.", (run_.folder.path() / "logs").string());
}

// What befell hosts, daemons, mpirun and ranks. Each host has the first of these alone, which explains the
// rest.
std::vector<Problem> Supervisor::launch_mishaps() {
  std::vector<Problem> problems = run_.fleet.problems();
  const bool lost_a_host = !problems.empty();
  std::set<std::size_t> named;
  const auto is_news = [&](std::size_t host) { return run_.fleet.is_up(host) && named.insert(host).second; };

  for (const auto& [host, status] : launcher_->failed_daemons()) {
    const bool missing = daemon_is_missing(status);
    // mpirun ends the other daemons when it loses one.
    if ((lost_a_host && !missing && !daemon_was_killed(status)) || !is_news(host)) continue;
    problems.push_back(
        {missing ? Stage::executable : Stage::launch, run_.fleet.name(host),
         daemon_end_text(status) + output_of(host),
         missing ? "Install the head's Open MPI on every host, at the same path." : read_the_logs()});
  }

  // What befell mpirun is no host's doing.
  const auto status = launcher_->status();
  if (!launcher_loss_.empty() &&
      (!status || status->signal == SIGKILL || (status->signal != 0 && problems.empty())))
    problems.push_back({Stage::launch, "", launcher_loss_,
                        "Find out what sent it the signal on the head, such as the OOM killer."});

  for (const Record& record : journal_.this_launch()) {
    const std::size_t host = journal_.host_of(record.rank);
    const std::string mishap = mishap_of(record.observed);
    if (!mishap.empty() && is_news(host))
      problems.push_back(
          {Stage::launch, run_.fleet.name(host),
           fmt::format("rank {} {} before all had started{}", record.rank, mishap, output_of(host)),
           read_the_logs()});
  }
  return problems;
}

std::vector<Problem> Supervisor::launch_problems(bool timed_out) {
  std::vector<Problem> problems = launch_mishaps();
  if (!problems.empty()) return problems;
  const std::string read_logs = read_the_logs();
  const auto status = launcher_->status();

  // The ranks that are furthest behind hold up the rest.
  const bool all_started = roll_.all(RollCall::started);
  std::set<std::size_t> hosts;
  for (int rank = 0; rank < roll_.ranks(); ++rank) {
    const bool behind = !all_started ? !roll_.has(rank, RollCall::started)
                        : timed_out  ? !roll_.has(rank, RollCall::ready)
                                     : roll_.has(rank, RollCall::gave_up_launching);
    if (behind) hosts.insert(journal_.host_of(rank));
  }
  const std::string in_time = timed_out ? fmt::format(" within {} s", run_.request.startup_seconds) : "";
  for (const std::size_t host : hosts) {
    problems.push_back(
        {Stage::launch, run_.fleet.name(host),
         fmt::format("{}{}{}{}",
                     all_started && timed_out ? "warm-up did not finish" : "not every rank started", in_time,
                     bootstrap_on(host), output_of(host)),
         timed_out ? read_logs + " If the hosts are only slow, raise --startup-timeout." : read_logs});
  }
  if (status) {
    const auto lines = words(launcher_->output(), "\n");
    const std::string start =
        join({lines.begin(), lines.begin() + std::min<std::ptrdiff_t>(std::ssize(lines), 5)}, "\n");
    problems.push_back({Stage::launch, "",
                        fmt::format("mpirun {}: {}", status->describe(), transport::last_words_of(start, 5)),
                        read_logs});
  }
  return problems;
}

}  // namespace mndiag::run
