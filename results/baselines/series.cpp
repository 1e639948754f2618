#include "results/baselines/series.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

namespace mndiag::baselines {

bool Quantity::is_judged() const {
  if (unit == "GFLOP/s") return statistic == "median";  // The pulsed rate depends on the peers too.
  return is_collective() ||
         ((unit == "GB/s" || unit == "ns") && (statistic == "median" || statistic == "mean"));
}

double Quantity::speed(double value, double reference) const {
  if (is_time()) std::swap(value, reference);
  return reference > 0 ? value / reference : 1;
}

Quantity quantity_of(const Measurement& measurement) {
  return {measurement.testcase, measurement.statistic, measurement.path, measurement.bytes, measurement.unit};
}

std::string describe(const Quantity& quantity) {
  std::string text = quantity.testcase;
  if (quantity.bytes > 0) text += " of " + size_text(quantity.bytes);
  if (quantity.path != Path::unknown) text += fmt::format(" over {}", name_of(quantity.path));
  return text;
}

std::string size_text(std::uint64_t bytes) {
  constexpr std::array units{"B", "KiB", "MiB", "GiB"};
  auto size = static_cast<double>(bytes);
  std::size_t unit = 0;
  for (; size >= 1024 && unit + 1 < units.size(); ++unit) size /= 1024;
  return size >= 100 ? fmt::format("{:.0f} {}", size, units.at(unit))
                     : fmt::format("{:.3g} {}", size, units.at(unit));
}

Distribution distribution_of(std::vector<double> values) {
  const auto percentile = [&](std::size_t percent) {
    return values.at(std::min(values.size() - 1, values.size() * percent / 100));
  };
  std::ranges::sort(values);
  Distribution result{std::ssize(values), percentile(0),  percentile(1),  percentile(5),
                      percentile(50),     percentile(95), percentile(99), percentile(100)};
  for (double& value : values) value = std::abs(value - result.p50);
  std::ranges::sort(values);
  constexpr double to_standard_deviation = 1.4826;
  if (result.p50 > 0) result.spread = to_standard_deviation * percentile(50) / result.p50;
  return result;
}

Distribution Series::distribution() const {
  std::vector<double> values;
  values.reserve(measurements.size());
  for (const auto* measurement : measurements) values.push_back(measurement->value);
  return distribution_of(std::move(values));
}

std::vector<Series> series_of(const Report& report) {
  std::vector<Series> all;
  std::map<Quantity, std::size_t> positions;
  for (const auto& measurement : report.measurements) {
    if (measurement.statistic == "sample" || measurement.statistic == "rack_median" ||
        measurement.testcase.text().ends_with("_retest") || !std::isfinite(measurement.value))
      continue;
    const auto [position, is_new] = positions.try_emplace(quantity_of(measurement), all.size());
    if (is_new) all.push_back({position->first});
    all[position->second].measurements.push_back(&measurement);
  }
  return all;
}

}  // namespace mndiag::baselines
