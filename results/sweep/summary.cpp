#include "results/sweep/summary.hpp"

#include <algorithm>

#include "results/sweep/census.hpp"

namespace mndiag::sweep {

void add_notices(const std::vector<std::string>& more, std::vector<std::string>& notices) {
  for (const auto& notice : more) {
    if (std::ranges::count(notices, notice) == 0) notices.push_back(notice);
  }
}

void add_slow_groups(std::vector<Finding> slow_groups, const Criteria& criteria,
                     rendering::SweepReport& report) {
  std::map<std::string, const Finding*> by_host;
  for (auto& finding : slow_groups) {
    finding = criteria.weighed(std::move(finding));
    if (finding.severity != Severity::error) continue;
    for (const auto& host : finding.hosts) by_host[host] = &finding;
  }
  for (auto& host : report.hosts) {
    if (host.status != Status::Pass || !by_host.contains(host.hostname)) continue;
    rendering::SweepHost suspect = verdict_from(*by_host.at(host.hostname), Status::Skip, "");
    suspect.hostname = host.hostname;
    suspect.attempts = host.attempts;
    host = std::move(suspect);
  }
  std::ranges::move(slow_groups, std::back_inserter(report.findings));
}

void sum_up(const std::vector<HostChoice>& listed, rendering::SweepReport& report) {
  std::map<std::string, std::size_t> places;
  for (const auto& host : listed) places.emplace(host.name, places.size());
  std::ranges::sort(report.hosts, {},
                    [&](const rendering::SweepHost& host) { return places.at(host.hostname); });
  std::ranges::stable_sort(report.findings, {}, &Finding::severity);

  const auto count = [&](Status status) {
    return static_cast<int>(std::ranges::count(report.hosts, status, &rendering::SweepHost::status));
  };
  rendering::SweepSummary& summary = report.summary;
  summary.passed = count(Status::Pass);
  summary.skipped = count(Status::Skip);
  summary.failed = count(Status::Fail);
  summary.coverage_percent = 100.0 * summary.passed / static_cast<double>(report.hosts.size());
  if (report.failure) return;
  if (summary.failed > 0 || std::ranges::count(report.findings, Severity::error, &Finding::severity) > 0) {
    report.status = Status::Fail;
  } else {
    const bool covered = summary.passed > 0 && summary.coverage_percent >= summary.min_coverage_percent;
    report.status = covered ? Status::Pass : Status::Skip;
  }
}

}  // namespace mndiag::sweep
