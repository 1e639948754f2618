#include "results/triage/run_findings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "results/localisation/baseline.hpp"
#include "results/model/ranges.hpp"
#include "results/model/text.hpp"
#include "results/triage/nccl_choices.hpp"

namespace mndiag::triage {
namespace {

// TCP's rate wanders with whatever else the hosts do.
bool holds_up_a_job(const Finding& finding, const Report& report) {
  const std::set<std::string> devices(finding.devices.begin(), finding.devices.end());
  std::map<Path, std::vector<double>> slow;
  std::map<Path, std::vector<double>> normal;
  for (const auto& figure : report.measurements) {
    if (figure.to.empty() || figure.unit != "GB/s") continue;
    if (!figure.outlier) normal[figure.path].push_back(figure.value);
    if (figure.outlier && (devices.contains(figure.from) || devices.contains(figure.to)))
      slow[figure.path].push_back(figure.value);
  }
  return std::ranges::any_of(slow, [&](const auto& entry) {
    const auto& [path, rates] = entry;
    const double least_share = report.run.backend == Backend::cpu ? 0.7 : 0.9;
    return normal[path].empty() ||
           localisation::median(rates) < least_share * localisation::median(normal[path]);
  });
}

void route(Finding finding, const Report& report, const RunAudience& audience) {
  finding.limit.reset();  // It is of the run's workload, which the triage's result does not name.
  // Each run sees only some of the paths.
  if (finding.code == FaultCode::threshold_unused) return;
  if (finding.code == FaultCode::socket_fallback) {
    finding.next_step = fmt::format("{}: {}", fold_host_names(finding.hosts), socket_advice);
    if (audience.selection != nullptr) audience.selection->adopt(std::move(finding));
    return;
  }
  const FaultSign sign = row_of(finding.code).sign;
  if (sign == FaultSign::speed && holds_up_a_job(finding, report))
    finding.severity = audience.layer.criteria().severity_of(finding.code, Severity::error);
  (sign == FaultSign::state ? audience.physical : audience.layer).adopt(std::move(finding));
}

}  // namespace

bool hand_over_findings(const Report& report, const std::string& what, const RunAudience& audience) {
  if (report.failure) {
    audience.layer.missed(fmt::format("{} could not be run: {}", what, report.failure->message));
    return false;
  }
  for (const auto& finding : report.findings) route(finding, report, audience);
  for (const auto& host : report.hosts) {
    for (const auto& device : host.devices) {
      if (device.status == Status::Skip && !device.suspect)
        audience.layer.missed(fmt::format("{} did not finish: {}", what, device.reason), host.name);
    }
  }
  return true;
}

double median_rate(const Report& report) {
  std::vector<double> rates;
  for (const auto& figure : report.measurements) {
    if (figure.unit == "GB/s") rates.push_back(figure.value);
  }
  return rates.empty() ? 0 : localisation::median(rates);
}

}  // namespace mndiag::triage
