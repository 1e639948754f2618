#include "results/rendering/page.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "results/model/host_list.hpp"
#include "results/model/ranges.hpp"
#include "results/model/text.hpp"
#include "results/rendering/page_parts.hpp"
#include "results/rendering/table.hpp"

namespace mndiag::rendering {
namespace page {
namespace {

constexpr std::string_view style_sheet =
#include "page.css.inc"
    ;

Markup table_row(std::initializer_list<Markup> cells, std::string_view tag = "td") {
  Markup row;
  for (const auto& cell : cells) row += element(tag, {}, cell);
  return block("tr", {}, row);
}

Markup badge(std::optional<Status> status, std::string_view text) {
  return element("b", {{"class", status_class(status)}}, text);
}

Markup bullets(const std::vector<std::string>& texts) {
  std::vector<Markup> items;
  items.reserve(texts.size());
  for (const auto& text : texts) items.push_back(block("li", {}, text));
  return first_few(items, 6, "ul");
}

std::string verdict_word(const Report& report) {
  return report.status ? verdict_text(*report.status, report.findings, {}) : "No verdict";
}

std::string subject(const ResultView& view) {
  const RunInfo& run = view.report.run;
  const baselines::JobSize size = baselines::job_size_of(view.report);
  if (size.hosts == 0) return run.workload;
  if (view.qualification() != nullptr)
    return fmt::format("qualification of {} at level {}", count_of(size.hosts, "host"),
                       view.qualification()->level);
  if (view.kind != "run") return fmt::format("{} on {}", view.kind, count_of(size.hosts, "host"));
  if (view.sweep) return fmt::format("{} sweep of {}", run.workload, count_of(size.hosts, "host"));
  return fmt::format("{} on {} of {}", run.workload, count_of(size.ranks, device_noun(run.backend)),
                     count_of(size.hosts, "host"));
}

Markup banner(const ResultView& view) {
  const Report& report = view.report;
  Markup cautions;
  if (report.run.backend == Backend::cpu)
    cautions += element("mark", {}, "This ran on CPUs, and says nothing about GPUs");
  for (const auto& drill : report.run.drills)
    cautions += element("mark", {}, fmt::format("A drill: {} on {}", name_of(drill.kind), drill.host));
  std::vector<std::string> counts;
  for (const Status status : {Status::Fail, Status::Skip, Status::Pass}) {
    if (const auto count = std::ranges::count(report.hosts, status, &HostReport::status); count > 0)
      counts.push_back(fmt::format("{} {}", count, name_of(status)));
  }
  std::vector<std::string> facts{report.run.started, baselines::context_of(report).model,
                                 view.baseline ? "baseline " + view.baseline->name : ""};
  if (!counts.empty()) facts.insert(facts.begin(), "Hosts: " + join(counts, ", "));
  std::erase(facts, "");
  const bool warns = report.status == Status::Pass && !report.findings.empty();
  return block("header", {{"class", warns ? "warned" : status_class(report.status)}},
               block("h1", {}, element("b", {}, verdict_word(report)) + " " + subject(view)) +
                   block("p", {}, cautions + join(facts, " · ")));
}

Markup next_steps_and_findings(const ResultView& view) {
  std::vector<Markup> rows;
  if (const auto& failure = view.report.failure)
    rows.push_back(table_row(
        {badge(std::nullopt, fmt::format("could not test: {}", name_of(failure->stage))), failure->message}));
  for (const auto& finding : view.report.findings) {
    const bool error = finding.severity == Severity::error;
    rows.push_back(table_row(
        {badge(error ? Status::Fail : Status::Skip, label_of(finding)), message_with_serials(finding)}));
  }
  return bullets(view.next_steps()) +
         (rows.empty() ? Markup() : block("h3", {}, "Because") + first_few(rows, 6, "table"));
}

Markup stages(const Qualification* qualification) {
  if (qualification == nullptr) return {};
  Markup rows;
  for (const auto& stage : qualification->stages)
    rows += table_row({stage.name, badge(stage.status, name_of(stage.status)), stage.reason});
  return block("table", {}, rows) + block("h3", {}, "Covered") + block("p", {}, qualification->covered.text);
}

// Hosts that fared alike share a row.
Markup reason_rows(const ResultView& view) {
  std::map<std::tuple<Status, bool, std::string>, std::vector<std::string>> alike;
  for (std::size_t i = 0; i < view.report.hosts.size(); ++i) {
    const HostReport& host = view.report.hosts[i];
    if (host.status && host.status != Status::Pass)
      alike[{*host.status, !host.suspect, view.reason(i)}].push_back(host.name);
  }
  std::vector<Markup> rows;
  for (const auto& [fate, names] : alike) {
    const auto& [status, cleared, reason] = fate;
    rows.push_back(table_row({badge(status, name_of(status)), fold_host_names(names), reason}));
  }
  return first_few(rows, 6, "table");
}

Markup host_tiles(const ResultView& view) {
  Markup tiles;
  for (std::size_t i = 0; i < view.report.hosts.size(); ++i) {
    const HostReport& host = view.report.hosts[i];
    Markup devices;
    for (const auto& device : host.devices) {
      const std::string tip =
          fmt::format("{} {} {} {}", device_name(host.name, device.info.id), device.info.uuid,
                      device.status ? name_of(*device.status) : "", device.reason);
      devices += element("i", {{"class", status_class(device.status)}, {"title", tip}},
                         device.suspect ? "?" : std::to_string(device.info.id));
    }
    if (devices.empty())
      devices = element("i", {{"class", status_class(host.status)}, {"title", view.reason(i)}}, "–");
    tiles += block("div", {{"class", status_class(host.status)}}, host.name + element("span", {}, devices));
  }
  return tiles.empty() ? tiles : block("div", {{"class", "hosts"}}, tiles);
}

Markup figure_table(const std::vector<Shown>& all) {
  Markup rows;
  for (const auto& series : all) {
    rows += table_row({describe(series.quantity), series.quantity.unit, figure_text(series.own.min),
                       figure_text(series.own.p50), figure_text(series.own.max),
                       series.known != nullptr ? figure_text(series.reference()) : ""});
  }
  if (rows.empty()) return rows;
  return block(
      "details", {},
      element("summary", {}, "The figures as a table") +
          block("table", {},
                table_row({"Figure", "Unit", "Lowest", "Median", "Highest", "Baseline"}, "th") + rows));
}

Markup particulars(const Report& report) {
  const RunInfo& run = report.run;
  Markup rows;
  const auto add = [&](const char* name, const std::string& value) {
    if (!value.empty()) rows += table_row({name, value});
  };
  add("Id", run.id);
  add("Folder", run.dir);
  add("User", run.user);
  add("Time", fmt::format("{} to {}", run.started, run.ended));
  add("Versions", baselines::settings_text(baselines::context_of(report).versions));
  add("Parameters", baselines::settings_text(run.parameters));
  add("Environment", baselines::settings_text(run.environment));
  add("Labels", baselines::settings_text(run.labels));
  for (const auto& waiver : report.coverage.waived)
    add("Waived", fmt::format("{}: {}", waiver.testcase, waiver.reason));
  return block("table", {}, rows);
}

Markup body(const ResultView& view) {
  const std::vector<Shown> all = shown_series(view);
  return banner(view) + block("main", {},
                              section("What to do next", next_steps_and_findings(view)) +
                                  section("Stages", stages(view.qualification())) +
                                  section("Network", fabric_drawing(view.report)) +
                                  section("Heat maps", heat_maps(view, all)) +
                                  section(fmt::format("Each {}", device_noun(view.report.run.backend)),
                                          distributions(view, all)) +
                                  section("Bandwidth against message size", size_curves(view, all)) +
                                  section("Timeline", timeline(view)) +
                                  section("Verdicts", reason_rows(view) + host_tiles(view)) +
                                  section("Notices", bullets(view.report.notices)) +
                                  section("Details", particulars(view.report) + figure_table(all)));
}

}  // namespace
}  // namespace page

std::string page_text(const ResultView& view) {
  const Markup head = Markup::verbatim(R"(<meta charset="utf-8"/>
<meta name="viewport" content="width=device-width, initial-scale=1"/>
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'"/>
)") + block("title", {}, fmt::format("{}: {}", page::verdict_word(view.report), page::subject(view))) +
                      block("style", {}, Markup::verbatim(page::style_sheet));
  return "<!DOCTYPE html>\n" +
         block("html", {{"lang", "en"}}, block("head", {}, head) + block("body", {}, page::body(view)))
             .text();
}

}  // namespace mndiag::rendering
