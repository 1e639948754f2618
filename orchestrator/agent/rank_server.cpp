#include "orchestrator/agent/rank_server.hpp"

#include <algorithm>
#include <csignal>

#include "orchestrator/system/local_socket.hpp"
#include "results/model/text.hpp"

namespace mndiag::agent {
namespace {

bool is_stopped(const os::ProcessInfo& process) { return process.state == 'T' || process.state == 't'; }

bool is_stopped(pid_t pid) { return is_stopped(os::inspect_process(pid).value_or(os::ProcessInfo{})); }

os::Descriptor listen_for_ranks(const std::string& run_id) {
  os::Descriptor listener = os::listen_on(transport::rank_socket_name(run_id));
  if (!listener) throw std::runtime_error("the socket for this run's ranks is taken");
  return listener;
}

}  // namespace

RankServer::RankServer(os::EventLoop& loop, const std::string& run_id, Assignment assignment,
                       std::function<void(const transport::FromAgent&)> report)
    : loop_(loop),
      assignment_(std::move(assignment)),
      report_(std::move(report)),
      listener_(listen_for_ranks(run_id)),
      watcher_(loop, listener_.get(), os::EventLoop::Interest::read, [this] { accept(); }) {}

void RankServer::accept() {
  os::Descriptor socket = os::accept_own_user(listener_);
  if (!socket) return;
  Connection& connection = connections_.emplace_back();
  connection.process = os::inspect_process(os::peer_of(socket).pid).value_or(os::ProcessInfo{});
  connection.channel.emplace(
      loop_, std::move(socket), [this, &connection](std::string_view line) { receive(connection, line); },
      [this, &connection](const std::string&) { on_end(connection); });
}

void RankServer::receive(Connection& connection, std::string_view line) {
  connection.last_heard = os::Clock::now();
  FromRank message;
  try {
    message = decode_from_rank(line);
  } catch (const std::runtime_error&) {
    return;  // A dying rank's last words may cut into another line.
  }
  if (!connection.introduction) {
    if (const auto* introduction = std::get_if<Introduction>(&message)) introduce(connection, *introduction);
    return;
  }
  const int rank = connection.introduction->rank;
  if (const auto* heartbeat = std::get_if<Heartbeat>(&message)) connection.state = heartbeat->state;
  // A rank that goes on had taken the resumption of a suspended job for its end.
  if (os::Clock::now() - connection.took_leave > os::Seconds(assignment_.stall_seconds))
    connection.last_words.reset();
  if (const auto* words = std::get_if<LastWords>(&message); words != nullptr && !connection.last_words) {
    connection.last_words = words->ending;
    connection.took_leave = os::Clock::now();
  }
  if (std::holds_alternative<Continued>(message)) {
    connection.continued = os::Clock::now();
    report_if_stopped(connection);
  }
  if (auto* arrival = std::get_if<Arrival>(&message)) {
    arrival->rank = rank;
    report_(std::move(*arrival));
  }
  if (auto* record = std::get_if<Record>(&message)) {
    const bool is_last = connection.is_for(Purpose::probe)
                             ? std::holds_alternative<record::Probe>(record->observed)
                             : std::holds_alternative<record::Completed>(record->observed) ||
                                   std::holds_alternative<record::SatOut>(record->observed);
    if (auto* probe = std::get_if<record::Probe>(&record->observed))
      probe->fresh = connection.is_for(Purpose::probe);
    connection.concluded |= is_last;
    report_(Record{.rank = rank, .observed = std::move(record->observed)});
  }
}

void RankServer::introduce(Connection& connection, Introduction introduction) {
  const int rank = introduction.rank;
  if (std::ranges::count(assignment_.host_devices, rank, &Seat::rank) == 0 ||
      (introduction.purpose == Purpose::work && !workers_.try_emplace(rank, &connection).second)) {
    report_(transport::message::Output{
        -1, "mpirun started rank " + std::to_string(rank) + " on the wrong host, or twice\n"});
    return connection.channel->close();
  }
  connection.introduction = introduction;
  if (introduction.purpose == Purpose::log) {
    return connection.channel->read_raw([this, rank](std::string_view text) {
      report_(transport::message::Output{rank, std::string(text)});
    });
  }
  assignment_.rank = rank;
  connection.channel->send(encode_message(ToRank(assignment_)));
  if (introduction.purpose == Purpose::probe) return;
  report_(Record{.rank = rank, .observed = record::Started{connection.process.pid}});
  if (halting_) connection.channel->send(encode_message(ToRank(Halt{})));
}

void RankServer::on_end(Connection& connection) {
  if (!connection.introduction || std::exchange(connection.concluded, true)) return;
  const int rank = connection.introduction->rank;
  if (connection.is_for(Purpose::work)) {
    // The daemon ends all of its ranks together, and may kill one before that has said so.
    const bool job_is_ending = std::ranges::any_of(
        workers_, [](const auto& worker) { return worker.second->last_words == Ending::by_launcher; });
    const Ending unspoken = job_is_ending ? Ending::by_launcher : Ending::killed;
    report_(Record{.rank = rank,
                   .observed = record::Ended{connection.last_words.value_or(unspoken), connection.state}});
  } else if (connection.is_for(Purpose::probe)) {
    report_(Record{.rank = rank,
                   .observed = record::Probe{ProbeOutcome::error, "the probe's process died", true}});
  }
}

void RankServer::deliver(const Outcome& outcome) {
  if (const auto worker = workers_.find(outcome.rank); worker != workers_.end()) {
    worker->second->channel->send(encode_message(ToRank(outcome)));
  }
}

void RankServer::halt_ranks() {
  halting_ = true;
  for (const auto& worker : workers_) {
    report_if_stopped(*worker.second);
    worker.second->channel->send(encode_message(ToRank(Halt{})));
  }
}

void RankServer::check_for_silence(os::Seconds blind_time) {
  const bool launching = workers_.size() < assignment_.host_devices.size() ||
                         std::ranges::any_of(workers_, [](const auto& worker) {
                           return worker.second->state.phase == launch_phase;
                         });
  if (launching && os::Clock::now() - last_look_ > os::Seconds(0.5)) look_for_frozen_starters();
  for (const auto& [rank, connection] : workers_) {
    connection->last_heard += std::chrono::duration_cast<os::Clock::duration>(blind_time);
    const os::Seconds silence = os::Clock::now() - connection->last_heard;
    if (!connection->concluded && silence.count() >= assignment_.stall_seconds)
      report_silence(*connection, is_stopped(connection->process.pid));
    report_if_stopped(*connection);
  }
}

void RankServer::report_silence(Connection& connection, bool stopped) {
  connection.concluded = true;
  if (std::exchange(connection.found_silent, true)) return;
  const os::Seconds silence = os::Clock::now() - connection.last_heard;
  report_(Record{.rank = connection.introduction->rank,
                 .observed = record::Silent{silence.count(), stopped, connection.state}});
}

// Once another fault has ended the run, mpirun will not leave a stopped rank alone for the stall timeout.
void RankServer::report_if_stopped(Connection& connection) {
  if (!halting_ || !connection.is_for(Purpose::work)) return;
  const bool was_stopped = connection.continued &&
                           os::Clock::now() - *connection.continued < os::Seconds(assignment_.stall_seconds);
  if (was_stopped || (!connection.concluded && is_stopped(connection.process.pid)))
    report_silence(connection, true);
}

// A rank that is stopped before it has connected, or a stopped daemon, would otherwise hold up the rest for
// the whole start-up limit.
void RankServer::look_for_frozen_starters() {
  last_look_ = os::Clock::now();
  const auto frozen_before = std::exchange(frozen_since_, {});
  for (const auto& process : os::living_descendants()) {
    if (!is_stopped(process)) continue;
    const int rank = static_cast<int>(
        parse_integer(os::variable_of_process(process.pid, "OMPI_COMM_WORLD_RANK")).value_or(-1));
    const bool is_daemon = rank < 0;
    if (halting_ || workers_.contains(rank) ||
        (!is_daemon && std::ranges::count(assignment_.host_devices, rank, &Seat::rank) == 0))
      continue;
    frozen_since_[rank] = frozen_before.contains(rank) ? frozen_before.at(rank) : last_look_;
    const os::Seconds silence = last_look_ - frozen_since_[rank];
    if (silence.count() < assignment_.stall_seconds) continue;
    if (is_daemon) return report_(transport::message::DaemonEnded{.signal = SIGSTOP});
    report_(Record{.rank = rank, .observed = record::Started{process.pid}});
    report_(Record{.rank = rank, .observed = record::Silent{silence.count(), true}});
  }
}

std::vector<os::ProcessInfo> RankServer::kill_ranks() {
  std::vector<os::ProcessInfo> living;
  for (auto& connection : connections_) {
    connection.concluded = true;
    const auto process = os::inspect_process(connection.process.pid);
    if (!connection.is_for(Purpose::work) || !process ||
        process->start_ticks != connection.process.start_ticks)
      continue;
    kill(process->pid, SIGKILL);
    if (!process->is_gone()) living.push_back(*process);
  }
  return living;
}

bool RankServer::drained() const {
  return std::ranges::none_of(connections_,
                              [](const Connection& connection) { return connection.channel->is_open(); });
}

void RankServer::forget_ranks() {
  workers_.clear();
  connections_.clear();
  halting_ = false;
}

void RankServer::prepare_next_launch(const std::vector<int>& sitting_out) {
  for (auto& seat : assignment_.host_devices) seat.sits_out = std::ranges::count(sitting_out, seat.rank) > 0;
}

std::optional<pid_t> RankServer::process_of(int rank) const {
  const auto worker = workers_.find(rank);
  return worker == workers_.end() ? std::nullopt : std::optional(worker->second->process.pid);
}

bool RankServer::is_rank_process(pid_t pid) const {
  return std::ranges::any_of(connections_,
                             [&](const Connection& connection) { return connection.process.pid == pid; });
}

}  // namespace mndiag::agent
