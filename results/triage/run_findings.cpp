#include "results/triage/run_findings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "results/localisation/baseline.hpp"
#include "results/model/text.hpp"

namespace mndiag {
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
  if (finding.topic == Topic::nvlink && contains(finding.message, "during the run")) {
    audience.physical.found(std::move(finding));
  } else if (finding.topic == Topic::nccl && finding.kind == FindingKind::prerequisite &&
             contains(finding.message, "sockets")) {
    if (audience.selection != nullptr) audience.selection->found(std::move(finding));
  } else if (finding.topic != Topic::nvlink || finding.severity == Severity::error) {
    // The other warnings about NVLinks repeat what the physical layer reads for itself.
    if (finding.kind == FindingKind::slow && holds_up_a_job(finding, report))
      finding.severity = Severity::error;
    audience.layer.found(std::move(finding));
  }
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

}  // namespace mndiag
