#include "results/baselines/comparison.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "results/baselines/baseline.hpp"
#include "results/model/ranges.hpp"
#include "results/model/text.hpp"

namespace mndiag::baselines {
namespace {

ComparedRun compared_run(const Report& report) {
  return {report.run.id, report.run.workload, report.run.started, report.status, !report.run.drills.empty()};
}

std::string fate_word(std::optional<Status> status, bool suspect) {
  return fmt::format("{}{}", status ? name_of(*status) : "no verdict", suspect ? " (suspect)" : "");
}

// What can be said of a host, by what it is called in a comparison.
Dictionary facts_of(const HostReport& host, Backend backend) {
  Dictionary facts = host.libraries;
  facts["status"] = fate_word(host.status, host.suspect);
  facts["driver"] = host.driver_version;
  std::vector<int> ids;
  std::vector<int> failed;
  for (const auto& [info, status, suspect, reason] : host.devices) {
    const std::string device = fmt::format("{} {}", device_noun(backend), info.id);
    ids.push_back(info.id);
    if (status == Status::Fail) failed.push_back(info.id);
    facts[device + " UUID"] = info.uuid;
    facts[device + " firmware"] = info.firmware;
    if (info.active_nvlinks) facts[device + " NVLinks"] = std::to_string(*info.active_nvlinks);
  }
  facts["devices"] = fold_device_ids(ids);
  facts["failed devices"] = failed.empty() ? "none" : fold_device_ids(failed);
  return facts;
}

std::vector<HostChange> host_changes(const Report& before, const Report& after) {
  std::map<std::string, Dictionary> earlier;
  for (const auto& host : before.hosts) earlier[host.name] = facts_of(host, before.run.backend);
  std::vector<HostChange> found;
  for (const auto& host : after.hosts) {
    auto was = earlier.extract(host.name);
    Dictionary now = facts_of(host, after.run.backend);
    if (!was) {
      found.push_back({host.name, "status", "absent", now["status"]});
      continue;
    }
    for (const auto& [what, value] : now) {
      const std::string& old = was.mapped()[what];
      if (!old.empty() && !value.empty() && old != value) found.push_back({host.name, what, old, value});
    }
  }
  for (auto& [name, facts] : earlier) found.push_back({name, "status", facts["status"], "absent"});
  return found;
}

// The messages hold figures, so findings are told apart by what they are about.
std::vector<Finding> findings_not_in(const Report& other, std::vector<Finding> findings) {
  const auto identity = [](const Finding& f) {
    return std::tuple(f.code, f.severity, f.scope, f.hosts, f.devices, f.xid);
  };
  std::set<decltype(identity({}))> known;
  for (const auto& finding : other.findings) known.insert(identity(finding));
  std::erase_if(findings, [&](const Finding& finding) { return known.contains(identity(finding)); });
  return findings;
}

SpeedChange speed_change(double speed, double tolerance) {
  if (speed < 1 - tolerance) return SpeedChange::slower;
  return speed > 1 / (1 - tolerance) ? SpeedChange::faster : SpeedChange::same;
}

// A device, and for transfers which end of them it was.
using DeviceRole = std::pair<std::string, std::optional<Direction>>;

FigureChange figure_change(const Quantity& quantity, const DeviceRole& role, double before, double after,
                           double tolerance) {
  return {quantity,
          role.first,
          role.second,
          before,
          after,
          before > 0 ? std::optional(100 * (after / before - 1)) : std::nullopt,
          speed_change(quantity.speed(after, before), tolerance)};
}

std::map<DeviceRole, double> medians_by_device(const Series& series) {
  std::map<DeviceRole, std::vector<double>> values;
  for (const auto* m : series.measurements) {
    values[{m->from, m->to.empty() ? std::nullopt : std::optional(Direction::send)}].push_back(m->value);
    if (!m->to.empty()) values[{m->to, Direction::receive}].push_back(m->value);
  }
  std::map<DeviceRole, double> medians;
  for (auto& [device, some] : values) medians[device] = distribution_of(std::move(some)).p50;
  return medians;
}

void compare_series(const Series& before, const Series& after, Comparison& result) {
  const Quantity& quantity = after.quantity;
  const double old_median = before.distribution().p50;
  const double new_median = after.distribution().p50;
  result.figures.push_back(figure_change(quantity, {}, old_median, new_median, result.tolerance));
  if (quantity.is_collective()) return;
  const auto earlier = medians_by_device(before);
  for (const auto& [device, value] : medians_by_device(after)) {
    if (!earlier.contains(device)) continue;
    const FigureChange change = figure_change(quantity, device, earlier.at(device), value, result.tolerance);
    const double beside_the_rest =
        quantity.speed(value, earlier.at(device)) / quantity.speed(new_median, old_median);
    if (change.speed != SpeedChange::same &&
        speed_change(beside_the_rest, result.tolerance) != SpeedChange::same)
      result.devices.push_back(change);
  }
}

void compare_figures(const Report& before, const Report& after, Comparison& result) {
  std::map<Quantity, Series> earlier;
  for (auto& series : series_of(before)) {
    if (series.quantity.is_judged()) earlier[series.quantity] = series;
  }
  for (const auto& series : series_of(after)) {
    if (const auto was = earlier.extract(series.quantity)) {
      compare_series(was.mapped(), series, result);
    } else if (series.quantity.is_judged()) {
      result.figures.push_back({.quantity = series.quantity, .after = series.distribution().p50});
    }
  }
  for (const auto& [quantity, series] : earlier)
    result.figures.push_back({.quantity = quantity, .before = series.distribution().p50});
  std::ranges::stable_sort(result.devices, {},
                           [](const FigureChange& c) { return c.quantity.speed(*c.after, *c.before); });
}

std::string paths_of(const Report& report) {
  std::set<std::string> paths;
  for (const auto& measurement : report.measurements) {
    if (measurement.path != Path::unknown) paths.emplace(name_of(measurement.path));
  }
  return join({paths.begin(), paths.end()}, ", ");
}

}  // namespace

Comparison compare_runs(const Report& before, const Report& after, std::optional<double> tolerance) {
  Comparison result{.before = compared_run(before),
                    .after = compared_run(after),
                    .tolerance = tolerance.value_or(default_tolerance(after.run.backend)),
                    .mismatches = mismatches(context_of(before), context_of(after)),
                    .changes = changes(context_of(before), context_of(after)),
                    .hosts = host_changes(before, after),
                    .new_findings = findings_not_in(before, after.findings),
                    .gone_findings = findings_not_in(after, before.findings)};
  if (job_size_of(before) != job_size_of(after))
    result.mismatches.push_back({"rank count", describe(job_size_of(before)), describe(job_size_of(after))});
  if (const Difference path{"path", paths_of(before), paths_of(after)};
      !path.before.empty() && !path.after.empty() && path.before != path.after)
    result.mismatches.push_back(path);
  result.comparable = result.mismatches.empty();
  compare_figures(before, after, result);
  return result;
}

}  // namespace mndiag::baselines
