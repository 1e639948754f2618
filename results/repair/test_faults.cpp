// The faults in what mndiag's own tests found.
#include <fmt/format.h>

#include "results/model/host_list.hpp"
#include "results/model/text.hpp"
#include "results/rendering/document_reader.hpp"
#include "results/rendering/old_findings.hpp"
#include "results/repair/fault_readers.hpp"

namespace mndiag::repair {
namespace {

struct TestedHost {
  bool has_failed = false;
  int device_count = 0;
};
using TestedHosts = std::map<std::string, TestedHost>;

std::string objection_to_failure(const Json& document) {
  const Json failure = document.value("failure", Json());
  if (failure.is_null()) return "";
  return fmt::format("the test could not be carried out ({}), so there is no verdict",
                     failure.value("stage", ""));
}

std::string objection_to_finding(const Finding& finding, const TestedHost& host) {
  if (finding.kind == FindingKind::prerequisite) return "it lacks a prerequisite, which no repair supplies";
  if (!finding.parts.empty()) return "the fault is in the network, which no repair of a host mends";
  return finding.convicts() && host.has_failed ? "" : "it is only a suspect";
}

HostFault fault_of(const Finding& finding, const std::string& name, const TestedHost& host, HostFault fault) {
  fault.host = name;
  fault.message = finding.message;
  if (fault.refusal.empty()) fault.refusal = objection_to_finding(finding, host);
  if (needs_a_person(finding.remedy)) fault.leave_to_a_person(finding.next_step);
  fault.nvlinks_expected = finding.nvlinks_expected.value_or(0);
  fault.kinds = {
      {source_of(finding.part), fault.backend == Backend::cuda ? finding.xid : std::nullopt, finding.code}};
  // --fail-on can make an error of an Xid that calls for nothing.
  fault.remedy = std::max(finding.remedy, Remedy::restart_job);
  fault.is_slowness = row_of(finding.code).sign == FaultSign::speed;
  if (finding.limit) fault.limits = {*finding.limit};
  if (finding.port) {
    fault.device = finding.port->substr(0, finding.port->find(':'));
    if (finding.code == FaultCode::port_down) fault.ports = {*finding.port};
  }
  fault.device_count = host.device_count;
  for (const auto& device : finding.devices) {
    if (fault.backend == Backend::cuda && device.starts_with(name + "="))
      fault.gpus.push_back(device.substr(name.size() + 1));
  }
  return fault;
}

RepairEvidence evidence_of_findings(const std::vector<Finding>& findings, const TestedHosts& hosts,
                                    const HostFault& common) {
  RepairEvidence evidence{.hosts = hosts.size()};
  for (const auto& finding : findings) {
    if (finding.severity != Severity::error) continue;
    for (const auto& name : finding.hosts) {
      if (!hosts.contains(name))
        throw MalformedData(fmt::format("a finding names the unknown host {}", quote(name)));
      evidence.faults.push_back(fault_of(finding, name, hosts.at(name), common));
    }
  }
  if (evidence.faults.empty() && !common.refusal.empty()) evidence.faults.push_back(common);
  return evidence;
}

// A sweep may go on for hours after it has judged a host, which it does in the host's last run or, without
// one, in the opening inventory.
void date_by_last_runs(const Json& sweep, std::vector<HostFault>& faults) {
  Dictionary ends;
  for (const auto& run : sweep.at("runs")) {
    if (!run.contains("ended")) continue;
    for (const auto& host : run.at("hosts")) ends[host] = run.at("ended");
  }
  for (auto& fault : faults) {
    if (ends.contains(fault.host)) fault.time = time_in_document(ends.at(fault.host));
  }
}

}  // namespace

RepairEvidence evidence_of_test(const Json& document) {
  const RunInfo run = rendering::run_info_from_json(document.at("run"));
  const bool is_sweep = document.at("command") != "run";
  HostFault common{.evidence = "test " + run.id,
                   .time = time_in_document(is_sweep ? run.started : run.ended),
                   .refusal = run.drills.empty() ? objection_to_failure(document) : "the fault was a drill",
                   .workload = run.workload,
                   .backend = run.backend,
                   .parameters = run.parameters};
  std::erase_if(common.parameters, [](const auto& parameter) { return !sets_the_load(parameter.first); });
  TestedHosts hosts;
  for (const auto& host : document.at("hosts"))
    hosts[host.at("hostname")] = {host.value("status", Json()) == "Fail", host.value("num_entities", 0)};
  RepairEvidence evidence =
      evidence_of_findings(rendering::findings_from_json(document.at("findings"), run), hosts, common);
  if (is_sweep) date_by_last_runs(document, evidence.faults);
  return evidence;
}

RepairEvidence evidence_of_triage(const Json& document) {
  Report report = rendering::report_from_triage(document);
  TestedHosts hosts;
  for (const auto& host : report.hosts)
    hosts[host.name] = {host.status == Status::Fail, static_cast<int>(host.devices.size())};
  // A saved log may name hosts that were not examined.
  for (const auto& finding : report.findings) {
    for (const auto& host : finding.hosts) hosts.try_emplace(host);
  }
  return evidence_of_findings(report.findings, hosts,
                              {.evidence = "triage " + report.run.id,
                               .time = time_in_document(report.run.ended),
                               .refusal = objection_to_failure(document),
                               .backend = report.run.backend});
}

RepairEvidence evidence_of_doctor(const Json& document) {
  if (!document.contains("findings"))
    return {{{.refusal = "an older mndiag's doctor names no fault; run doctor again"}}};
  RunInfo run;
  read_json_value(document.at("backend"), run.backend);
  TestedHosts hosts;
  for (const auto& check : document.at("checks"))
    hosts[check.at("host")].has_failed |= check.at("status") == "Fail";
  return evidence_of_findings(rendering::findings_from_json(document.at("findings"), run), hosts,
                              {.evidence = "doctor " + document.value("id", ""),
                               .time = time_in_document(document.value("ended", "")),
                               .refusal = objection_to_failure(document),
                               .backend = run.backend});
}

}  // namespace mndiag::repair
