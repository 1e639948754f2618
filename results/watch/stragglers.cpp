#include "results/watch/stragglers.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <functional>

namespace mndiag::watch {
namespace {

using StepWriter = Stragglers::Writer;
using StepWriters = std::vector<const StepWriter*>;

// What counts as persistent: so many values in a row, over so long, beyond the norm by both a share of it
// and a multiple of its noise. Much slower shows soon, and a little slower in the end.
struct Persistence {
  std::size_t count;
  double seconds;
  double share;
  double deviations;

  [[nodiscard]] bool holds(const LatestValues& series, const ValueSpread& norm) const {
    const double bound = norm.median + std::max(share * norm.median, deviations * norm.deviation);
    return norm.median > 0 && series.stays_above(bound, count, seconds);
  }
};
constexpr std::array<Persistence, 3> against_peers{{{4, 6, 0.3, 4}, {10, 0, 0.3, 4}, {20, 0, 0.15, 1}}};
constexpr std::array<Persistence, 2> against_the_past{{{5, 8, 0.4, 4}, {30, 0, 0.2, 1}}};
constexpr std::size_t recent_steps = 4;

template <class Measure>
double median_among(const StepWriters& peers, const Measure& measure) {
  std::vector<double> values;
  for (const auto* peer : peers) values.push_back(static_cast<double>(measure(*peer)));
  return quantile_of(std::move(values));
}

// Nobody, unless they are at most half.
template <class Test>
StepWriters few_among(const StepWriters& peers, const Test& test) {
  StepWriters few;
  std::ranges::copy_if(peers, std::back_inserter(few), [&](const StepWriter* peer) { return test(*peer); });
  return 2 * few.size() <= peers.size() ? few : StepWriters{};
}

Lag lag_of(const StepWriters& writers, std::string how) {
  Lag lag{.how = std::move(how)};
  for (const auto* writer : writers) lag.writers.push_back(writer->origin);
  return lag;
}

double recently(const LatestValues& series) { return quantile_of(series.last(recent_steps)); }

std::optional<Lag> slower_than_peers(StepWriters peers,
                                     const std::function<const LatestValues&(const StepWriter&)>& series,
                                     const std::function<bool(const StepWriter&)>& is_credible) {
  constexpr std::size_t history = 32;
  std::erase_if(peers, [&](const StepWriter* peer) { return series(*peer).size() < recent_steps; });
  // The norm follows the peers up at once, so that a slowdown of all singles out none.
  const double now = median_among(peers, [&](const auto& w) { return recently(series(w)); });
  const double before = median_among(peers, [&](const auto& w) { return series(w).spread(history).median; });
  const ValueSpread norm{std::max(now, before), median_among(peers, [&](const auto& w) {
                           return series(w).spread(history).deviation;
                         })};
  const StepWriters slow = few_among(peers, [&](const StepWriter& w) {
    return std::ranges::any_of(against_peers, [&](const auto& p) { return p.holds(series(w), norm); }) &&
           is_credible(w);
  });
  if (slow.empty()) return std::nullopt;
  return lag_of(slow, fmt::format("{:.1f} times as long for a step as the others, step after step",
                                  recently(series(*slow.front())) / now));
}

std::optional<Lag> reports_longer_steps(const StepWriters& peers) {
  // A time that only ever grows is the time since the start.
  const auto is_a_duration = [](const StepWriter& w) {
    const auto values = w.reported.last(12);
    return std::ranges::adjacent_find(values, std::greater_equal()) != values.end();
  };
  return slower_than_peers(peers, &StepWriter::reported, is_a_duration);
}

std::optional<Lag> falls_behind(const StepWriters& peers) {
  const auto furthest = std::ranges::max(peers, {}, &StepWriter::step)->step;
  return slower_than_peers(
      peers, [](const StepWriter& w) -> const LatestValues& { return w.pace.series(); },
      [&](const StepWriter& w) { return w.step < furthest; });
}

std::optional<Lag> has_stopped(const StepWriters& peers, double patience) {
  const StepWriter& first = *std::ranges::max(peers, {}, &StepWriter::time);
  const StepWriters stopped = few_among(peers, [&](const StepWriter& w) {
    // Several steps of the others, so that it is not merely the last to come out of a pause.
    const double behind = first.time - w.time;
    return w.steps >= 5 && w.step < first.step && behind > std::max(patience, 3 * w.longest_gap) &&
           first.lateness.count_within(behind) >= 5;
  });
  if (stopped.empty()) return std::nullopt;
  return lag_of(stopped, fmt::format("no step for {:.0f} s, while the others went on",
                                     first.time - stopped.front()->time));
}

}  // namespace

Stragglers::Writer* Stragglers::writer(const LineOrigin& origin) {
  constexpr std::size_t most_writers = 16'384;
  if (const auto found = writers_.find(origin.writer); found != writers_.end()) return &found->second;
  if (writers_.size() >= most_writers) return nullptr;
  return &writers_.emplace(origin.writer, Writer{.origin = origin, .step = -1}).first->second;
}

void Stragglers::job_reached(double time, std::int64_t step) {
  job_.add(time, step);
  first_logged_.erase(first_logged_.lower_bound(step), first_logged_.end());
  first_logged_[step] = time;
  if (first_logged_.size() > 256) first_logged_.erase(first_logged_.begin());
}

void Stragglers::writer_reached(Writer& writer, double time, std::int64_t step,
                                std::optional<double> seconds) {
  if (++writer.steps > 2) writer.longest_gap = std::max(0.99 * writer.longest_gap, time - writer.time);
  writer.step = step;
  writer.time = time;
  writer.pace.add(time, step);
  if (seconds) writer.reported.add(time, *seconds);
  const auto first = first_logged_.lower_bound(step);
  writer.lateness.add(time, first == first_logged_.end() ? 0 : time - first->second);
}

void Stragglers::forget_timing() {
  job_ = {};
  first_logged_.clear();
  for (auto& [key, writer] : writers_) {
    writer.pace = {};
    writer.lateness = {};
  }
}

// Writers are peers if their logs' names differ at most in digits: a job's output and its errors are not.
std::vector<Stragglers::Peers> Stragglers::peer_groups() const {
  std::map<std::string, Peers> by_name;
  for (const auto& [key, writer] : writers_) {
    std::string name = writer.origin.host.empty() && !writer.origin.rank ? writer.origin.log : "";
    std::erase_if(name, [](unsigned char c) { return std::isdigit(c) != 0; });
    by_name[name].push_back(&writer);
  }
  std::vector<Peers> groups;
  for (auto& [name, peers] : by_name) {
    if (peers.size() > 1) groups.push_back(std::move(peers));
  }
  return groups;
}

std::optional<Lag> Stragglers::slowdown() const {
  constexpr std::size_t least_history = 8;
  const LatestValues& pace = job_.series();
  for (const auto& persistence : against_the_past) {
    const std::size_t slow = std::max(persistence.count, pace.count_within(persistence.seconds));
    if (pace.size() < slow + least_history) continue;
    const ValueSpread norm = pace.spread(pace.size(), slow);
    if (!persistence.holds(pace, norm)) continue;
    const double extra = recently(pace) - norm.median;
    // In lockstep all take as long, but the one that they wait for has begun to log each step last.
    for (const auto& peers : peer_groups()) {
      const auto late = few_among(peers, [&](const Writer& w) {
        const ValueSpread before =
            w.lateness.spread(w.lateness.size(), w.lateness.count_within(persistence.seconds) + slow);
        return w.lateness.size() > slow + least_history / 2 &&
               w.lateness.stays_above(before.median + std::max({extra / 2, 4 * before.deviation, 0.3}),
                                      recent_steps, 0);
      });
      if (!late.empty())
        return lag_of(late, fmt::format("{:.1f} s longer than the others for each step, and they wait",
                                        recently(late.front()->lateness)));
    }
    return Lag{.how = fmt::format("{:.3g} s for a step instead of {:.3g} s", recently(pace), norm.median)};
  }
  return std::nullopt;
}

std::optional<Lag> Stragglers::find(double patience) const {
  for (const auto& peers : peer_groups()) {
    if (auto lag = reports_longer_steps(peers)) return lag;
    if (auto lag = falls_behind(peers)) return lag;
    if (auto lag = has_stopped(peers, patience)) return lag;
  }
  return slowdown();
}

bool Stragglers::all_stepped_after(double time) const {
  bool any = false;
  for (const auto& [key, writer] : writers_) {
    if (writer.time <= time && writer.steps > 2) return false;
    any = any || writer.time > time;
  }
  return any;
}

bool Stragglers::any_short_of(std::int64_t step) const {
  return std::ranges::any_of(
      writers_, [&](const auto& entry) { return entry.second.steps > 2 && entry.second.step < step; });
}

std::vector<LineOrigin> Stragglers::short_of_the_rest() const {
  for (const auto& peers : peer_groups()) {
    const auto furthest = std::ranges::max(peers, {}, &Writer::step)->step;
    const auto few = few_among(peers, [&](const Writer& w) { return w.step < furthest; });
    if (!few.empty()) return lag_of(few, "").writers;
  }
  return {};
}

}  // namespace mndiag::watch
