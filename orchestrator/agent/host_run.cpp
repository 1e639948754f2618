#include "orchestrator/agent/host_run.hpp"

#include <fmt/format.h>
#include <sys/wait.h>

#include <algorithm>

#include "orchestrator/agent/survey.hpp"
#include "orchestrator/system/machine.hpp"
#include "orchestrator/system/parent_death.hpp"

namespace mndiag::agent {

HostRun::HostRun(os::EventLoop& loop, transport::message::Survey survey, transport::message::Reserve reserve,
                 std::string scratch_folder, Send send)
    : loop_(loop),
      survey_(std::move(survey)),
      reserve_(std::move(reserve)),
      scratch_folder_(std::move(scratch_folder)),
      send_(std::move(send)) {
  if (Dictionary holders = reserve_devices(); !holders.empty()) {
    release();
    send_(transport::message::Reserved{std::move(holders)});
    return;
  }
  ranks_.emplace(loop, reserve_.run_id, reserve_.assignment, [this](const transport::FromAgent& message) {
    if (const auto* record = std::get_if<Record>(&message); record != nullptr && telemetry_)
      telemetry_->follow(*record);
    send_(message);
  });
  if (survey_.backend == Backend::cpu) {
    send_(transport::message::Reserved{});
    return;
  }
  telemetry_.emplace(
      loop, reserve_.assignment.host_devices,
      Telemetry::Handlers{
          .started = [this] { send_(transport::message::Reserved{}); },
          .observed =
              [this](int rank, Observation observed) {
                send_(Record{.rank = rank, .observed = std::move(observed)});
              },
          .processes = [this](int rank, const auto& processes) { look_for_intruders(rank, processes); }});
}

Dictionary HostRun::reserve_devices() {
  Dictionary holders;
  for (const auto& seat : reserve_.assignment.host_devices) {
    if (reservations_.emplace_back(Reservation::take(loop_, seat.uuid, reserve_.run_id))) continue;
    const std::string holder = reservation_holder(seat.uuid);
    holders[seat.uuid] = holder.empty() ? "another run" : holder;
  }
  return holders;
}

void HostRun::start_daemon(const std::string& command) {
  if (std::exchange(last_reading_due_, std::nullopt)) telemetry_->resume();
  auto [ours, theirs] = os::socket_pair();
  os::Command shell{.arguments = {"/bin/sh", "-c", command}, .output = theirs.get(), .errors = theirs.get()};
  // Open MPI leaves its files behind when it is killed, so they go where the agent removes them.
  for (const char* name : {"TMPDIR", "OMPI_MCA_btl_vader_backing_directory"})
    shell.environment[name] = scratch_folder_;
  shell.environment["HOME"] = os::home_directory();  // Open MPI 5's daemon crashes without it.
  daemon_ = os::spawn_on_lifeline(shell, daemon_lifeline_);
  daemon_output_.emplace(loop_, std::move(ours), nullptr, nullptr);
  daemon_output_->read_raw([this](std::string_view text) {
    send_(transport::message::Output{-1, std::string(text)});
  });
}

void HostRun::start_probe(int rank) {
  os::spawn(workload_command(
      survey_, {"--agent", transport::rank_socket_name(reserve_.run_id), "--probe", std::to_string(rank)}));
}

void HostRun::tick(os::Seconds blind_time) {
  reap_children();
  if (ranks_) ranks_->check_for_silence(blind_time);
}

void HostRun::reap_children() {
  int status = 0;
  for (pid_t child = 0; (child = waitpid(-1, &status, WNOHANG)) > 0;) {
    if (child != daemon_) continue;
    daemon_ = 0;
    loop_.run_once(os::Seconds(0));  // Its last output first.
    const auto [code, signal] = os::ExitStatus::from_wait(status);
    send_(transport::message::DaemonEnded{code, signal});
  }
}

std::vector<std::string> HostRun::stop_processes(bool for_good) {
  if (telemetry_ && !last_reading_due_) {
    last_reading_due_ = os::from_now(os::Seconds(1));
    telemetry_->pause();
  }
  if (telemetry_ && !telemetry_->paused() && os::Clock::now() < *last_reading_due_) {
    return {"the last reading of the GPUs"};
  }
  daemon_ = 0;
  std::map<pid_t, os::ProcessInfo> living;
  for (const auto& process : ranks_ ? ranks_->kill_ranks() : std::vector<os::ProcessInfo>{})
    living[process.pid] = process;
  for (const auto& process : os::kill_descendants()) living[process.pid] = process;
  reap_children();

  std::vector<std::string> survivors;
  for (const auto& [pid, process] : living)
    survivors.push_back(fmt::format("{} (pid {}, state {})", process.name, pid, process.state));
  if (survivors.empty() && ranks_) {
    for (int turn = 0; turn < 100 && !ranks_->drained(); ++turn) loop_.run_once(os::Seconds(0));
    if (!for_good) ranks_->forget_ranks();
  }
  return survivors;
}

void HostRun::look_for_intruders(int rank, const std::vector<GpuProcess>& processes) {
  // In a container the driver's pids are not ours, and the ranks themselves would look foreign.
  const auto own = ranks_->process_of(rank);
  if (!own || std::ranges::count(processes, *own, &GpuProcess::pid) == 0) return;
  for (const auto& listed : processes) {
    if (ranks_->is_rank_process(listed.pid)) continue;
    const GpuProcess process = with_owner(listed);
    if (!is_ignored(process, reserve_.ignored_processes) && intruded_.insert(rank).second) {
      send_(Record{.rank = rank, .observed = record::Intruder{describe(process)}});
    }
  }
}

}  // namespace mndiag::agent
