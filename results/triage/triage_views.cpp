#include "results/triage/triage_views.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "results/model/text.hpp"
#include "results/rendering/document.hpp"
#include "results/rendering/table.hpp"
#include "results/triage/gpu_nic.hpp"

namespace mndiag::triage {
namespace {

std::string section(std::string_view title, const std::vector<std::string>& items,
                    const rendering::Style& style) {
  std::string text = items.empty() ? "" : fmt::format("\n{}\n", title);
  for (const auto& item : items) text += rendering::paragraph("  - ", item, style);
  return text;
}

std::string verdict_line(const TriageResult& result, const std::vector<Finding>& findings,
                         const rendering::Style& style) {
  if (!result.status) return "What triage had found by then:\n";
  const std::string status = rendering::coloured(*result.status, style);
  if (result.first_bad_layer)
    return fmt::format("triage: {}. The first bad layer is {}.\n", status, *result.first_bad_layer);
  const std::string warnings = count_of_warnings(findings);
  return fmt::format("triage: {}{}. No {}layer is bad.\n", status,
                     warnings.empty() ? "" : ", with " + warnings,
                     result.status == Status::Pass ? "" : "checked ");
}

std::string layer_rows(const TriageResult& result, const rendering::Style& style) {
  std::vector<rendering::Row> rows{{"Layer", "Status", ""}};
  for (const auto& layer : result.layers)
    rows.push_back({layer.name, std::string(name_of(layer.status)), layer.reason});
  return "\n" + rendering::columns(rows, style);
}

std::string changes_text(const TriageResult& result, const rendering::Style& style) {
  if (result.baseline.empty()) return "";
  std::vector<std::string> items;
  for (const auto& change : result.changes) items.push_back(baselines::describe({change}));
  if (items.empty()) items.emplace_back("No change was seen.");
  return section("Changed since the baseline " + printable(result.baseline), items, style);
}

rendering::Row pci_cells(std::string name, const std::string& what, const PciDevice* device) {
  rendering::Row row{std::move(name), "", "", "", what};
  if (device == nullptr) return row;
  row[1] = device->address;
  row[2] = device->numa_node ? std::to_string(*device->numa_node) : "";
  if (const auto& link = device->link) {
    row[3] = fmt::format("{} x{} of {} x{}", pcie_generation(link->gigatransfers), link->width,
                         pcie_generation(link->max_gigatransfers), link->max_width);
  }
  return row;
}

std::string distances_text(const HostFacts& host, const rendering::Style& style) {
  std::vector<rendering::Row> rows{{""}};
  for (const auto& port : host.hardware.rdma_ports) rows[0].push_back(port.name());
  for (const auto* gpu : host.gpus()) {
    rendering::Row& row = rows.emplace_back(rendering::Row{fmt::format("GPU {}", gpu->id)});
    for (const auto& port : host.hardware.rdma_ports)
      row.emplace_back(name_of(distance_between(host.hardware, gpu->pci_bus_id, port)));
  }
  return rows.size() > 1 && rows[0].size() > 1 ? "\n" + rendering::columns(rows, style, 2) : "";
}

}  // namespace

Json triage_document(const TriageResult& result) {
  Json document = rendering::document_header("triage", result.failure);
  Json members = to_json_value(result);
  members.erase("failure");
  Json findings = Json::array();
  for (auto& layer : members["layers"]) {
    for (auto& finding : layer["findings"]) {
      finding["layer"] = layer["name"];
      findings.push_back(std::move(finding));
    }
    layer.erase("findings");
  }
  for (auto& measurement : members["measurements"]) {
    if (measurement["to"].get_ref<const std::string&>().empty()) measurement.erase("to");
  }
  document.update(members);
  document["findings"] = std::move(findings);
  return document;
}

std::string triage_text(const TriageResult& result, const rendering::Style& style) {
  if (result.failure && result.layers.empty())
    return rendering::failure_text(*result.failure, style, result.verdict.has_value());
  std::vector<Finding> findings;
  for (const auto& layer : result.layers) {
    for (const auto& finding : layer.findings)
      findings.emplace_back(finding).message = layer.name + ": " + finding.message;
  }
  std::ranges::stable_sort(findings, {}, &Finding::severity);
  return verdict_line(result, findings, style) + layer_rows(result, style) +
         rendering::findings_text(findings, style) + changes_text(result, style) +
         rendering::notices_text(result.notices, style) +
         (result.archive.empty() ? "" : fmt::format("\nArchive: {}\n", printable(result.archive))) +
         (result.failure ? "\n" + rendering::failure_text(*result.failure, style, result.verdict.has_value())
                         : rendering::next_steps_text(result.next_steps, style) +
                               section("Worth trying", result.tuning, style));
}

std::string handover_text(const TriageResult& result) {
  const rendering::Style plain;
  std::vector<std::string> owners;
  for (const auto& layer : result.layers) {
    if (!layer.owner.empty()) owners.push_back(layer.name + ": " + layer.owner);
  }
  std::vector<std::string> clocks;
  for (const auto& host : result.hosts)
    clocks.push_back(fmt::format("{}: {} ({})", host.hostname, host.time, host.time_zone));
  return fmt::format("Triage {}, from {} to {} (UTC)\n\n", result.id, result.started, result.ended) +
         triage_text(result, plain) + section("What would call for a rollback", result.rollback, plain) +
         section("Owners", owners, plain) + section("The hosts' clocks at the first reading", clocks, plain);
}

std::string topology_text(const HostFacts& host) {
  const rendering::Style wide{.width = 400};
  std::vector<rendering::Row> rows{{"Part", "PCI address", "NUMA node", "PCIe link", ""}};
  const HostHardware& hardware = host.hardware;
  for (const auto* gpu : host.gpus()) {
    rows.push_back(pci_cells(
        fmt::format("GPU {}", gpu->id),
        fmt::format("{}, {}, {}", gpu->model, gpu->uuid, count_of(gpu->active_nvlinks.value_or(0), "NVLink")),
        hardware.pci_device(gpu->pci_bus_id)));
  }
  for (const auto& port : hardware.rdma_ports) {
    rows.push_back(pci_cells(port.name(),
                             fmt::format("{} {}, {}, {}", port.model, port.link_layer, port.state, port.rate),
                             hardware.pci_device(port.pci_address)));
  }
  for (const auto& port : hardware.network_ports) {
    rows.push_back(pci_cells(port.name,
                             port.state + (port.megabits ? fmt::format(", {} Mb/s", *port.megabits) : ""),
                             hardware.pci_device(port.pci_address)));
  }
  return printable(host.name) + "\n" + rendering::columns(rows, wide, 2) + distances_text(host, wide) + "\n";
}

}  // namespace mndiag::triage
