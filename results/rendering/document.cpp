#include "results/rendering/document.hpp"

#include <fmt/format.h>

#include <map>
#include <utility>

#include "results/model/host_list.hpp"
#include "results/model/text.hpp"

namespace mndiag::rendering {
namespace {

constexpr const char* dcgm_title = "DCGM Multi-Node Diagnostic";

// DCGM's numbers for a finding.
Json dcgm_warning(const Finding& finding) {
  struct Codes {
    int id;
    int category;
    int severity;
  };
  static const std::map<Topic, Codes> by_topic{
      {Topic::other, {1, 15, 4}},  {Topic::aborted, {47, 15, 4}}, {Topic::data, {58, 15, 4}},
      {Topic::speed, {30, 1, 4}},  {Topic::latency, {31, 1, 4}},  {Topic::cuda, {51, 6, 4}},
      {Topic::nccl, {129, 15, 4}}, {Topic::xid, {101, 15, 2}},    {Topic::ecc, {1, 10, 2}},
      {Topic::nvlink, {1, 11, 4}}, {Topic::fabric, {122, 3, 5}},  {Topic::setup, {1, 3, 5}}};
  Codes codes = by_topic.at(finding.topic);
  if (finding.kind == FindingKind::prerequisite) codes = {codes.id, 3, 5};
  if (finding.severity == Severity::warning) codes.severity = 1;
  return {{"warning", finding.message},
          {"error_id", codes.id},
          {"error_category", codes.category},
          {"error_severity", codes.severity}};
}

Json entity_key(Backend backend, int id) {
  return {{"entity_group_id", backend == Backend::cuda ? 1 : 7},
          {"entity_group", device_noun(backend)},
          {"entity_id", id}};
}

Json entity_json(Backend backend, const DeviceReport& device) {
  const DeviceInfo& info = device.info;
  Json entity = entity_key(backend, info.id);
  entity.update({{"uuid", info.uuid},
                 {"pci_bus_id", info.pci_bus_id},
                 {"model", info.model},
                 {"status", to_json_value(device.status)},
                 {"suspect", device.suspect}});
  const auto add_text = [&](const char* key, const std::string& value) {
    if (!value.empty()) entity[key] = value;
  };
  add_text("reason", device.reason);
  add_text("serial_num", info.serial);
  add_text("device_id", info.pci_device_id);
  add_text("firmware", info.firmware);
  add_text("fabric_domain", info.fabric_domain);
  add_text("chassis", info.chassis);
  add_text("slot", info.slot);
  add_text("part_number", info.part_number);
  if (info.active_nvlinks) entity["active_nvlinks"] = *info.active_nvlinks;
  if (info.ecc_enabled) entity["ecc_enabled"] = *info.ecc_enabled;
  return entity;
}

bool concerns_devices_alone(const Finding& finding) {
  return !finding.devices.empty() && finding.scope <= Scope::host;
}

Json results_json(const Report& report) {
  std::map<std::string, std::vector<const Finding*>> findings_by_device;
  for (const auto& finding : report.findings) {
    if (!concerns_devices_alone(finding)) continue;
    for (const auto& device : finding.devices) findings_by_device[device].push_back(&finding);
  }
  Json results = Json::array();
  for (std::size_t host_id = 0; host_id < report.hosts.size(); ++host_id) {
    for (const auto& device : report.hosts[host_id].devices) {
      if (!device.status) continue;
      Json result{{"host_id", host_id}};
      result.update(entity_key(report.run.backend, device.info.id));
      result.update(
          {{"status", name_of(*device.status)}, {"suspect", device.suspect}, {"warnings", Json::array()}});
      for (const auto* finding :
           findings_by_device[device_name(report.hosts[host_id].name, device.info.id)]) {
        result["warnings"].push_back(dcgm_warning(*finding));
      }
      if (device.status == Status::Skip) result["info"] = Json::array({device.reason});
      results.push_back(std::move(result));
    }
  }
  return results;
}

// The errors that fail no single device. DCGM's schema wants a host for each, so it gets the first.
Json global_errors_json(const Report& report) {
  std::map<std::string, std::size_t> host_ids;
  std::map<std::string, bool> failed;
  for (const auto& host : report.hosts) {
    host_ids.emplace(host.name, host_ids.size());
    for (const auto& device : host.devices)
      failed[device_name(host.name, device.info.id)] = device.status == Status::Fail;
  }
  Json errors = Json::array();
  for (const auto& finding : report.findings) {
    if (concerns_devices_alone(finding) &&
        (finding.severity == Severity::warning || failed[finding.devices.front()]))
      continue;
    errors.push_back(dcgm_warning(finding));
    errors.back()["host_id"] = finding.hosts.empty() ? 0 : host_ids[finding.hosts.front()];
  }
  return errors;
}

Json run_json(const RunInfo& run) {
  Json json = to_json_value(run);
  json["parameters"] = parameters_json(run.parameters);
  return json;
}

Json measurement_json(const Measurement& measurement) {
  Json json = to_json_value(measurement);
  if (measurement.to.empty()) json.erase("to");
  if (!measurement.outlier) json.erase("outlier");
  if (measurement.from_adapter.empty()) json.erase("from_adapter");
  if (measurement.to_adapter.empty()) json.erase("to_adapter");
  return json;
}

// JSON allows the control characters U+0080 to U+009F as they are, but terminals obey them.
std::string with_controls_escaped(std::string text) {
  for (std::size_t at = 0; (at = text.find('\xc2', at)) != std::string::npos; ++at) {
    const auto code = static_cast<unsigned char>(text[at + 1]);
    if (code < 0xa0) text.replace(at, 2, fmt::format("\\u{:04x}", code));
  }
  return text;
}

Json without_measurements(const Report& report) {
  std::size_t devices = 0;
  for (const auto& host : report.hosts) devices += host.devices.size();
  const std::string_view test_status = report.status ? name_of(*report.status) : "Not Run";

  // Members are moved in one at a time, since a large run's are large.
  Json document{{"DCGM Diagnostic", dcgm_title}, {dcgm_title, dcgm_title}};
  document.get_ref<Json::object_t&>().reserve(24);
  document.update(document_header("run", report.failure));
  document["status"] = to_json_value(report.status);
  document["verdict"] = to_json_value(report.verdict);
  if (report.failure) document["runtime_error"] = report.failure->message;
  document["run"] = run_json(report.run);
  document["findings"] = to_json_value(report.findings);
  document["notices"] = report.notices;
  document["coverage"] = to_json_value(report.coverage);
  document["timings"] = to_json_value(report.timings);
  document["measurements"] = Json::array();
  document["failed_transfers"] = to_json_value(report.failed_transfers);
  document["metadata"] = {{"num_hosts", report.hosts.size()}, {"num_entities", devices}};
  document["hosts"] = hosts_json(report);
  if (!report.topology.empty()) document["topology"] = to_json_value(report.topology);
  Json& category = document["test_categories"][0] = {{"category", "Multi-Node Tests"}};
  Json& test = category["tests"][0] = {{"name", upper_case(report.run.workload)},
                                       {"status", test_status},
                                       {"test_summary", {{"status", test_status}}}};
  test["results"] = results_json(report);
  if (Json errors = global_errors_json(report); !errors.empty())
    document["global_errors"] = std::move(errors);
  return document;
}

}  // namespace

Json document_header(std::string_view command, const std::optional<Failure>& failure) {
  Json header{
      {"format_version", document_format_version}, {"command", command}, {"failure", to_json_value(failure)}};
  if (failure && failure->stage != Stage::signal) header["failure"].erase("signal");
  return header;
}

Json hosts_json(const Report& report) {
  Json hosts = Json::array();
  for (const auto& host : report.hosts) {
    Json entities = Json::array();
    for (const auto& device : host.devices) entities.push_back(entity_json(report.run.backend, device));
    hosts.push_back({{"host_id", hosts.size()},
                     {"hostname", host.name},
                     {"status", to_json_value(host.status)},
                     {"suspect", host.suspect},
                     {"dcgm_version", "mndiag " + host.version},
                     {"driver_version", host.driver_version},
                     {"rack", host.rack},
                     {"libraries", host.libraries},
                     {"num_entities", host.devices.size()},
                     {"entities", std::move(entities)}});
    if (!host.nccl_socket_ifname.empty()) hosts.back()["nccl_socket_ifname"] = host.nccl_socket_ifname;
  }
  return hosts;
}

Json result_document(const Report& report) {
  Json document = without_measurements(report);
  Json& measurements = document["measurements"];
  for (const auto& measurement : report.measurements) measurements.push_back(measurement_json(measurement));
  return document;
}

void write_result(const Report& report, const TextSink& sink) {
  constexpr std::string_view opening = "\n  \"measurements\": [";
  const std::string frame = json_text(without_measurements(report), 2);
  const std::size_t place = frame.find(opening) + opening.size();
  std::string text = frame.substr(0, place);
  for (const char* separator = "\n    "; const auto& measurement : report.measurements) {
    text.append(std::exchange(separator, ",\n    ")).append(json_text(measurement_json(measurement)));
    if (text.size() > text_piece_bytes) sink(with_controls_escaped(std::exchange(text, "")));
  }
  text.append(report.measurements.empty() ? "" : "\n  ").append(frame, place).append("\n");
  sink(with_controls_escaped(std::move(text)));
}

std::string result_text(const Report& report) {
  std::string text;
  write_result(report, [&](std::string_view piece) { text += piece; });
  return text;
}

std::string document_text(const Json& document) {
  return with_controls_escaped(json_text(document, 2) + "\n");
}

Json parameters_json(const Dictionary& parameters) {
  Json json = Json::object();
  for (const auto& [name, value] : parameters) {
    if (const auto whole = parse_integer(value)) {
      json[name] = *whole;
    } else if (const auto real = parse_real(value)) {
      json[name] = *real;
    } else {
      json[name] = value == "true" || value == "false" ? Json(value == "true") : Json(value);
    }
  }
  return json;
}

}  // namespace mndiag::rendering
