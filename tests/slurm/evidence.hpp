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
  return run_with(
      {.hosts = {"node02"}, .devices = {"node02=0"}, .message = "an Xid", .topic = Topic::xid, .xid = xid});
}

inline Report cpu_run_with(FindingKind kind, const Arguments& hosts = {"node02"}) {
  return run_with({.kind = kind,
                   .hosts = hosts,
                   .message = "it broke",
                   .topic = kind == FindingKind::corruption ? Topic::data : Topic::aborted},
                  Backend::cpu);
}

inline Attribution fallen_gpu() {
  return {.outcome = JobOutcome::failed,
          .domain = FaultDomain::gpu,
          .sub_domain = "hardware",
          .nodes = {"node02"},
          .root_cause = RootCause{.rule = "xid",
                                  .xid = 79,
                                  .host = "node02",
                                  .device = "0000:3b:00",
                                  .time = hours_ago(0),
                                  .message = "Xid 79",
                                  .action = "reboot"}};
}

// What a watch puts a fault down to that no log shows.
inline Attribution sign_of(const std::string& rule, const std::string& action, FaultDomain domain) {
  Attribution attribution = fallen_gpu();
  attribution.domain = domain;
  attribution.root_cause = {
      .rule = rule, .host = "node02", .time = hours_ago(0), .message = rule, .action = action};
  return attribution;
}

inline Attribution stopped_process() { return sign_of("stopped-process", "restart-job", FaultDomain::host); }

inline std::string event_of(const Attribution& attribution) {
  return fmt::format(R"({{"event": "crash", "time": "{}", "nodes": ["node02"], "attribution": {}}})",
                     hours_ago(0), encode(attribution)) +
         "\n";
}

inline std::string text_of(const Report& report) { return result_text(report); }
inline std::string text_of(const Attribution& attribution) { return encode(attribution); }

}  // namespace mndiag::test
