#include "results/watch/rhythm.hpp"

#include <algorithm>

namespace mndiag::watch {

bool Rhythm::is_known() const { return gaps_.size() >= 3; }

void Rhythm::add(double time, std::int64_t step, double silence) {
  constexpr double same_reading = 0.05;
  constexpr double memory = 6 * 3600;
  constexpr std::size_t most_pauses = 64;
  if (time_ && time - *time_ >= same_reading) {
    // The first steps are slow once only, while kernels are compiled and connections made.
    if (gaps_.size() >= 2 && silence > 2.5 * usual_ + 1) pauses_.push_back({time, step_, silence});
    gaps_.add(time, time - *time_);
    usual_ = quantile_of(gaps_.last(21), 0.7);
  }
  time_ = time;
  step_ = step;
  while (!pauses_.empty() && (pauses_.size() > most_pauses || time - pauses_.front().time > memory))
    pauses_.pop_front();
}

// Only when every pause has come the same number of steps after the last are the steps between exempt.
bool Rhythm::pause_may_be_due() const {
  if (pauses_.size() < 3) return true;
  const std::int64_t period = pauses_[1].after_step - pauses_[0].after_step;
  for (std::size_t i = 1; i < pauses_.size(); ++i) {
    if (period <= 0 || pauses_[i].after_step - pauses_[i - 1].after_step != period) return true;
  }
  // Pauses that go by the clock drift by some steps.
  const std::int64_t since = step_ - pauses_.back().after_step;
  return since < 0 || since >= period - std::max<std::int64_t>(1, period / 8);
}

double Rhythm::limit(double least) const {
  double seconds = std::max(least, 5 * usual_ + 2);
  if (!pause_may_be_due()) return seconds;
  for (const auto& pause : pauses_) seconds = std::max(seconds, 2 * pause.seconds);
  return seconds;
}

}  // namespace mndiag::watch
