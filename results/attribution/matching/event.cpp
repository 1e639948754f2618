#include "results/attribution/matching/event.hpp"

#include <algorithm>

namespace mndiag::attribution {
namespace {

std::int64_t minute_of(const Event& event) {
  return static_cast<std::int64_t>(event.stamp.wall.value_or(event.stamp.uptime.value_or(0)) / 60);
}

auto identity_of(const Event& event) {
  return std::tie(event.host, event.rank, event.task, event.pid, event.peer, event.address, event.device,
                  event.detail, event.job, event.tasks, event.ranks, event.exit, event.by_sigkill,
                  event.reading);
}

}  // namespace

bool EventStore::NewestFirst::operator()(const Event& a, const Event& b) const {
  if (a.stretch != b.stretch) return a.stretch > b.stretch;
  if (minute_of(a) != minute_of(b)) return minute_of(a) > minute_of(b);
  return identity_of(a) < identity_of(b);
}

void EventStore::add(Event event) {
  Events& events = kinds_[{event.source, event.rule, event.xid}];
  const auto place = events.lower_bound(event);
  if (place != events.end() && !events.key_comp()(event, *place)) {
    const auto next = std::next(place);
    auto node = events.extract(place);
    Event& first = node.value();
    ++first.count;
    if (event.least_value)
      first.least_value = std::min(*event.least_value, first.least_value.value_or(*event.least_value));
    first.greatest_value = std::max(first.greatest_value, event.greatest_value);
    events.insert(next, std::move(node));
    return;
  }
  events.insert(place, std::move(event));
  ++size_;
  thin(events);
  while (size_ > budget_ && most_of_a_kind_ > 1) {
    most_of_a_kind_ = most_of_a_kind_ * 3 / 4;
    for (auto& kind : kinds_) thin(kind.second);
  }
}

void EventStore::thin(Events& events) {
  for (; events.size() > most_of_a_kind_; --size_) {
    events.erase(std::prev(events.end()));
    thinned_ = true;
  }
}

std::vector<const Event*> EventStore::events() const {
  std::vector<const Event*> all;
  all.reserve(size_);
  for (const auto& kind : kinds_) {
    for (const Event& event : kind.second) all.push_back(&event);
  }
  return all;
}

}  // namespace mndiag::attribution
