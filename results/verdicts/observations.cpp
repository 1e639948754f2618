#include "results/verdicts/observations.hpp"

#include <fmt/format.h>

#include <map>

namespace mndiag::verdicts {
namespace {

Measurement measurement_of(const RunRecords& evidence, int rank, const record::Figure& figure) {
  return {
      figure.testcase, evidence.name(rank), evidence.is_rank(figure.peer) ? evidence.name(figure.peer) : "",
      figure.path,     figure.bytes,        figure.statistic,
      figure.value,    figure.unit};
}

void add_figures(const RunRecords& evidence, const Subject& subject, const Outliers& outliers,
                 Report& report) {
  for (const auto* figure : subject.all<record::Figure>())
    report.measurements.emplace_back(measurement_of(evidence, subject.rank, *figure)).outlier =
        outliers.contains(figure);
  if (const auto* health = subject.last<record::Health>(); health != nullptr && health->max_temperature) {
    report.measurements.push_back(measurement_of(
        evidence, subject.rank, {"temperature", "max", static_cast<double>(*health->max_temperature), "C"}));
  }
}

void add_transfers(const RunRecords& evidence, const Subject& subject, const Outliers& outliers,
                   Report& report) {
  for (const auto* transfer : subject.all<record::Transferred>()) {
    Measurement measurement = measurement_of(evidence, subject.rank, transfer->figure);
    if (transfer->retest) measurement.testcase += "_retest";
    if (transfer->outcome == TransferOutcome::verified) {
      measurement.outlier = outliers.contains(&transfer->figure);
      report.measurements.push_back(std::move(measurement));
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
  for (const auto& subject : evidence.subjects()) {
    add_transfers(evidence, subject, outliers, report);
    add_figures(evidence, subject, outliers, report);
    report.coverage.planned += evidence.plan().cases_per_device;
    if (const auto* planned = subject.last<record::Planned>()) report.coverage.planned += planned->sent;
    if (const auto* completed = subject.last<record::Completed>())
      report.coverage.measured += completed->cases;
    for (const auto* waived : subject.all<record::Waived>())
      report.coverage.waived.push_back({waived->testcase, waived->reason});
  }
}

}  // namespace mndiag::verdicts
