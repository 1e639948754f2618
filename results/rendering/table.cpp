#include "results/rendering/table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "results/model/ranges.hpp"
#include "results/model/text.hpp"
#include "results/rendering/figures.hpp"
#include "results/rendering/heat_map.hpp"

namespace mndiag::rendering {
namespace {

constexpr std::size_t most_listed = 12;

std::string heading(const Report& report, const Style& style) {
  std::size_t devices = 0;
  for (const auto& host : report.hosts) devices += host.devices.size();
  const RunInfo& run = report.run;
  std::string text = fmt::format(
      "{} on {} of {}: {}\n", printable(run.workload), count_of(devices, device_noun(run.backend)),
      count_of(report.hosts.size(), "host"), verdict_text(*report.status, report.findings, style));
  if (run.backend == Backend::cpu) text += "This ran on CPUs, and says nothing about GPUs.\n";
  for (const auto& drill : run.drills) {
    text += fmt::format("This was a drill: {} on {}={}.\n", name_of(drill.kind), printable(drill.host),
                        drill.device.value_or(0));
  }
  return text;
}

std::string waivers_text(const Coverage& coverage, const Style& style) {
  std::map<std::string, std::vector<std::string>> cases_by_reason;
  for (const auto& waiver : coverage.waived) cases_by_reason[waiver.reason].push_back(waiver.testcase);
  std::string text = coverage.waived.empty() ? "" : "\nWaived\n";
  for (const auto& [reason, cases] : cases_by_reason) {
    text += paragraph(
        "  - ",
        fmt::format("{}: {}", cases.size() > 2 ? count_of(cases.size(), "test case") : join(cases, ", "),
                    reason),
        style);
  }
  return text;
}

std::string and_more(std::size_t total) {
  return total > most_listed ? fmt::format("  and {} more, which --json lists\n", total - most_listed) : "";
}

}  // namespace

std::string verdict_rows(const Report& report, const Style& style) {
  struct Fate {
    int order;
    Status status;
    std::string reason;
    auto operator<=>(const Fate&) const = default;
  };
  std::map<std::pair<Fate, std::string>, std::vector<std::string>> hosts_by_row;
  for (const auto& host : report.hosts) {
    std::map<Fate, std::vector<int>> ids_by_fate;
    for (const auto& device : host.devices) {
      const int order = device.status == Status::Fail   ? 0
                        : device.suspect                ? 1
                        : device.status == Status::Skip ? 2
                                                        : 3;
      // The findings below give the reasons for the first two in full.
      const std::string reason = order == 0 ? "" : order == 1 ? "suspect" : device.reason;
      ids_by_fate[{order, *device.status, reason}].push_back(device.info.id);
    }
    for (const auto& [fate, ids] : ids_by_fate)
      hosts_by_row[{fate, ids.front() < 0 ? "" : fold_device_ids(ids)}].push_back(host.name);
  }
  std::vector<Row> rows{{"Hosts", fmt::format("{}s", device_noun(report.run.backend)), "Status", ""}};
  for (const auto& [row, hosts] : hosts_by_row) {
    rows.push_back(
        {fold_host_names(hosts), row.second, std::string(name_of(row.first.status)), row.first.reason});
  }
  return "\n" + columns(rows, style);
}

std::vector<std::string> steps_after(const Report& report) {
  if (!report.run.drills.empty())
    return {"Nothing needs repair for a drill. Run again without --drill for a real verdict."};
  std::vector<std::string> steps = next_steps_of(report.findings, report.run.backend);
  const bool skipped = std::ranges::any_of(report.hosts, [](const HostReport& host) {
    return std::ranges::any_of(
        host.devices, [](const auto& device) { return device.status == Status::Skip && !device.suspect; });
  });
  if (skipped)
    steps.emplace_back(
        "The skipped devices have no verdict: run again on them once the cause is out of the way.");
  if (steps.empty()) steps.emplace_back("Nothing to do.");
  return steps;
}

std::string verdict_text(Status status, const std::vector<Finding>& findings, const Style& style) {
  const std::string warnings = status == Status::Pass ? count_of_warnings(findings) : "";
  return coloured(status, style) + (warnings.empty() ? "" : ", with " + warnings);
}

std::string label_of(const Finding& finding) {
  return fmt::format("{}{}", name_of(finding.code),
                     finding.severity == Severity::warning ? " (warning)" : "");
}

std::string findings_text(const std::vector<Finding>& findings, const Style& style) {
  std::vector<Row> rows;
  for (std::size_t i = 0; i < std::min(findings.size(), most_listed); ++i) {
    const Finding& finding = findings[i];
    rows.push_back({label_of(finding), message_with_serials(finding)});
  }
  return rows.empty() ? "" : "\nFindings\n" + columns(rows, style, 2) + and_more(findings.size());
}

std::string notices_text(const std::vector<std::string>& notices, const Style& style) {
  std::string text = notices.empty() ? "" : "\nNotices\n";
  for (const auto& notice : notices) text += paragraph("  - ", notice, style);
  return text;
}

std::string next_steps_text(const std::vector<std::string>& steps, const Style& style) {
  std::string text;
  std::set<std::string> seen;
  for (const auto& step : steps) {
    if (!step.empty() && seen.insert(step).second && seen.size() <= most_listed)
      text += paragraph("  - ", step, style);
  }
  return text.empty() ? "" : "\nWhat to do next\n" + text + and_more(seen.size());
}

std::string failure_text(const Failure& failure, const Style& style, bool has_verdict) {
  if (failure.stage == Stage::usage) {
    return paragraph("mndiag: ", failure.message, style) + paragraph("", failure.next_step, style);
  }
  std::map<std::pair<Stage, std::string>, std::vector<std::string>> hosts_by_problem;
  std::vector<std::string> steps;
  for (const auto& problem : failure.problems) {
    auto& hosts = hosts_by_problem[{problem.stage, problem.message}];
    if (!problem.host.empty()) hosts.push_back(problem.host);
    steps.push_back(problem.next_step);
  }
  std::vector<Row> rows;
  for (const auto& [problem, hosts] : hosts_by_problem) {
    rows.push_back({std::string(name_of(problem.first)),
                    (hosts.empty() ? "" : fold_host_names(hosts) + ": ") + problem.second});
  }
  return (has_verdict ? "mndiag reached a verdict, but could not save it.\n\n"
                      : "mndiag could not finish, so there is no verdict.\n\n") +
         columns(rows, style, 2) + next_steps_text(steps, style);
}

std::string result_table(const Report& report, const Style& style) {
  if (const Report judged = report.verdict ? report.as_judged() : Report{}; judged.status && report.failure)
    return result_table(judged, style) + "\n" + failure_text(*report.failure, style, true);
  const std::string details =
      findings_text(report.findings, style) + notices_text(report.notices, style) +
      (report.run.dir.empty() ? "" : fmt::format("\nRun folder: {}\n", printable(report.run.dir)));
  if (report.failure)
    return (details.empty() ? "" : details.substr(1) + "\n") + failure_text(*report.failure, style);
  return heading(report, style) + verdict_rows(report, style) + figures_text(report, style) +
         heat_map_text(report, style) + waivers_text(report.coverage, style) + details +
         next_steps_text(steps_after(report), style);
}

}  // namespace mndiag::rendering
