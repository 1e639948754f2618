#include "results/verdicts/observations.hpp"

#include <fmt/format.h>

#include <map>

#include "results/verdicts/sensors.hpp"
#include "workloads/catalogue/catalogue.hpp"

namespace mndiag::verdicts {
namespace {

Measurement measurement_of(const RunRecords& evidence, int rank, const record::Figure& figure) {
  return {
      figure.testcase, evidence.name(rank), evidence.is_rank(figure.peer) ? evidence.name(figure.peer) : "",
      figure.path,     figure.bytes,        figure.statistic,
      figure.value,    figure.unit};
}

// What the driver said of the GPU during the run, as far as it could.
std::vector<record::Figure> driver_figures(const Subject& subject, const catalogue::WorkloadTraits& traits) {
  const record::Health health =
      subject.has<record::Health>() ? *subject.last<record::Health>() : record::Health{};
  const record::Sensors sensors = mean_sensors(subject);
  std::vector<record::Figure> figures;
  const auto add = [&](bool is_known, const char* name, const char* statistic, auto value, const char* unit) {
    if (is_known) figures.push_back({name, statistic, static_cast<double>(value), unit});
  };
  add(health.max_temperature.has_value(), "temperature", "max", health.max_temperature.value_or(0), "C");
  add(sensors.watts > 0, "power", "mean", sensors.watts, "W");
  add(sensors.sm_mhz > 0, "sm_clock", "mean", sensors.sm_mhz, "MHz");
  add(sensors.memory_mhz > 0, "memory_clock", "mean", sensors.memory_mhz, "MHz");
  if (traits.reports_ecc && subject.has<record::Health>() && subject.info->ecc_enabled == true) {
    add(true, "ecc_corrected", "increase", health.corrected_ecc_errors, "count");
    add(true, "ecc_uncorrectable", "increase", health.uncorrected_ecc_errors, "count");
  }
  if (traits.reports_pcie) {
    add(health.pcie_width > 0, "pcie_width", "min", health.pcie_width, "lanes");
    add(health.pcie_gigatransfers > 0, "pcie_generation", "max",
        pcie_generation_of(health.pcie_gigatransfers), "generation");
    add(health.pcie_replays.has_value(), "pcie_replays", "increase", health.pcie_replays.value_or(0),
        "count");
  }
  return figures;
}

void add_figures(const RunRecords& evidence, const Subject& subject, const Outliers& outliers,
                 Report& report) {
  for (const auto* figure : subject.all<record::Figure>())
    report.measurements.emplace_back(measurement_of(evidence, subject.rank, *figure)).outlier =
        outliers.contains(figure);
  for (const auto& figure : driver_figures(subject, catalogue::traits_of(evidence.plan().workload)))
    report.measurements.push_back(measurement_of(evidence, subject.rank, figure));
}

void add_transfers(const RunRecords& evidence, const Subject& subject, const Outliers& outliers,
                   Report& report) {
  for (const auto* transfer : subject.all<record::Transferred>()) {
    Measurement measurement = measurement_of(evidence, subject.rank, transfer->figure);
    measurement.from_adapter = transfer->from_adapter;
    measurement.to_adapter = transfer->to_adapter;
    if (transfer->retest) measurement.testcase = transfer->figure.testcase + "_retest";
    if (transfer->outcome == TransferOutcome::verified) {
      measurement.outlier = outliers.contains(&transfer->figure);
      report.measurements.push_back(measurement);
      ++report.coverage.measured;
    } else if (transfer->outcome != TransferOutcome::skipped) {
      report.failed_transfers.push_back({measurement.testcase, measurement.from, measurement.to,
                                         std::string(name_of(transfer->outcome)), transfer->detail});
    }
  }
}

std::vector<std::string> notices_of(const RunRecords& evidence) {
  std::map<std::string, Ranks> by_text;
  for (const auto& subject : evidence.subjects()) {
    for (const auto* notice : subject.all<record::Notice>()) {
      Ranks& ranks = by_text[notice->text];
      if (notice->about_run) ranks = evidence.everyone();
      if (ranks.empty() || ranks.back() < subject.rank) ranks.push_back(subject.rank);
    }
  }
  std::vector<std::string> notices;
  for (const auto& [text, ranks] : by_text) {
    const bool everywhere = ranks.size() == evidence.subjects().size();
    notices.push_back(everywhere ? text + "." : fmt::format("{} ({}).", text, evidence.describe(ranks)));
  }
  return notices;
}

}  // namespace

void add_observations(const RunRecords& evidence, const Outliers& outliers, Report& report) {
  report.notices = notices_of(evidence);
  std::set<std::pair<std::string, std::string>> waivers;
  for (const auto& subject : evidence.subjects()) {
    add_transfers(evidence, subject, outliers, report);
    add_figures(evidence, subject, outliers, report);
    report.coverage.planned += evidence.plan().cases_per_device;
    if (const auto* planned = subject.last<record::Planned>()) report.coverage.planned += planned->sent;
    if (const auto* completed = subject.last<record::Completed>())
      report.coverage.measured += completed->cases;
    for (const auto* waived : subject.all<record::Waived>()) {
      if (waivers.emplace(waived->testcase, waived->reason).second)
        report.coverage.waived.push_back({waived->testcase, waived->reason});
      report.coverage.planned -= evidence.plan().counts_transfers() ? 0 : 1;
    }
  }
}

}  // namespace mndiag::verdicts
