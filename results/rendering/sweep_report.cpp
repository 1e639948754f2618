#include "results/rendering/sweep_report.hpp"

#include <fmt/format.h>

#include <cmath>
#include <map>
#include <utility>

#include "results/model/ranges.hpp"
#include "results/model/text.hpp"
#include "results/rendering/document.hpp"
#include "results/rendering/document_reader.hpp"
#include "results/rendering/old_findings.hpp"
#include "results/rendering/table.hpp"

namespace mndiag::rendering {
namespace {

std::string sweep_heading(const SweepReport& sweep, const Style& style) {
  const SweepSummary& summary = sweep.summary;
  const std::string hosts = count_of(sweep.hosts.size(), "host");
  std::string text = fmt::format(
      "{}: {}\n{} Pass, {} Skip, {} Fail, in {}.",
      sweep.qualification
          ? fmt::format("Qualification of {} at level {}", hosts, printable(sweep.qualification->level))
          : fmt::format("Sweep of {} with {}", hosts, printable(sweep.run.workload)),
      sweep.status || sweep.verdict
          ? verdict_text(sweep.status ? *sweep.status : sweep.verdict->status, sweep.findings, style)
          : "unfinished",
      summary.passed, summary.skipped, summary.failed, count_of(sweep.runs.size(), "run"));
  if (summary.skipped > 0 && sweep.status.value_or(Status::Fail) != Status::Fail) {
    text += fmt::format(" {:g}% passed, and {:g}% must.", std::floor(summary.coverage_percent * 100) / 100,
                        summary.min_coverage_percent);
  }
  text += "\n";
  if (sweep.run.backend == Backend::cpu) text += "This ran on CPUs, and says nothing about GPUs.\n";
  for (const auto& drill : sweep.run.drills)
    text += fmt::format("This was a drill: {} on {}.\n", name_of(drill.kind), printable(drill.host));
  return text;
}

// A host whose devices are unknown gets its row as if it had one.
std::string qualified_device_rows(const SweepReport& sweep, const Style& style) {
  Report report{.run = sweep.run, .hosts = sweep.qualification->hosts};
  for (std::size_t i = 0; i < report.hosts.size(); ++i) {
    const SweepHost& host = sweep.hosts.at(i);
    if (report.hosts[i].devices.empty())
      report.hosts[i].devices.push_back({{.id = -1}, host.status, host.suspect, host.reason});
  }
  return verdict_rows(report, style) + stages_text(*sweep.qualification, style);
}

std::string sweep_host_rows(const SweepReport& sweep, const Style& style) {
  if (sweep.qualification) return qualified_device_rows(sweep, style);
  std::vector<Row> rows{{"Hosts", "Status", ""}};
  for (const Status status : {Status::Fail, Status::Skip, Status::Pass}) {
    std::map<std::string, std::vector<std::string>> hosts_by_reason;
    for (const auto& host : sweep.hosts) {
      if (host.status != status) continue;
      // The findings below give the reasons for a Fail and a suspicion in full.
      const std::string detail = status == Status::Skip && !host.suspect ? ": " + host.reason : "";
      hosts_by_reason[host.reason_code.value_or("") + detail].push_back(host.hostname);
    }
    for (const auto& [reason, hosts] : hosts_by_reason)
      rows.push_back({fold_host_names(hosts), std::string(name_of(status)), reason});
  }
  return "\n" + columns(rows, style);
}

}  // namespace

void SweepReport::set_unsaved(Failure cause) {
  if (failure) return notices.push_back(cause.message);
  verdict = {std::exchange(status, std::nullopt).value_or(Status::Skip)};
  for (const auto& host : hosts) verdict->hosts.push_back({host.hostname, host.status, host.suspect});
  failure = std::move(cause);
}

Json sweep_document(const SweepReport& sweep) {
  Json document = document_header(sweep.command(), sweep.failure);
  Json members = to_json_value(sweep);
  members.erase("failure");
  members["run"]["parameters"] = parameters_json(sweep.run.parameters);
  Json qualification = std::move(members["qualification"]);
  members.erase("qualification");
  document.update(members);
  if (!sweep.qualification) return document;

  qualification.erase("hosts");
  document.update(qualification);
  const Json hosts = hosts_json({.run = sweep.run, .hosts = sweep.qualification->hosts});
  for (std::size_t i = 0; i < hosts.size(); ++i) document["hosts"].at(i).update(hosts[i]);
  return document;
}

SweepReport read_sweep_document(const Json& document) {
  try {
    Json members = document;
    members.erase("run");
    SweepReport sweep{.run = run_info_from_json(document.at("run"))};
    read_json_value(members, sweep);
    sweep.findings = findings_from_json(document.value("findings", Json::array()), sweep.run);
    if (document.value("command", "") == "qualify") {
      members.erase("hosts");
      read_json_value(members, sweep.qualification.emplace());
      for (const auto& host : document.value("hosts", Json::array())) {
        const HostReport& read = sweep.qualification->hosts.emplace_back(host_from_json(host));
        if (!has_every_verdict(read)) throw MalformedData("a host or a device has no status");
      }
    }
    if (!sweep.status && !sweep.failure) throw MalformedData("it has neither a status nor a failure");
    return sweep;
  } catch (const Json::exception& error) {
    throw MalformedData(error.what());
  }
}

std::vector<std::string> sweep_next_steps(const SweepReport& sweep) {
  std::vector<std::string> steps;
  if (!sweep.run.drills.empty())
    steps.emplace_back(
        fmt::format("Nothing needs repair for a drill. {} again without --drill for a real verdict.",
                    sweep.qualification ? "Qualify" : "Sweep"));
  std::vector<Finding> real = sweep.findings;
  std::erase_if(real, [&](const Finding& finding) {
    return std::ranges::any_of(sweep.run.drills, [&](const Drill& drill) {
      return std::ranges::count(finding.hosts, drill.host) > 0;
    });
  });
  std::ranges::move(next_steps_of(real, sweep.run.backend), std::back_inserter(steps));
  for (const auto& host : sweep.hosts) {
    if (host.status == Status::Skip && !host.suspect) steps.push_back(host.next_step);
  }
  if (sweep.qualification && sweep.summary.failed > 0 && sweep.run.drills.empty())
    steps.push_back(
        fmt::format("For the vendor, 'mndiag export {} --archive FILE' packs the evidence.", sweep.run.id));
  if (steps.empty() && sweep.status == Status::Pass) steps.emplace_back("Nothing to do.");
  return steps;
}

std::string sweep_table(const SweepReport& sweep, const Style& style) {
  std::string failure = sweep.failure ? failure_text(*sweep.failure, style, sweep.verdict.has_value()) : "";
  if (sweep.hosts.empty()) return failure;
  return sweep_heading(sweep, style) + sweep_host_rows(sweep, style) + findings_text(sweep.findings, style) +
         notices_text(sweep.notices, style) +
         fmt::format("\n{}: {}\n", sweep.qualification ? "Folder" : "Sweep folder",
                     printable(sweep.run.dir)) +
         next_steps_text(sweep_next_steps(sweep), style) + (failure.empty() ? "" : "\n" + failure);
}

}  // namespace mndiag::rendering
