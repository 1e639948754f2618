#include "workloads/rank/rank.hpp"

#include <algorithm>
#include <utility>

namespace mndiag::workload {

using namespace std::chrono_literals;

Rank::Rank(Link& link)
    : link_(link), heartbeat_([this](const std::stop_token& stop) { keep_in_touch(stop); }) {}

void Rank::report(Observation observation) {
  link_.send(Record{.rank = number(), .observed = std::move(observation)});
}

void Rank::enter_phase(std::string_view phase) {
  watch_.set_phase(phase);
  link_.send(Heartbeat{watch_.state()});
}

void Rank::report_transport() {
  const Transport transport = device().transport();
  const std::size_t known = reported_paths_.size();
  for (const Path path : transport.between_hosts) {
    if (std::ranges::count(reported_paths_, path) == 0) reported_paths_.push_back(path);
  }
  if (reported_paths_.size() > known) report(record::Connected{transport});
}

// As soon as it is known, since a start-up over the wrong interface never ends.
void Rank::report_bootstrap() {
  if (reported_bootstrap_) return;
  const Transport known{.bootstrap = device().transport().bootstrap};
  reported_bootstrap_ = !known.bootstrap.empty();
  if (reported_bootstrap_) report(record::Connected{known});
}

void Rank::begin_measuring() {
  report_transport();
  meet();
  const bool uses_rdma = std::ranges::count(reported_paths_, Path::rdma) > 0;
  watch_.arm(Seconds(assignment().stall_seconds), uses_rdma ? rdma_retry_time : 0s);
  report(record::Ready{device().library_versions()});
  if (when_measuring_) when_measuring_();
}

void Rank::checkpoint() {
  watch_.host_progress();
  if (halted_ && Clock::now() >= resumed_until_) throw Halted();
}

void Rank::wait(const std::function<bool()>& done) { wait(done, 20us, 2ms); }

void Rank::wait(const std::function<bool()>& done, Clock::duration shortest_nap,
                Clock::duration longest_nap) {
  const auto start = Clock::now();
  for (checkpoint(); !done(); checkpoint()) {
    std::unique_lock lock(mutex_);
    woken_.wait_for(lock, std::clamp((Clock::now() - start) / 8, shortest_nap, longest_nap),
                    [&] { return outcome_.has_value() && !halted_; });
  }
}

Outcome Rank::meet(Arrival arrival, const std::function<void()>& meanwhile) {
  arrival.rank = number();
  arrival.quorum = quorum_;
  watch_.set_in_meeting(true);
  link_.send(std::move(arrival));
  std::optional<Outcome> outcome;
  const auto has_outcome = [&] {
    if (meanwhile) meanwhile();
    const std::scoped_lock lock(mutex_);
    outcome = std::exchange(outcome_, std::nullopt);
    return outcome.has_value();
  };
  // The outcome ends a nap, so a rank with nothing else to do need only look out for a halt.
  meanwhile ? wait(has_outcome) : wait(has_outcome, 50ms, 50ms);
  watch_.set_in_meeting(false);
  return std::move(*outcome);
}

std::unique_ptr<Communicator> Rank::connect(const std::vector<int>& ranks, int max_blocks) {
  if (ranks.empty()) {
    meet();
    return nullptr;
  }
  const Outcome outcome =
      meet({.offer = ranks.front() == number() ? device().invite() : "", .wanted = {ranks.front()}});
  const auto lane = watch_.add_lane("connect", Reach::peers);
  watch_.enqueued(lane);
  watch_.allow(lane, 60s);  // NCCL is slow to start on some healthy hosts.
  const auto is_on_host = [&](int rank) {
    return std::ranges::count(assignment().host_devices, rank, &Seat::rank) > 0;
  };
  const Wait wait_and_report = [this](const auto& done) {
    wait([&] {
      report_bootstrap();
      return done();
    });
  };
  auto communicator =
      device().join({.invitation = outcome.offers.at(0),
                     .ranks = ranks,
                     .position = static_cast<int>(std::ranges::find(ranks, number()) - ranks.begin()),
                     .on_host = static_cast<int>(std::ranges::count_if(ranks, is_on_host)),
                     .max_blocks = max_blocks,
                     .wait = wait_and_report});
  watch_.remove_lane(lane);
  return communicator;
}

void Rank::halt() {
  const RankState state = watch_.state();  // First, since the working thread is about to unwind.
  if (!halted_.exchange(true)) report(record::Halted{state});
}

void Rank::keep_in_touch(const std::stop_token& stop) {
  const auto interval = std::min<Seconds>(Seconds(assignment().stall_seconds) / 8, 250ms);
  for (auto last_beat = Clock::now(); !stop.stop_requested();) {
    auto message = link_.receive(std::chrono::duration_cast<std::chrono::milliseconds>(interval));
    if (message && std::holds_alternative<Halt>(*message)) halt();
    if (message && std::holds_alternative<Outcome>(*message)) {
      const std::scoped_lock lock(mutex_);
      outcome_ = std::get<Outcome>(std::move(*message));
      woken_.notify_one();
    }
    const auto now = Clock::now();
    if (now - last_beat < interval / 2) continue;
    last_beat = now;
    link_.send(Heartbeat{watch_.state()});
    if (const auto stall = watch_.stall(now); stall && !halted_) {
      report(*stall);
      halt();
    }
  }
}

}  // namespace mndiag::workload
