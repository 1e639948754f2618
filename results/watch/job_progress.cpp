#include "results/watch/job_progress.hpp"

#include <algorithm>
#include <utility>

namespace mndiag::watch {

JobProgress::JobProgress(double start, Patience patience, StepReader steps, OriginReader origins)
    : patience_(patience),
      steps_(std::move(steps)),
      origins_(std::move(origins)),
      last_sign_(start),
      last_line_(start) {}

LineKind JobProgress::add(double time, const std::string& log, std::string_view line) {
  const std::string text = plain_line(line);
  const ProgressLine read = steps_.read(text);
  last_line_ = time;
  if (read.kind == LineKind::step) {
    add_step(time, origins_.read(log, text), read);
  } else if (read.kind == LineKind::finish) {
    // A bare "done" may be that of a checkpoint, or of a part of the start-up.
    finished_ = finished_ || (!lead_.empty() && (read.ends_the_job || !pause_));
    end_pause(time);
  } else if (read.kind != LineKind::other) {
    announce(time, read.kind, read);
  }
  return read.kind;
}

void JobProgress::excuse(double now) { last_sign_ = last_line_ = now; }

void JobProgress::forget_timing() {
  for (auto& [name, counter] : counters_) counter.writers.forget_timing();
}

void JobProgress::add_step(double time, const LineOrigin& origin, const ProgressLine& line) {
  constexpr std::size_t most_counters = 32;
  if (counters_.size() >= most_counters && !counters_.contains(line.counter))
    std::erase_if(counters_, [&](const auto& entry) { return entry.first != lead_; });
  Counter& counter = counters_[line.counter];
  auto* writer = counter.writers.writer(origin);
  if (writer == nullptr) return;
  const std::int64_t step = line.number.value_or(writer->step + 1);
  if (step == writer->step) return;  // A bar is redrawn, or a message repeated.

  // A rank that is late with its line does not end the pause that another has announced.
  const bool starts_again = step < writer->step - 1 && step <= counter.highest / 2;
  if (step > counter.highest || starts_again) {
    end_pause(time);
    const auto lead = counters_.find(lead_);
    if (lead == counters_.end() || lead->second.at_total || lead->second.advances <= counter.advances ||
        time - lead->second.advanced > lead->second.rhythm.limit(patience_.hang)) {
      lead_ = line.counter;
    }
    advance(counter, time, step);
    if (lead_ == line.counter) unannounced_ = 0;
    counter.at_total = line.total && step >= *line.total;
    finished_ = counter.at_total && line.ends_the_job;
  } else if (counter.pause_before) {
    pauses_[*counter.pause_before].lasted(time - last_sign_);
  }
  last_sign_ = time;
  counter.writers.writer_reached(*writer, time, step, line.seconds);
}

void JobProgress::advance(Counter& counter, double time, std::int64_t step) {
  counter.rhythm.add(time, step, unannounced_);
  counter.writers.job_reached(time, step);
  counter.highest = step;
  counter.advanced = time;
  ++counter.advances;
  counter.pause_before = std::exchange(counter.pause_after, std::nullopt);
}

// A pause goes on for as long as it counts, but merely saying it again is no sign of life.
void JobProgress::announce(double time, LineKind pause, const ProgressLine& line) {
  if (pause_ == pause && (!line.number || line.number == pause_number_)) return;
  if (pause_ != pause) end_pause(time);
  pauses_[pause].lasted(time - last_sign_);
  pause_ = pause;
  for (auto& [name, counter] : counters_) counter.pause_after = pause;
  pause_number_ = line.number;
  last_sign_ = time;
}

// Learns from the silence that ends now, announced or not.
void JobProgress::end_pause(double time) {
  const double silence = time - std::exchange(last_sign_, time);
  if (!pause_) {
    unannounced_ = std::max(unannounced_, silence);
    return;
  }
  PauseRecord& record = pauses_[*std::exchange(pause_, std::nullopt)];
  if (lead_.empty()) return;  // What start-up says of checkpoints tells nothing of how long one takes.
  ++record.count;
  record.lasted(silence);
}

double JobProgress::pause_limit(std::optional<LineKind> pause) const {
  constexpr double least = 30;
  if (!pause) return patience_.pause;
  const PauseRecord& record = pauses_.at(*pause);
  // One that was over at once was a remark, or ran in the background; the next may not.
  const bool is_known = record.count >= 2 && record.longest > 2 * counters_.at(lead_).rhythm.usual();
  if (!is_known) return std::max(patience_.pause, 2 * record.longest);
  return std::max(std::min(least, patience_.pause), 4 * record.longest);
}

Silence JobProgress::silence(double now) const {
  const auto lead = counters_.find(lead_);
  Silence silence{.seconds = now - last_sign_};
  if (lead == counters_.end()) {
    // Before the first step any output will do, since its step lines may be of a form that is not known.
    return {.seconds = now - last_line_, .limit = patience_.startup};
  }
  const Counter& counter = lead->second;
  silence.last_step = counter.highest;
  silence.usual = counter.rhythm.usual();
  if (finished_) {
    silence.phase = JobPhase::finished;
    silence.limit = pause_ ? pause_limit(pause_) : 2 * silence.usual + 2;
  } else if (!counter.rhythm.is_known()) {
    silence.limit = patience_.startup;
  } else {
    auto pause = pause_;
    if (!pause && counter.pause_before && counter.writers.any_short_of(counter.highest))
      pause = counter.pause_before;
    const bool pauses = pause || counter.at_total;
    silence.phase = pauses ? JobPhase::pausing : JobPhase::stepping;
    silence.limit = std::max(counter.rhythm.limit(patience_.hang), pauses ? pause_limit(pause) : 0);
  }
  return silence;
}

std::optional<Lag> JobProgress::lag() const {
  const auto lead = counters_.find(lead_);
  if (lead == counters_.end() || finished_) return std::nullopt;
  return lead->second.writers.find(lead->second.rhythm.limit(patience_.hang));
}

bool JobProgress::all_stepped_after(double time) const {
  return counters_.contains(lead_) && counters_.at(lead_).writers.all_stepped_after(time);
}

std::vector<LineOrigin> JobProgress::short_of_the_rest() const {
  return counters_.contains(lead_) ? counters_.at(lead_).writers.short_of_the_rest()
                                   : std::vector<LineOrigin>{};
}

}  // namespace mndiag::watch
