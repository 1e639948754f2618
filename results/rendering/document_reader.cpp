#include "results/rendering/document_reader.hpp"

#include <algorithm>

#include "results/rendering/old_findings.hpp"

namespace mndiag::rendering {
namespace {

template <class T>
void read_member(const Json& object, const char* key, T& value) {
  if (const auto found = object.find(key); found != object.end()) read_json_value(*found, value);
}

DeviceReport device_from_entity(const Json& entity) {
  DeviceReport device;
  read_json_value(entity, device);
  read_json_value(entity, device.info);
  read_json_value(entity.at("entity_id"), device.info.id);
  read_member(entity, "serial_num", device.info.serial);
  read_member(entity, "device_id", device.info.pci_device_id);
  return device;
}

}  // namespace

HostReport host_from_json(const Json& json) {
  HostReport host;
  read_json_value(json, host);
  read_json_value(json.at("hostname"), host.name);
  read_member(json, "dcgm_version", host.version);
  host.version.erase(0, host.version.find(' ') + 1);
  for (const auto& entity : json.at("entities")) host.devices.push_back(device_from_entity(entity));
  return host;
}

bool has_every_verdict(const HostReport& host) {
  return host.status && std::ranges::all_of(host.devices, [](const DeviceReport& device) {
           return device.status.has_value();
         });
}

RunInfo run_info_from_json(Json run) {
  for (auto& value : run["parameters"]) {
    if (!value.is_string()) value = json_text(value);
  }
  if (run["parameters"].is_null()) run.erase("parameters");
  RunInfo info;
  read_json_value(run, info);
  return info;
}

Report report_from_document(const Json& document) try {
  if (document.value("command", "") != "run") throw MalformedData("it is not the document of a single run");
  Report report{.run = run_info_from_json(document.at("run"))};
  read_member(document, "status", report.status);
  read_member(document, "failure", report.failure);
  if (report.failure) read_member(document, "verdict", report.verdict);
  report.findings = findings_from_json(document.value("findings", Json::array()), report.run);
  read_member(document, "notices", report.notices);
  read_member(document, "coverage", report.coverage);
  read_member(document, "timings", report.timings);
  read_member(document, "measurements", report.measurements);
  read_member(document, "failed_transfers", report.failed_transfers);
  read_member(document, "topology", report.topology);
  report.topology.require_whole();
  for (const auto& host : document.at("hosts")) report.hosts.push_back(host_from_json(host));
  if (report.failure ? report.status.has_value()
                     : !report.status || !std::ranges::all_of(report.hosts, has_every_verdict))
    throw MalformedData("it must have either a failure or a status for every device");
  report.name_serial_numbers();
  return report;
} catch (const Json::exception& error) {
  throw MalformedData(error.what());
}

Report report_from_triage(const Json& document) try {
  Report report{.run = {.id = document.at("id"),
                        .workload = "triage",
                        .started = document.at("started"),
                        .ended = document.at("ended")}};
  read_member(document, "backend", report.run.backend);
  read_member(document, "status", report.status);
  read_member(document, "failure", report.failure);
  const bool is_complete = std::ranges::all_of(
      document.at("layers"), [](const Json& layer) { return layer.at("not_checked").empty(); });
  const Status otherwise = is_complete ? Status::Pass : Status::Skip;
  const std::string reason = is_complete ? "" : "not every layer could be checked";
  for (const auto& json : document.at("hosts")) {
    if (!json.value("in_job", true)) continue;
    HostReport& host = report.hosts.emplace_back(HostReport{json.at("hostname"), otherwise});
    for (const auto& device : json.value("devices", Json::array()))
      read_json_value(device,
                      host.devices.emplace_back(DeviceReport{.status = otherwise, .reason = reason}).info);
    if (!document.contains("backend") && !json.at("signature").contains("driver"))
      report.run.backend = Backend::cpu;
  }
  for (Finding& finding : findings_from_json(document.at("findings"), report.run))
    report.enter(std::move(finding));
  if (report.failure) report.set_failure(*report.failure);
  return report;
} catch (const Json::exception& error) {
  throw MalformedData(error.what());
}

}  // namespace mndiag::rendering
