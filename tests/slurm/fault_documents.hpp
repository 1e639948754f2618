// Documents for repair to read, made by the code that makes the real ones.
#pragma once

#include <fmt/format.h>

#include "results/attribution/attribution.hpp"
#include "results/model/text.hpp"
#include "results/rendering/document.hpp"
#include "tests/end_to_end/cpu_runs.hpp"

namespace mndiag::test {

inline std::string hours_ago(int hours) {
  return utc_text(std::chrono::system_clock::now() - std::chrono::hours(hours));
}

// A run on node01 to node04, in which the finding's hosts failed or, for a link, are suspects.
inline Report run_with(Finding finding, Backend backend = Backend::cuda) {
  static int runs = 0;
  Report report{.run = {.id = fmt::format("run-{}", ++runs),
                        .backend = backend,
                        .started = hours_ago(0),
                        .ended = hours_ago(0)},
                .status = Status::Fail,
                .findings = {finding}};
  for (const std::string name : {"node01", "node02", "node03", "node04"}) {
    const Status named = finding.scope <= Scope::host ? Status::Fail : Status::Skip;
    const Status status = std::ranges::count(finding.hosts, name) > 0 ? named : Status::Pass;
    report.hosts.push_back(
        {.name = name, .status = status, .devices = {{.info = {.id = 0}, .status = status}}});
  }
  return report;
}

inline Report run_with_xid(int xid) {
  Finding finding = finding_of_xid(xid);
  finding.scope = Scope::device;  // Even for an NVLink's.
  return run_with(locate(finding, {"node02=0"}, Backend::cuda));
}

inline Report run_with(FaultCode code, Scope scope = Scope::device) {
  Finding finding = locate(finding_of(code, "it broke", scope), {"node02=0"}, Backend::cuda);
  finding.severity = Severity::error;
  return run_with(finding);
}

inline Report cpu_run_with(FaultCode code, const Arguments& hosts = {"node02"}) {
  return run_with(locate(finding_of(code, "it broke"), hosts, {}, Backend::cpu), Backend::cpu);
}

inline attribution::Attribution fallen_gpu() {
  return {.outcome = attribution::JobOutcome::failed,
          .domain = attribution::FaultDomain::gpu,
          .sub_domain = "hardware",
          .nodes = {"node02"},
          .root_cause = attribution::RootCause{.rule = "xid",
                                               .xid = 79,
                                               .host = "node02",
                                               .device = "0000:3b:00",
                                               .time = hours_ago(0),
                                               .message = "Xid 79",
                                               .action = Remedy::reboot}};
}

// What a watch puts a fault down to that no log shows.
inline attribution::Attribution sign_of(const std::string& rule, Remedy action,
                                        attribution::FaultDomain domain) {
  attribution::Attribution attribution = fallen_gpu();
  attribution.domain = domain;
  attribution.root_cause = {
      .rule = rule, .host = "node02", .time = hours_ago(0), .message = rule, .action = action};
  return attribution;
}

inline attribution::Attribution stopped_process() {
  return sign_of("stopped-process", Remedy::restart_job, attribution::FaultDomain::host);
}

inline std::string event_of(const attribution::Attribution& attribution) {
  return fmt::format(R"({{"event": "crash", "time": "{}", "nodes": ["node02"], "attribution": {}}})",
                     hours_ago(0), encode(attribution)) +
         "\n";
}

inline std::string text_of(const Report& report) { return rendering::result_text(report); }
inline std::string text_of(const attribution::Attribution& attribution) { return encode(attribution); }

}  // namespace mndiag::test
