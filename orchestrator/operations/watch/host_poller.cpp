#include "orchestrator/operations/watch/host_poller.hpp"

#include <algorithm>

#include "orchestrator/operations/attribute/hang_collection.hpp"
#include "orchestrator/run/inquest.hpp"
#include "orchestrator/run/questions.hpp"
#include "results/attribution/host_snapshots.hpp"
#include "results/model/text.hpp"

namespace mndiag::watch {
namespace {

struct PollingStopped {};

constexpr os::Seconds answer_patience(6);

// A snapshot does not give the networks' sizes, which only help to choose among a host's addresses.
Inventory machine_of(const std::string& host, const HostSnapshot& snapshot) {
  constexpr int usual_prefix_length = 24;
  Inventory machine{.machine = host};
  for (const auto& address : snapshot.addresses) {
    if (!contains(address, ":")) machine.addresses.push_back({"", address, usual_prefix_length});
  }
  return machine;
}

}  // namespace

HostPoller::HostPoller(HostPolling polling)
    : polling_(std::move(polling)),
      cursors_(polling_.hosts.size()),
      machines_(polling_.hosts.size()),
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

std::vector<HostRound> HostPoller::take() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(rounds_, {});
}

void HostPoller::run(const std::stop_token& stop) {
  constexpr os::Seconds longest_delay(900);
  os::EventLoop loop;
  for (os::Seconds delay(30); !stop.stop_requested(); delay = std::min(2 * delay, longest_delay)) {
    try {
      run::Fleet fleet(loop, polling_.hosts, polling_.access, polling_.stall);
      fleet.on_tick = [&] {
        if (stop.stop_requested()) throw PollingStopped{};
      };
      poll(fleet, os::from_now(delay));
    } catch (const PollingStopped&) {
      return;
    } catch (const std::exception& error) {
      HostRound round{steady_seconds()};
      for (const auto& host : polling_.hosts) round.reports.push_back({.host = host, .error = error.what()});
      publish(std::move(round));
      for (const auto end = os::from_now(delay); !stop.stop_requested() && os::Clock::now() < end;)
        loop.run_once(os::Seconds(0.1));
    }
  }
}

void HostPoller::publish(HostRound round) {
  const std::scoped_lock lock(mutex_);
  rounds_.push_back(std::move(round));
}

void HostPoller::poll(run::Fleet& fleet, os::Clock::time_point retry_at) {
  const auto started = os::Clock::now();
  const auto count_up = [&] {
    std::size_t count = 0;
    for (std::size_t host = 0; host < fleet.size(); ++host) count += fleet.is_up(host) ? 1 : 0;
    return count;
  };
  bool has_lost_one = false;
  fleet.on_lost = [&](std::size_t /*host*/) { has_lost_one = true; };
  fleet.wait_until([&] { return count_up() + fleet.problems().size() == fleet.size(); },
                   os::from_now(os::Seconds(4)));
  while (true) {
    const auto asked = os::Clock::now();
    // An agent may end for many reasons. Only a host that then takes no new connection is lost.
    publish(ask(fleet, !has_lost_one, asked - started > polling_.stall));
    if (const double age = dumps_age_.exchange(0); age > 0) {
      polling_.hang_question.newer_than_s = age;
      publish({.hang = attribution::collect_hang_evidence(fleet, polling_.hang_question)});
    }
    fleet.wait_until(
        [&] { return (hurried_ || dumps_age_ > 0) && os::Clock::now() - asked > os::Seconds(1); },
        os::from_now(polling_.interval));
    if (has_lost_one || (os::Clock::now() > retry_at && count_up() < fleet.size())) return;
  }
}

HostRound HostPoller::ask(run::Fleet& fleet, bool all_are_new, bool connecting_is_overdue) {
  std::vector<std::optional<SnapshotQuestion>> questions;
  std::vector<bool> is_lost;
  for (std::size_t host = 0; host < fleet.size(); ++host) {
    SnapshotQuestion& question = *questions.emplace_back(polling_.question);
    question.asked = attribution::epoch_time();
    question.cursor = cursors_[host].value_or(Dictionary{});
    question.seconds = answer_patience.count() - 2;
    const auto& problem = fleet.problem(host);
    is_lost.push_back(cursors_[host] && all_are_new && !fleet.is_up(host) &&
                      (problem ? problem->stage == Stage::connection : connecting_is_overdue));
  }
  if (std::count(is_lost.begin(), is_lost.end(), true) > 0) {
    std::vector<const Inventory*> machines;
    for (const auto& machine : machines_) machines.push_back(&machine);
    for (const auto& [host, cause] : run::hold_inquest(fleet, run::choose_network(machines)))
      is_lost[host] = is_lost[host] && cause == verdicts::DropoutCause::host;
  }

  HostRound round{.asked = steady_seconds(), .epoch_asked = attribution::epoch_time()};
  auto answers = run::ask_hosts(fleet, questions, answer_patience);
  round.epoch_answered = attribution::epoch_time();
  for (std::size_t host = 0; host < fleet.size(); ++host) {
    if (const auto& snapshot = answers[host].value) {
      cursors_[host] = snapshot->cursor;
      machines_[host] = machine_of(fleet.name(host), *snapshot);
    }
    const bool is_slow =
        !answers[host].value && !fleet.problem(host) &&
        (!fleet.is_up(host) || round.epoch_answered - round.epoch_asked >= answer_patience.count());
    round.reports.push_back(
        {fleet.name(host), std::move(answers[host].value), answers[host].error, is_lost[host], is_slow});
  }
  return round;
}

}  // namespace mndiag::watch
