#include "results/rendering/result_view.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "results/model/text.hpp"
#include "results/rendering/csv.hpp"
#include "results/rendering/document.hpp"
#include "results/rendering/junit.hpp"
#include "results/rendering/page.hpp"
#include "results/rendering/prometheus.hpp"
#include "results/rendering/table.hpp"

namespace mndiag::rendering {
namespace {

// The sweep has the last word: it may have judged a host by comparing groups, or cleared it of a suspicion.
void take_devices(const HostReport& tested, const SweepHost& verdict, HostReport& host) {
  host = tested;
  host.status = verdict.status;
  host.suspect = verdict.suspect;
  if (tested.status == verdict.status && tested.suspect == verdict.suspect) return;
  for (auto& device : host.devices) device = {device.info, verdict.status, verdict.suspect, verdict.reason};
}

// Each stage has the driver's figures, which are told apart by the workload's name.
void take_stages(const Qualification& qualification, const std::vector<Report>& runs, Report& all) {
  all.hosts = qualification.hosts;
  std::set<std::string> waived;
  for (const auto& run : runs) {
    for (Measurement measurement : run.measurements) {
      if (measurement.unit == "W" || measurement.unit == "MHz" || measurement.unit == "C")
        measurement.testcase = fmt::format("{}_{}", run.run.workload, measurement.testcase);
      all.measurements.push_back(measurement);
    }
    std::ranges::copy(run.failed_transfers, std::back_inserter(all.failed_transfers));
    std::ranges::copy_if(run.coverage.waived, std::back_inserter(all.coverage.waived),
                         [&](const Waiver& waiver) { return waived.insert(waiver.testcase).second; });
  }
}

}  // namespace

std::string ResultView::reason(std::size_t host) const {
  if (sweep) return sweep->hosts.at(host).reason;
  const auto& devices = report.hosts.at(host).devices;
  const auto first = std::ranges::find(devices, report.hosts[host].status, &DeviceReport::status);
  if (first != devices.end()) return first->reason;
  const auto cause = std::ranges::find_if(report.findings, [&](const Finding& finding) {
    return finding.severity == Severity::error &&
           std::ranges::count(finding.hosts, report.hosts[host].name) > 0;
  });
  return cause == report.findings.end() ? "" : cause->message;
}

std::vector<std::string> ResultView::next_steps() const {
  std::vector<std::string> steps;
  if (report.failure) {
    steps.push_back(report.failure->next_step);
    for (const auto& problem : report.failure->problems) steps.push_back(problem.next_step);
  } else {
    steps = sweep ? sweep_next_steps(*sweep) : steps_after(report);
  }
  std::set<std::string> seen{""};
  std::erase_if(steps, [&](const std::string& step) { return !seen.insert(step).second; });
  return steps;
}

ResultView view_of(const SweepReport& sweep, const std::vector<Report>& runs) {
  ResultView view{.report = {sweep.run, sweep.status, sweep.failure, sweep.findings, sweep.notices},
                  .sweep = sweep,
                  .timeline = timeline_of(sweep.run, runs)};
  Report& all = view.report;
  // Of its groups' maps, the largest that shows a fault.
  const auto merit = [](const Report& run) {
    return std::pair(
        std::ranges::any_of(run.findings, [](const Finding& finding) { return !finding.parts.empty(); }),
        run.topology.cables.size());
  };
  if (!runs.empty()) all.topology = std::ranges::max_element(runs, {}, merit)->topology;
  if (sweep.qualification) {
    take_stages(*sweep.qualification, runs, all);
    return view;
  }
  std::map<std::string, std::size_t> numbers;
  for (const auto& host : sweep.hosts) {
    numbers[host.hostname] = all.hosts.size();
    all.hosts.push_back({host.hostname, host.status, host.suspect});
  }
  for (const auto& run : runs) {
    std::set<std::string> decided;
    for (const auto& host : run.hosts) {
      const auto number = numbers.find(host.name);
      if (number == numbers.end() || sweep.hosts[number->second].run != run.run.id) continue;
      take_devices(host, sweep.hosts[number->second], all.hosts[number->second]);
      decided.insert(host.name);
    }
    const auto keep = [&](const auto& some, auto& kept) {
      std::ranges::copy_if(some, std::back_inserter(kept),
                           [&](const auto& one) { return decided.contains(host_of(one.from)); });
    };
    keep(run.measurements, all.measurements);
    keep(run.failed_transfers, all.failed_transfers);
  }
  return view;
}

Format parse_format(std::string_view name) {
  if (const auto format = named<Format>(lower_case(trim(name)))) return *format;
  throw_usage(fmt::format("there is no format {}", quote(name)),
              fmt::format("The formats are {}.", value_names(Format{})));
}

void render(const ResultView& view, Format format, const Style& style, const TextSink& sink) {
  // The other formats show an unsaved verdict as they do a sweep's: the hosts have theirs beside the failure.
  if (view.report.verdict && format != Format::table && format != Format::json) {
    ResultView judged = view;
    judged.report.hosts = view.report.as_judged().hosts;
    judged.report.verdict.reset();
    return render(judged, format, style, sink);
  }

  switch (format) {
    case Format::table:
      return sink(view.sweep ? sweep_table(*view.sweep, style) : result_table(view.report, style));
    case Format::json:
      return view.sweep ? sink(document_text(sweep_document(*view.sweep))) : write_result(view.report, sink);
    case Format::junit: return sink(junit_text(view));
    case Format::prometheus: return sink(prometheus_text(view));
    case Format::csv: return write_csv(view, sink);
    case Format::html: return sink(page_text(view));
  }
}

std::string render(const ResultView& view, Format format, const Style& style) {
  std::string text;
  render(view, format, style, [&](std::string_view piece) { text += piece; });
  return text;
}

}  // namespace mndiag::rendering
