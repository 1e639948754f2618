// What runs say about hosts.
#include <fmt/format.h>

#include <algorithm>

#include "results/baselines/series.hpp"
#include "results/sweep/roster.hpp"
#include "workloads/catalogue/catalogue.hpp"

namespace mndiag::sweep {
namespace {

bool convicts_host(const Finding& finding, const std::string& host) {
  return finding.convicts() && std::ranges::count(finding.hosts, host) > 0;
}

// In the words of its first device that fared as it did.
std::string reason_of(const HostReport& host) {
  const auto device = std::ranges::find(host.devices, host.status, &DeviceReport::status);
  return device == host.devices.end() ? "" : device->reason;
}

rendering::SweepHost failed_in(const Report& report, const HostReport& host) {
  const auto cause = std::ranges::find_if(
      report.findings, [&](const Finding& finding) { return convicts_host(finding, host.name); });
  return verdict_from(cause != report.findings.end() ? *cause : Finding{.message = reason_of(host)},
                      Status::Fail, report.run.id);
}

// The errors of a run that ended in a failure. Where the head lost its hosts or was told to stop, processes
// and hosts may have dropped out for that very reason.
std::vector<Finding> errors_before_failure(const Report& report) {
  const Stage stage = report.failure->stage;
  const bool was_cut_off = stage == Stage::connection || stage == Stage::signal;
  std::vector<Finding> errors;
  std::ranges::copy_if(report.findings, std::back_inserter(errors), [&](const Finding& finding) {
    const bool may_follow = finding.topic == Topic::aborted || !finding.is_traced();
    return finding.severity == Severity::error && !(was_cut_off && may_follow);
  });
  return errors;
}

std::size_t devices_listed(const Report& report, const std::string& name) {
  const auto host = std::ranges::find(report.hosts, name, &HostReport::name);
  return host == report.hosts.end() ? 0 : host->devices.size();
}

Finding conviction(const Finding& suspicion, const std::string& host, bool uses_network, Backend backend) {
  std::vector<std::string> devices;
  std::ranges::copy_if(suspicion.devices, std::back_inserter(devices),
                       [&](const std::string& device) { return host_of(device) == host; });
  Finding finding = finding_on_path(
      suspicion.code,
      "it fails with different partners, which pass without it; at first: " + suspicion.message,
      uses_network ? Path::unknown : Path::memory, Scope::host);
  finding.severity = Severity::error;
  finding.limit = suspicion.limit;
  return locate(std::move(finding), {host}, std::move(devices), backend);
}

void replace_verdict(rendering::SweepHost& old, rendering::SweepHost verdict) {
  verdict.hostname = old.hostname;
  verdict.attempts = old.attempts;
  old = std::move(verdict);
}

}  // namespace

void Roster::record(const Group& group, const Report& report) {
  backend_ = report.run.backend;
  uses_network_ = !catalogue::traits_of(report.run.workload).is_local;
  const Members all = release(group);
  const bool learnt = report.failure ? record_failure(all, report) : record_verdicts(all, report);
  // What ended the run may have gone since, as a foreign process does, or it may show at the next inventory.
  constexpr int most_fruitless_runs = 2;
  for (const auto& host : report.hosts) {
    Host& member = hosts_[places_.at(host.name)];
    if (learnt || member.state == State::passed || member.state == State::settled) continue;
    if (++member.fruitless_runs < most_fruitless_runs) continue;
    settle(places_.at(host.name), {.reason_code = "incomplete",
                                   .reason = reason_of(host),
                                   .next_step = "Read the run with 'mndiag show " + report.run.id + "'.",
                                   .run = report.run.id});
  }
  seat(all);
}

void Roster::give_back(const Group& group, const Report& report) {
  const Members all = release(group);
  salvage(all, report);
  seat(all);
}

bool Roster::salvage(const Members& group, const Report& report) {
  const std::vector<Finding> errors = errors_before_failure(report);
  record_findings(group, errors, report.run.id);
  bool has_culprit = false;
  for (const auto& host : report.hosts) {
    const auto cause = std::ranges::find_if(
        errors, [&](const Finding& finding) { return convicts_host(finding, host.name); });
    if (cause == errors.end()) continue;
    settle(places_.at(host.name), verdict_from(*cause, Status::Fail, report.run.id));
    has_culprit = true;
  }
  return has_culprit;
}

bool Roster::record_failure(const Members& group, const Report& report) {
  const Failure& failure = *report.failure;
  // The others were then only cut short.
  if (salvage(group, report) && failure.hosts.empty()) return true;
  const Members named = failure.hosts.empty() ? group : members(failure.hosts);
  rendering::SweepHost verdict = set_aside_for({failure.stage, "", failure.message, failure.next_step});
  verdict.run = report.run.id;
  if (failure.stage == Stage::launch || failure.stage == Stage::timeout) {
    // It may be anyone's doing, but not a partner's if a host that has just failed is named too.
    const auto has_failed = [this](std::size_t host) { return hosts_[host].verdict.status == Status::Fail; };
    if (std::ranges::none_of(named, has_failed)) doubt(group, named, verdict);
    return true;
  }
  for (const std::size_t place : named) {
    Host& host = hosts_[place];
    if (host.verdict.status == Status::Fail) continue;
    const auto problem = std::ranges::find(failure.problems, host.verdict.hostname, &Problem::host);
    const bool has_problem = problem != failure.problems.end();
    const bool lacks_devices = has_problem && problem->stage == Stage::inventory &&
                               devices_listed(report, host.verdict.hostname) < host.devices_passed;
    // A partner that has become busy or unreachable keeps its Pass, but not one that is left with a stuck
    // process or with fewer devices.
    if (host.state == State::passed && failure.stage != Stage::cleanup && !lacks_devices) {
      host.state = failure.hosts.empty() ? State::passed : State::settled;
      continue;
    }
    settle(place, has_problem ? set_aside_for(*problem) : verdict);
  }
  return true;
}

bool Roster::record_verdicts(const Members& group, const Report& report) {
  bool learnt = record_findings(group, report.findings, report.run.id);
  for (const auto& host : report.hosts) {
    const std::size_t place = places_.at(host.name);
    if (host.status == Status::Fail) settle(place, failed_in(report, host));
    learnt |= host.status == Status::Fail;
    const State state = hosts_[place].state;
    if (host.status == Status::Pass && (state == State::waiting || state == State::in_doubt))
      settle(place, {.status = Status::Pass, .run = report.run.id}, State::passed);
    if (host.status == Status::Pass) hosts_[place].devices_passed = host.devices.size();
  }
  return learnt;
}

bool Roster::record_findings(const Members& group, const std::vector<Finding>& findings,
                             const std::string& run) {
  bool learnt = false;
  for (const auto& finding : findings) {
    if (finding.severity == Severity::warning || finding.scope <= Scope::host) {
      if (std::ranges::count(findings_, finding.message, &Finding::message) == 0)
        findings_.push_back(finding);
    } else {
      record_suspicion(group, finding, run);
      learnt |= !finding.hosts.empty();
    }
  }
  return learnt;
}

void Roster::record_suspicion(const Members& group, const Finding& finding, const std::string& run) {
  const Members named = members(finding.hosts);
  const auto count = [&](auto condition) {
    return std::ranges::count_if(named, [&](std::size_t host) { return condition(hosts_[host]); });
  };
  const bool is_retest =
      count([&](const Host& host) { return host.verdict.suspect && host.verdict.run != run; }) > 0;
  if (!is_retest) suspicions_.push_back(finding);
  const rendering::SweepHost verdict = verdict_from(finding, Status::Skip, run);
  if (named.size() > 1 && finding.scope != Scope::rack && finding.parts.empty()) {
    doubt(group, named, verdict);
    // Pairs would all be slow too if the group was so for a common reason.
    for (const std::size_t host : named) hosts_[host].may_pair &= finding.kind != FindingKind::slow;
    return;
  }
  if (is_retest) suspicions_.push_back(finding);
  for (const std::size_t host : named) settle(host, verdict);
}

void Roster::doubt(const Members& group, const Members& named, const rendering::SweepHost& verdict) {
  const auto unproven = [this](std::size_t host) { return hosts_[host].verdict.status != Status::Pass; };
  const bool beside_proven = group.size() > 1 && std::ranges::count_if(group, unproven) == 1;
  const bool only_partners = std::ranges::none_of(named, unproven);
  for (const std::size_t place : named) {
    Host& host = hosts_[place];
    if (only_partners) host.state = State::settled;  // It is no partner for others any more.
    if (host.state == State::passed || host.state == State::settled || host.verdict.run == verdict.run)
      continue;
    if (host.doubts++ == 0) host.common = group;
    std::erase_if(host.common, [&](std::size_t other) { return other == place || !group.contains(other); });
    host.may_pair = host.doubts == 1;
    host.tried_with_proven |= beside_proven;
    host.failed_with_proven |= beside_proven && verdict.suspect;
    settle(place, verdict, State::in_doubt);
  }
}

void Roster::settle(std::size_t host, rendering::SweepHost verdict, State state) {
  replace_verdict(hosts_[host].verdict, std::move(verdict));
  hosts_[host].state = state;
}

void Roster::conclude(const rendering::SweepHost& untested, std::vector<rendering::SweepHost>& hosts,
                      std::vector<Finding>& findings) const {
  std::vector<rendering::SweepHost> verdicts;
  for (const auto& host : hosts_) {
    verdicts.push_back(host.verdict);
    if (host.state == State::waiting) replace_verdict(verdicts.back(), untested);
  }
  std::ranges::copy(findings_, std::back_inserter(findings));
  for (const auto& suspicion : suspicions_) resolve(suspicion, verdicts, findings);
  std::ranges::move(verdicts, std::back_inserter(hosts));
}

// A suspicion is dropped only for a culprit. That each host passes elsewhere does not undo what was seen.
void Roster::resolve(const Finding& suspicion, std::vector<rendering::SweepHost>& hosts,
                     std::vector<Finding>& findings) const {
  const Members named = members(suspicion.hosts);
  const auto any = [&](auto condition) { return std::ranges::any_of(named, condition); };
  // If all of them fail again, the cause may be something that they share.
  const bool one_is_clear =
      any([&](std::size_t host) { return hosts_[host].verdict.status == Status::Pass; });
  for (const std::size_t host : named) {
    if (!one_is_clear || !hosts_[host].failed_with_proven || !hosts_[host].common.empty() ||
        hosts_[host].state != State::in_doubt || hosts[host].status == Status::Fail)
      continue;
    findings.push_back(conviction(suspicion, hosts[host].hostname, uses_network_, backend_));
    replace_verdict(hosts[host], verdict_from(findings.back(), Status::Fail, ""));
  }
  const bool explained = any([&](std::size_t host) { return hosts[host].status == Status::Fail; });
  const bool narrowed =
      any([&](std::size_t host) { return hosts_[host].state == State::in_doubt && hosts_[host].doubts > 1; });
  const bool all_accounted_for =
      !any([&](std::size_t host) { return hosts[host].status == Status::Skip && hosts[host].suspect; });
  if (!explained || !all_accounted_for) findings.push_back(suspicion);
  for (const std::size_t host : named) {
    if (explained || hosts[host].suspect || (narrowed && hosts[host].status == Status::Pass)) continue;
    replace_verdict(hosts[host], verdict_from(suspicion, Status::Skip, ""));
  }
}

}  // namespace mndiag::sweep
