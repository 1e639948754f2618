#include "orchestrator/run/journal.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace mndiag::run {

Journal::Journal(const RunContext& run)
    : run_(run), first_ranks_(first_ranks_of(run.plan)), recent_output_(run.plan.hosts.size()) {
  run.fleet.on_message = [this](std::size_t host, transport::FromAgent& message) { receive(host, message); };
  run.fleet.on_lost = [this](std::size_t host) {
    if (listener_ != nullptr) add_loss(host);
  };
}

Journal::~Journal() {
  run_.fleet.on_message = nullptr;
  run_.fleet.on_lost = nullptr;
}

void Journal::add(int rank, Observation observed) {
  const double seconds = std::round(os::Seconds(os::Clock::now() - start_).count() * 1000) / 1000;
  const Record record{rank, seconds, std::move(observed), launch_};
  records_.push_back(record);
  run_.folder.append_record(record);
  if (std::holds_alternative<record::Started>(record.observed))
    run_.folder.append_log(fmt::format("rank-{}", rank), "");
  if (listener_ != nullptr) listener_->on_record(record);
}

void Journal::next_launch() {
  launch_start_ = records_.size();
  ++launch_;
}

void Journal::add_for_host(std::size_t host, const Observation& observed) {
  for (int rank = first_ranks_[host]; rank < first_ranks_[host + 1]; ++rank) add(rank, observed);
}

void Journal::add_loss(std::size_t host) {
  if (losses_.insert(host).second) add_for_host(host, record::HostLost{run_.fleet.problem(host)->message});
}

void Journal::add_examined_loss(std::size_t host, const std::string& doubt) {
  add_loss(host);
  examined_losses_.insert(host);
  if (!doubt.empty()) add_for_host(host, record::LossInDoubt{doubt});
}

std::size_t Journal::host_of(int rank) const {
  return static_cast<std::size_t>(std::ranges::upper_bound(first_ranks_, rank) - first_ranks_.begin()) - 1;
}

bool Journal::is_on_host(int rank, std::size_t host) const {
  return rank >= first_ranks_[host] && rank < first_ranks_[host + 1];
}

// An agent is believed only about its own ranks.
void Journal::receive(std::size_t host, transport::FromAgent& message) {
  if (const auto* output = std::get_if<transport::message::Output>(&message)) keep_output(host, *output);
  if (auto* record = std::get_if<Record>(&message); record != nullptr && is_on_host(record->rank, host)) {
    const bool caused_by_stopping = std::holds_alternative<record::Ended>(record->observed) ||
                                    std::holds_alternative<record::ProgramEnded>(record->observed) ||
                                    std::holds_alternative<record::Error>(record->observed) ||
                                    std::holds_alternative<record::Stall>(record->observed) ||
                                    std::holds_alternative<record::Mismatch>(record->observed) ||
                                    std::holds_alternative<record::Probe>(record->observed);
    if (listener_ != nullptr || !caused_by_stopping) add(record->rank, std::move(record->observed));
  }
  if (listener_ == nullptr) return;
  if (auto* arrival = std::get_if<Arrival>(&message); arrival != nullptr && is_on_host(arrival->rank, host)) {
    listener_->on_arrival(std::move(*arrival));
  }
  if (const auto* ended = std::get_if<transport::message::DaemonEnded>(&message))
    listener_->on_daemon_ended(host, {ended->code, ended->signal});
}

void Journal::keep_output(std::size_t host, const transport::message::Output& output) {
  constexpr std::size_t remembered = 1024;
  run_.folder.append_log(
      is_on_host(output.rank, host) ? fmt::format("rank-{}", output.rank) : "daemon-" + run_.fleet.name(host),
      output.text);
  std::string& recent = recent_output_[host];
  recent += output.text;
  if (recent.size() > remembered) recent = recent.substr(recent.size() - remembered);
}

}  // namespace mndiag::run
