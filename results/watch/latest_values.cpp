#include "results/watch/latest_values.hpp"

#include <algorithm>
#include <cmath>

namespace mndiag::watch {

double quantile_of(std::vector<double> values, double fraction) {
  if (values.empty()) return 0;
  const auto place =
      values.begin() + static_cast<std::ptrdiff_t>(fraction * static_cast<double>(values.size() - 1));
  std::nth_element(values.begin(), place, values.end());
  return *place;
}

void LatestValues::add(double time, double value) {
  constexpr std::size_t kept = 128;
  samples_.push_back({time, value});
  if (samples_.size() > kept) samples_.pop_front();
}

std::vector<double> LatestValues::last(std::size_t count, std::size_t skip) const {
  const std::size_t end = size() - std::min(skip, size());
  std::vector<double> values;
  for (std::size_t i = end - std::min(count, end); i < end; ++i) values.push_back(samples_[i].value);
  return values;
}

ValueSpread LatestValues::spread(std::size_t count, std::size_t skip) const {
  std::vector<double> values = last(count, skip);
  const double median = quantile_of(values);
  for (double& value : values) value = std::abs(value - median);
  return {median, quantile_of(std::move(values))};
}

std::size_t LatestValues::count_within(double seconds) const {
  std::size_t count = 0;
  while (count < size() && samples_.back().time - samples_[size() - 1 - count].time < seconds) ++count;
  return count;
}

bool LatestValues::stays_above(double bound, std::size_t count, double seconds) const {
  if (size() < count || samples_.back().value <= bound) return false;
  if (seconds > 0 && count_within(seconds) == size()) return false;
  return std::ranges::min(last(std::max(count, count_within(seconds)))) > bound;
}

void Pace::add(double time, std::int64_t step) {
  constexpr double together = 0.45;
  if (latest_ && step <= latest_->step) {  // Another epoch.
    before_.reset();
    latest_.reset();
  }
  const bool is_new = !latest_ || time - opened_ >= together;
  if (is_new) {
    before_ = latest_;
    opened_ = time;
  }
  latest_ = {time, step};
  if (!before_) return;
  const double seconds = (time - before_->time) / static_cast<double>(step - before_->step);
  if (is_new) series_.add(time, seconds);
  if (!is_new) series_.replace_last(time, seconds);
}

}  // namespace mndiag::watch
