#include "orchestrator/operations/doctor/doctor_report.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "results/model/ranges.hpp"
#include "results/rendering/document.hpp"
#include "results/rendering/table.hpp"

namespace mndiag::doctor {
namespace {

// Gathers values under keys, which stay in the order in which they first came.
class RowGroups {
 public:
  void add(const rendering::Row& key, const std::string& value) {
    const auto [place, is_new] = places_.try_emplace(key, groups.size());
    if (is_new) groups.emplace_back(key, rendering::Row{});
    groups[place->second].second.push_back(value);
  }

  std::vector<std::pair<rendering::Row, rendering::Row>> groups;

 private:
  std::map<rendering::Row, std::size_t> places_;
};

std::vector<Check> by_name(std::vector<Check> checks) {
  std::map<std::string, std::size_t> order;
  for (const auto& check : checks) order.try_emplace(check.name, order.size());
  std::ranges::stable_sort(checks, {}, [&](const Check& check) { return order.at(check.name); });
  return checks;
}

std::string check_rows(const std::vector<Check>& checks, const rendering::Style& style) {
  RowGroups alike;
  for (const auto& check : checks)
    alike.add(
        {check.name, std::string(name_of(check.status)), (check.warning ? "warning: " : "") + check.message},
        check.host);
  // A host that is down would otherwise have a row for each check.
  std::vector<rendering::Row> rows{{"Check", "Hosts", "Status", ""}};
  RowGroups skipped;
  for (const auto& [key, hosts] : alike.groups) {
    if (key[1] == name_of(Status::Skip)) {
      skipped.add({fold_host_names(hosts), key[1], key[2]}, key[0]);
    } else {
      rows.push_back({key[0], fold_host_names(hosts), key[1], key[2]});
    }
  }
  for (const auto& [key, names] : skipped.groups)
    rows.push_back(
        {names.size() == 1 ? names.front() : fmt::format("{} checks", names.size()), key[0], key[1], key[2]});
  return rendering::columns(rows, style);
}

// Commands are not wrapped, so that they can be copied.
std::string fixes_text(const std::vector<Check>& checks) {
  RowGroups alike;
  for (const bool warnings : {false, true}) {
    for (const auto& check : checks) {
      if (!check.next_step.empty() && check.warning == warnings)
        alike.add({check.name, check.next_step}, check.host);
    }
  }
  std::string text =
      alike.groups.empty() ? "" : "\nWhat to do, on the hosts named unless it says otherwise\n";
  for (const auto& [key, hosts] : alike.groups)
    text += fmt::format("  {} ({})\n    {}\n", fold_host_names(hosts), key[0], key[1]);
  return text;
}

}  // namespace

std::string doctor_table(const DoctorResult& result, const rendering::Style& style) {
  const std::vector<Check> checks = by_name(result.checks);
  const std::string warnings = count_of_warnings(result.findings);
  return fmt::format(
      "doctor: {}{}\n{}\n{}{}{}", rendering::coloured(result.status, style),
      warnings.empty() || result.status != Status::Pass ? "" : ", with " + warnings,
      result.backend == Backend::cpu ? "This is for the cpu back end, and says nothing about GPUs.\n" : "",
      check_rows(checks, style), rendering::notices_text(result.notices, style), fixes_text(checks));
}

Json doctor_document(const DoctorResult& result, const std::optional<Failure>& failure) {
  Json document = rendering::document_header("doctor", failure);
  document.update(to_json_value(result));
  if (failure) document["status"] = nullptr;
  return document;
}

Report doctor_report(const DoctorResult& result) {
  Report report{.run = {.id = result.id,
                        .workload = "doctor",
                        .backend = result.backend,
                        .started = result.ended,
                        .ended = result.ended},
                .status = result.status,
                .findings = result.findings,
                .notices = result.notices};
  std::map<std::string, std::size_t> places;
  RowGroups skipped;
  for (const auto& check : result.checks) {
    const auto [place, is_new] = places.try_emplace(check.host, report.hosts.size());
    if (is_new) report.hosts.push_back({check.host, Status::Pass});
    HostReport& host = report.hosts[place->second];
    host.status = worst(*host.status, check.status);
    if (check.status == Status::Skip) skipped.add({check.name, check.message}, check.host);
  }
  for (const auto& [key, hosts] : skipped.groups)
    report.notices.push_back(
        fmt::format("{}: {} was not checked: {}", fold_host_names(hosts), key[0], key[1]));
  return report;
}

}  // namespace mndiag::doctor
