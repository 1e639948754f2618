#include "results/model/report.hpp"

#include <algorithm>
#include <set>

#include "results/model/host_list.hpp"

namespace mndiag {

void Report::set_failure(Failure cause) {
  failure = std::move(cause);
  status.reset();
  for (auto& host : hosts) {
    host.status.reset();
    host.suspect = false;
    for (auto& device : host.devices) device = {.info = std::move(device.info)};
  }
}

void Report::set_unsaved(Failure cause) {
  if (failure) return notices.push_back(cause.message);
  verdict = {status.value_or(Status::Skip)};
  for (const auto& host : hosts) {
    Verdict::Host& kept = verdict->hosts.emplace_back(
        Verdict::Host{host.name, host.status.value_or(Status::Skip), host.suspect});
    for (const auto& device : host.devices)
      kept.entities.push_back(
          {device.info.id, device.status.value_or(Status::Skip), device.suspect, device.reason});
  }
  set_failure(std::move(cause));
}

Report Report::as_judged() const {
  Report report = *this;
  const auto is_like = [](const HostReport& host, const Verdict::Host& kept) {
    return host.devices.size() == kept.entities.size();
  };
  if (!verdict || !std::ranges::equal(hosts, verdict->hosts, is_like)) return report;
  report.status = verdict->status;
  report.failure.reset();
  report.verdict.reset();
  for (auto kept = verdict->hosts.begin(); auto& host : report.hosts) {
    host.status = kept->status;
    host.suspect = kept->suspect;
    for (auto entity = kept->entities.begin(); auto& device : host.devices) {
      device = {std::move(device.info), entity->status, entity->suspect, entity->reason};
      ++entity;
    }
    ++kept;
  }
  return report;
}

void Report::enter(Finding finding) {
  if (status && finding.severity == Severity::error) {
    status = Status::Fail;
    const std::set<std::string> named(finding.devices.begin(), finding.devices.end());
    const std::set<std::string> on(finding.hosts.begin(), finding.hosts.end());
    const bool fails = finding.convicts();
    const Status outcome = fails ? Status::Fail : Status::Skip;
    for (auto& host : hosts) {
      if (!on.contains(host.name)) continue;
      for (auto& device : host.devices) {
        const bool is_meant = named.empty() || named.contains(device_name(host.name, device.info.id));
        if (!is_meant || device.status == Status::Fail || (device.suspect && !fails)) continue;
        device = {std::move(device.info), outcome, !fails, (fails ? "" : "suspect: ") + finding.message};
      }
      host.status = worst(*host.status, outcome);
      host.suspect =
          host.devices.empty() ? !fails : std::ranges::any_of(host.devices, &DeviceReport::suspect);
    }
  }
  const auto errors_end = std::ranges::find(findings, Severity::warning, &Finding::severity);
  findings.insert(finding.severity == Severity::error ? errors_end : findings.end(), std::move(finding));
}

void Report::name_serial_numbers() {
  Dictionary serials;
  for (const auto& host : hosts) {
    for (const auto& device : host.devices) {
      if (!findings.empty() && !device.info.serial.empty())
        serials[device_name(host.name, device.info.id)] = device.info.serial;
    }
  }
  for (auto& finding : findings) {
    if (finding.scope != Scope::device && finding.scope != Scope::link) continue;
    for (const auto& device : finding.devices) {
      if (serials.contains(device)) finding.serial_numbers[device] = serials[device];
    }
  }
}

int exit_status(std::optional<Status> status, const std::optional<Failure>& failure, bool strict) {
  if (failure) return exit_status(*failure);
  if (!strict || status == Status::Pass) return 0;
  return status == Status::Fail ? 1 : 3;
}

}  // namespace mndiag
