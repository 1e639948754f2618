#include "workloads/rank/watch.hpp"

namespace mndiag::workload {

Watch::LaneId Watch::add_lane(std::string name, Reach reach) {
  const std::scoped_lock lock(mutex_);
  return lanes_.insert(lanes_.end(), {.state = {std::move(name), reach}});
}

void Watch::remove_lane(LaneId lane) {
  const std::scoped_lock lock(mutex_);
  lanes_.erase(lane);
}

void Watch::allow(LaneId lane, Seconds extra) {
  const std::scoped_lock lock(mutex_);
  lane->allowance = extra;
}

void Watch::enqueued(LaneId lane) {
  const std::scoped_lock lock(mutex_);
  if (lane->state.enqueued++ == lane->state.completed) lane->last_progress = Clock::now();
}

void Watch::completed(LaneId lane) {
  const std::scoped_lock lock(mutex_);
  ++lane->state.completed;
  lane->last_progress = Clock::now();
}

void Watch::restart(LaneId lane) {
  const std::scoped_lock lock(mutex_);
  lane->last_progress = Clock::now();
}

void Watch::set_phase(std::string_view phase) {
  const std::scoped_lock lock(mutex_);
  state_.phase = phase;
}

void Watch::set_peer(int peer) {
  const std::scoped_lock lock(mutex_);
  state_.peer = peer;
}

void Watch::set_in_meeting(bool waiting) {
  const std::scoped_lock lock(mutex_);
  state_.in_meeting = waiting;
}

void Watch::host_progress() {
  const std::scoped_lock lock(mutex_);
  host_progress_ = Clock::now();
}

void Watch::arm(Seconds limit, Seconds peer_grace) {
  const std::scoped_lock lock(mutex_);
  limit_ = limit;
  peer_grace_ = peer_grace;
  host_progress_ = Clock::now();
}

void Watch::disarm() {
  const std::scoped_lock lock(mutex_);
  limit_.reset();
}

RankState Watch::state() const {
  const std::scoped_lock lock(mutex_);
  RankState state = state_;
  for (const auto& lane : lanes_) {
    state.lanes.push_back(lane.state);
    state.lanes.back().stalled = limit_ && lane.state.enqueued > lane.state.completed &&
                                 host_progress_ - lane.last_progress > *limit_ / 2;
  }
  return state;
}

std::optional<record::Stall> Watch::stall(Clock::time_point now) const {
  const std::scoped_lock lock(mutex_);
  if (!limit_) return std::nullopt;
  // Lanes are judged as of the last time that they were polled: work may have finished unseen since.
  for (const auto& [lane, allowance, last_progress] : lanes_) {
    const Seconds idle = host_progress_ - last_progress;
    const bool needs_peers = lane.reach != Reach::local;
    if (lane.enqueued > lane.completed &&
        idle > *limit_ + allowance + (needs_peers ? peer_grace_ : Seconds(0))) {
      return record::Stall{lane.name, needs_peers, idle.count()};
    }
  }
  // A call may block because of a peer, so this is no proof of a local fault.
  if (const Seconds idle = now - host_progress_; idle > *limit_)
    return record::Stall{"host thread", true, idle.count()};
  return std::nullopt;
}

}  // namespace mndiag::workload
