// A run's measurements, sorted into those that can be compared with each other.
#pragma once

#include <compare>

#include "results/model/host_list.hpp"
#include "results/model/report.hpp"

namespace mndiag::baselines {

// What is measured, without where.
struct Quantity {
  std::string testcase;
  std::string statistic;
  Path path = Path::unknown;
  std::uint64_t bytes = 0;
  std::string unit;
  MNDIAG_FIELDS(testcase, statistic, path, bytes, unit)
  auto operator<=>(const Quantity&) const = default;

  [[nodiscard]] bool is_time() const { return unit == "ns" || unit == "us"; }
  // Of a collective of the whole job, which is measured over a range of sizes.
  [[nodiscard]] bool is_collective() const { return statistic == "busbw"; }
  // Whether a baseline judges it. The others restate these, are too noisy, or are no measure of speed.
  [[nodiscard]] bool is_judged() const;
  // How fast `value` is beside `reference`: below 1 is slower, for a time as for a rate.
  [[nodiscard]] double speed(double value, double reference) const;
};

Quantity quantity_of(const Measurement& measurement);
// "all_reduce of 4 MiB over rdma".
std::string describe(const Quantity& quantity);
// "512 B", "1.5 KiB", "4 MiB".
std::string size_text(std::uint64_t bytes);

// The percentiles are by nearest rank.
struct Distribution {
  std::int64_t samples = 0;
  double min = 0;
  double p1 = 0;
  double p5 = 0;
  double p50 = 0;
  double p95 = 0;
  double p99 = 0;
  double max = 0;
  double spread = 0;  // The median distance from p50, as a share of it, scaled to a standard deviation.
  MNDIAG_FIELDS(samples, min, p1, p5, p50, p95, p99, max, spread)
};

// There must be a value.
Distribution distribution_of(std::vector<double> values);

struct Series {
  Quantity quantity;
  std::vector<const Measurement*> measurements;

  [[nodiscard]] Distribution distribution() const;
};

// In order of appearance, without single samples, retests and rack summaries. They point into the report.
std::vector<Series> series_of(const Report& report);

}  // namespace mndiag::baselines
