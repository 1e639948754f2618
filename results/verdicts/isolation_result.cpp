#include "results/verdicts/isolation_result.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <utility>

#include "results/model/host_list.hpp"
#include "results/model/text.hpp"

namespace mndiag::verdicts {
namespace {

bool is_open_question(const Finding& finding) {
  return finding.severity == Severity::error && finding.scope == Scope::ambiguous && !finding.devices.empty();
}

void explain_nothing_found(const localisation::Isolation& found, Report& report) {
  const bool all_passed =
      !found.any_failed && (found.cleared.size() == report.hosts.size() || report.hosts.size() == 2);
  for (auto& finding : report.findings) {
    if (!is_open_question(finding)) continue;
    finding.message +=
        all_passed ? ". Every smaller group passed: the fault appears only at full scale, between hosts "
                     "that were not paired, or now and then"
                   : ". Smaller groups did not single out a host either";
    finding.next_step = fmt::format(
        "{}: {}", describe_devices(finding.devices, report.run.backend),
        all_passed ? "Try every pair with '--run mnnvbandwidth -p gpuPairs=all', and look at the switches "
                     "that all share."
                   : "Look at what all these hosts share: the switches, the driver and the configuration.");
  }
}

void clear_of_suspicion(HostReport& host) {
  host.suspect = false;
  for (auto& device : host.devices) {
    if (std::exchange(device.suspect, false))
      device.reason = "cut short by a fault that isolation traced elsewhere";
  }
}

Finding finding_about(const localisation::HostGroup& group, FaultCode symptom, const Report& report) {
  std::vector<std::string> devices;
  for (const std::size_t number : group) {
    const HostReport& host = report.hosts.at(number);
    for (const auto& device : host.devices) devices.push_back(device_name(host.name, device.info.id));
  }
  Finding finding = group.size() == 1
                        ? finding_on_path(symptom, "every group with it fails, and those without it pass",
                                          Path::unknown, Scope::host)
                        : finding_on_path(symptom, "they fail together, and each passes with another host",
                                          Path::unknown, Scope::link);
  finding.severity = Severity::error;
  return locate(std::move(finding), devices, report.run.backend);
}

}  // namespace

bool is_stuck_in_start_up(const Report& report) {
  return report.failure && report.failure->stage == Stage::launch && report.failure->hosts.size() > 1;
}

bool needs_isolation(const Report& report) {
  if (!report.topology.empty()) return false;  // Its small groups would fail a host for its switch.
  const bool names_no_culprit = report.status == Status::Fail &&
                                std::ranges::any_of(report.findings, is_open_question) &&
                                std::ranges::none_of(report.findings, [](const Finding& finding) {
                                  return finding.convicts() && row_of(finding.code).sign == FaultSign::event;
                                });
  return report.hosts.size() > 1 && (names_no_culprit || is_stuck_in_start_up(report));
}

void apply_isolation(const IsolationResult& isolation, const Criteria& criteria, Report& report) {
  const localisation::Isolation& found = isolation.found;
  report.notices.push_back(fmt::format("Isolation took {} and {}, which have the label isolates={}.",
                                       count_of(found.rounds, "round"), count_of(isolation.runs, "run"),
                                       report.run.id));
  if (found.culprits.empty() && found.links.empty() && isolation.named.empty())
    return explain_nothing_found(found, report);

  const auto question = std::ranges::find_if(report.findings, is_open_question);
  const FaultCode symptom = question == report.findings.end() ? FaultCode::hang : question->code;
  const auto is_named = [&](std::size_t host) {
    return std::ranges::any_of(isolation.named, [&](const Finding& finding) {
      return finding.hosts.at(0) == report.hosts.at(host).name;
    });
  };
  for (std::size_t host = 0; host < report.hosts.size(); ++host) {
    if (found.cleared.contains(host) || found.culprits.contains(host) || is_named(host) ||
        report.hosts.size() == 2)
      clear_of_suspicion(report.hosts[host]);
  }
  if (std::ranges::none_of(report.hosts, &HostReport::suspect))
    std::erase_if(report.findings, is_open_question);
  for (const auto& finding : isolation.named) {
    if (std::ranges::none_of(report.findings, std::bind_front(&Finding::is_same_as, finding)))
      report.enter(finding);
  }
  for (const std::size_t host : found.culprits) {
    if (!is_named(host)) report.enter(criteria.weighed(finding_about({host}, symptom, report)));
  }
  for (const auto& pair : found.links) report.enter(criteria.weighed(finding_about(pair, symptom, report)));
}

}  // namespace mndiag::verdicts
