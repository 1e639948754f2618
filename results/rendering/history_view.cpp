#include "results/rendering/history_view.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "results/model/host_list.hpp"
#include "results/model/ranges.hpp"
#include "results/model/text.hpp"
#include "results/rendering/document.hpp"
#include "results/rendering/table.hpp"

namespace mndiag::rendering {
namespace {

// Nothing if there are no items.
template <class Item, class MakeRow>
std::string history_section(std::string_view title, Row heading, const std::vector<Item>& items,
                            const Style& style, const MakeRow& row_of) {
  std::vector<Row> rows{std::move(heading)};
  std::ranges::transform(items, std::back_inserter(rows), row_of);
  return items.empty() ? "" : fmt::format("\n{}\n{}", title, columns(rows, style, 2));
}

template <class Past>
std::string test_name(const Past& past) {
  return past.workload + (past.backend == "cpu" ? " (cpu)" : "") + (past.drill ? " drill" : "");
}

Row past_run_row(const PastRun& run) {
  return {run.id, run.kind, test_name(run), std::to_string(run.num_hosts),
          run.status.value_or(fmt::format("no verdict: {}", run.failure_stage.value_or("")))};
}

Row past_verdict_row(const PastVerdict& verdict) {
  const std::string place = verdict.device ? device_name(verdict.hostname, *verdict.device) + " " : "";
  const std::string code = verdict.reason_code ? *verdict.reason_code + ": " : "";
  return {verdict.run, place + test_name(verdict), verdict.status.value_or("none"), code + verdict.reason};
}

Row gpu_stay_row(const GpuStay& stay) {
  return {stay.uuid, device_name(stay.hostname, stay.device), std::to_string(stay.failures),
          fmt::format("{} to {}", stay.first_seen.substr(0, 10), stay.last_seen.substr(0, 10))};
}

Row trend_row(const Trend& trend) {
  constexpr std::size_t most_shown = 6;
  std::vector<std::string> recent;
  for (std::size_t i = trend.values.size() - std::min(trend.values.size(), most_shown);
       i < trend.values.size(); ++i)
    recent.push_back(figure_text(trend.values[i]));
  return {trend.quantity, trend.unit,
          trend.change_percent ? fmt::format("{:+.0f}%", *trend.change_percent) : "", join(recent, " ")};
}

Row decay_row(const Decay& decay) {
  Row row = trend_row(decay.trend);
  row.insert(row.begin(), device_name(decay.hostname, decay.device));
  return row;
}

Row past_finding_row(const PastFinding& finding) {
  return {finding.time.substr(0, 10), finding.code + (finding.severity == "warning" ? " (warning)" : ""),
          finding.serial.value_or(""), finding.message};
}

Row past_diagnosis_row(const PastDiagnosis& diagnosis) {
  return {diagnosis.time, diagnosis.hostname + (diagnosis.responsible ? "" : " (suspect)"),
          fmt::format("{}: {}", diagnosis.job, diagnosis.summary)};
}

Row offender_row(const RepeatOffender& offender) {
  return {offender.uuid.value_or(offender.hostname), std::to_string(offender.failures),
          offender.time.substr(0, 10), offender.reason};
}

// Hosts that fared alike share a row.
std::string tallies_text(const std::vector<HostTally>& tallies, const Style& style) {
  std::map<Row, std::vector<std::string>> alike;
  for (const auto& tally : tallies) {
    alike[{tally.status, tally.time.substr(0, 10), std::to_string(tally.passed), std::to_string(tally.failed),
           std::to_string(tally.skipped)}]
        .push_back(tally.hostname);
  }
  return history_section("Hosts", {"Latest", "On", "Passed", "Failed", "Skipped", ""},
                         std::vector(alike.begin(), alike.end()), style, [](const auto& hosts) {
                           Row row = hosts.first;
                           row.push_back(fold_host_names(hosts.second));
                           return row;
                         });
}

}  // namespace

Json history_document(const HistoryView& view) {
  Json document = document_header("history");
  document.update(to_json_value(view));
  return document;
}

std::string history_table(const HistoryView& view, const Style& style) {
  const std::string sections =
      history_section("Repeat offenders", {"", "Failures", "Last", ""}, view.repeat_offenders, style,
                      offender_row) +
      history_section("Getting slower", {"Device", "", "Unit", "Change", "Oldest to newest"}, view.decay,
                      style, decay_row) +
      tallies_text(view.hosts, style) +
      history_section("Findings, newest first", {"On", "Code", "Serial", ""}, view.findings, style,
                      past_finding_row) +
      history_section("Runs and sweeps, newest first", {"Id", "", "Test", "Hosts", "Status"}, view.runs,
                      style, past_run_row) +
      history_section("Verdicts, newest first", {"Run", "Test", "Status", ""}, view.verdicts, style,
                      past_verdict_row) +
      history_section("Trends", {"", "Unit", "Change", "Oldest to newest"}, view.trends, style, trend_row) +
      history_section("GPUs", {"UUID", "Place", "Failures", "Seen"}, view.gpus, style, gpu_stay_row) +
      history_section("Failed jobs", {"Time", "Host", ""}, view.diagnoses, style, past_diagnosis_row);
  const std::string subject = printable(view.host.value_or(view.gpu.value_or("all hosts")));
  return fmt::format("History of {}{}\n", subject, sections.empty() ? ": nothing is recorded." : "") +
         sections + notices_text(view.notices, style);
}

}  // namespace mndiag::rendering
