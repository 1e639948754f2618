#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "orchestrator/operations/repair/evidence_readers.hpp"
#include "results/model/report.hpp"
#include "results/model/text.hpp"
#include "results/model/xid.hpp"

namespace mndiag {
namespace {

using Prescription = std::pair<FaultSource, Remedy>;

Prescription prescribe_for_xid(int xid) {
  const XidInfo* info = find_xid(xid);
  if (info == nullptr) return {FaultSource::gpu, Remedy::restart_job};
  static const std::map<std::string_view, Remedy> by_recommendation{
      {"IGNORE", Remedy::restart_job},     {"RESTART_APP", Remedy::restart_job},
      {"RESTART_BM", Remedy::reboot},      {"RESTART_VM", Remedy::reboot},
      {"UPDATE_SWFW", Remedy::reboot},     {"CHECK_MECHANICALS", Remedy::replace},
      {"CONTACT_SUPPORT", Remedy::replace}};
  const auto found = by_recommendation.find(info->action);
  return {info->category == "nvlink" ? FaultSource::fabric : FaultSource::gpu,
          found == by_recommendation.end() ? Remedy::reset_gpu : found->second};
}

Prescription prescribe(const Finding& finding, const HostFault& fault) {
  if (finding.kind == FindingKind::unreachable) return {FaultSource::host, Remedy::reboot};
  const bool between_devices =
      finding.direction || finding.topic == Topic::nvlink || finding.topic == Topic::nccl ||
      (finding.topic != Topic::aborted && fault.workload != "mnubergemm" &&
       (finding.kind == FindingKind::slow || finding.kind == FindingKind::corruption));
  const bool merely_killed = finding.kind == FindingKind::crash && finding.topic == Topic::aborted;
  if (fault.backend == Backend::cpu) {
    if (between_devices) return {FaultSource::fabric, Remedy::reset_link};
    return {FaultSource::host, finding.topic == Topic::aborted ? Remedy::restart_job : Remedy::reboot};
  }
  if (finding.xid) return prescribe_for_xid(*finding.xid);
  if (finding.topic == Topic::xid || contains(finding.message, "the driver lost it"))
    return {FaultSource::gpu, Remedy::reboot};
  if (between_devices) return {FaultSource::fabric, Remedy::reset_link};
  return {FaultSource::gpu, merely_killed ? Remedy::restart_job : Remedy::reset_gpu};
}

std::string objection_to_test(const Json& document) {
  if (!document.at("run").value("drills", Json::array()).empty()) return "the fault was a drill";
  if (const Json failure = document.value("failure", Json()); !failure.is_null())
    return fmt::format("the test could not be carried out ({}), so there is no verdict",
                       failure.value("stage", ""));
  return "";
}

std::string objection_to_finding(const Finding& finding, const Json& host) {
  if (finding.kind == FindingKind::prerequisite) return "it lacks a prerequisite, which no repair supplies";
  const bool convicts = finding.scope == Scope::device || finding.scope == Scope::host;
  return convicts && host.value("status", Json()) == "Fail" ? "" : "it is only a suspect";
}

HostFault fault_of(const Finding& finding, const std::string& name, const Json& host, HostFault fault) {
  fault.host = name;
  fault.message = finding.message;
  if (fault.refusal.empty()) fault.refusal = objection_to_finding(finding, host);
  const auto [source, remedy] = prescribe(finding, fault);
  fault.kinds = {{source, fault.backend == Backend::cuda ? finding.xid : std::nullopt}};
  fault.remedy = remedy;
  fault.is_slowness = finding.kind == FindingKind::slow;
  fault.device_count = host.value("num_entities", 0);
  for (const auto& device : finding.devices) {
    if (fault.backend == Backend::cuda && device.starts_with(name + "="))
      fault.gpus.push_back(device.substr(name.size() + 1));
  }
  return fault;
}

// A sweep may go on for hours after it has judged a host, which it does in the host's last run or, without
// one, in the opening inventory.
std::map<std::string, std::string> ends_of_last_runs(const Json& sweep) {
  std::map<std::string, std::string> ends;
  for (const auto& run : sweep.at("runs")) {
    if (!run.contains("ended")) continue;
    for (const auto& host : run.at("hosts")) ends[host] = run.at("ended");
  }
  return ends;
}

}  // namespace

RepairEvidence evidence_of_test(const Json& document) {
  const Json& run = document.at("run");
  const bool is_sweep = document.at("command") == "sweep";
  auto ends = is_sweep ? ends_of_last_runs(document) : std::map<std::string, std::string>{};
  HostFault common{.evidence = "test " + run.value("id", ""),
                   .time = time_in_document(run.value(is_sweep ? "started" : "ended", "")),
                   .refusal = objection_to_test(document),
                   .workload = run.value("workload", "mnubergemm")};
  read_json_value(run.at("backend"), common.backend);
  std::map<std::string, const Json*> hosts;
  for (const auto& host : document.at("hosts")) hosts[host.at("hostname")] = &host;
  std::vector<Finding> findings;
  read_json_value(document.at("findings"), findings);

  RepairEvidence evidence{.hosts = hosts.size()};
  for (const auto& finding : findings) {
    if (finding.severity != Severity::error) continue;
    for (const auto& name : finding.hosts) {
      if (!hosts.contains(name))
        throw MalformedData(fmt::format("a finding names the unknown host {}", quote(name)));
      evidence.faults.push_back(fault_of(finding, name, *hosts[name], common));
      if (ends.contains(name)) evidence.faults.back().time = time_in_document(ends[name]);
    }
  }
  if (evidence.faults.empty() && !common.refusal.empty()) evidence.faults.push_back(common);
  return evidence;
}

}  // namespace mndiag
