// The few statistics that the detectors share. Times are seconds on any one steady clock.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <vector>

namespace mndiag::watch {

// The lower one where there are two; zero for no values.
double quantile_of(std::vector<double> values, double fraction = 0.5);

struct ValueSpread {
  double median = 0;
  double deviation = 0;  // The median distance from the median.
};

// The latest values of something.
class LatestValues {
 public:
  void add(double time, double value);
  void replace_last(double time, double value) { samples_.back() = {time, value}; }

  [[nodiscard]] std::size_t size() const { return samples_.size(); }
  // Up to `count` values, ending `skip` before the latest.
  [[nodiscard]] std::vector<double> last(std::size_t count, std::size_t skip = 0) const;
  [[nodiscard]] ValueSpread spread(std::size_t count, std::size_t skip = 0) const;
  // Whether the latest `count` values, and all those of the last `seconds`, exceed `bound`.
  [[nodiscard]] bool stays_above(double bound, std::size_t count, double seconds) const;
  // How many values the last `seconds` hold.
  [[nodiscard]] std::size_t count_within(double seconds) const;

 private:
  struct Sample {
    double time;
    double value;
  };
  std::deque<Sample> samples_;
};

// Seconds for each step, from when the steps were logged. Lines that come close together count as one, so
// that neither a burst of buffered output nor the moment of reading looks like a change of pace.
class Pace {
 public:
  void add(double time, std::int64_t step);
  [[nodiscard]] const LatestValues& series() const { return series_; }

 private:
  struct Mark {
    double time;
    std::int64_t step;
  };
  std::optional<Mark> before_;
  std::optional<Mark> latest_;
  double opened_ = 0;  // When the first of the lines that make up `latest_` came.
  LatestValues series_;
};

}  // namespace mndiag::watch
