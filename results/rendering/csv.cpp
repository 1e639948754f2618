#include "results/rendering/csv.hpp"

#include <fmt/format.h>

#include <utility>

#include "results/model/host_list.hpp"
#include "results/model/ranges.hpp"
#include "results/model/text.hpp"

namespace mndiag::rendering {
namespace {

struct CsvRow {
  std::string record, id, workload, backend, host, device, uuid, status, suspect, kind, testcase, to, path,
      bytes, statistic, value, unit, message, next_step, code, remedy, serial;
  MNDIAG_FIELDS(record, id, workload, backend, host, device, uuid, status, suspect, kind, testcase, to, path,
                bytes, statistic, value, unit, message, next_step, code, remedy, serial)
};

// A spreadsheet takes a cell that starts with one of = + - @ for a formula, quoted or not. One that splits at
// semicolons ignores our quotes, so what follows a semicolon is guarded too.
std::string csv_cell(const std::string& text) {
  if (parse_real(text)) return text;
  std::string cell;
  bool at_start = true;
  for (const char c : printable(text)) {
    if (at_start && contains("=+-@", {&c, 1})) cell += '\'';
    at_start = c == ';' || (at_start && (c == ' ' || c == '"'));
    cell.append(c == '"' ? 2 : 1, c);
  }
  return cell.find_first_of(",;\" ") == std::string::npos ? cell : '"' + cell + '"';
}

class CsvTable {
 public:
  explicit CsvTable(const RunInfo& run) : run_(run) {
    const auto names = split_names(CsvRow::field_names);
    text = join({names.begin(), names.end()}, ",") + "\n";
  }

  void add(CsvRow row) {
    row.id = run_.id;
    row.workload = run_.workload;
    row.backend = name_of(run_.backend);
    text +=
        std::apply([](const auto&... cells) { return join({csv_cell(cells)...}, ","); }, row.fields()) + "\n";
  }

  // About what a device sent, or did by itself.
  void add(const std::string& from, CsvRow row) {
    row.host = host_of(from);
    row.device = from.substr(from.rfind('=') + 1);
    add(std::move(row));
  }

  std::string text;

 private:
  const RunInfo& run_;
};

template <NamedEnum Enum>
std::string word(Enum value) {
  return std::string(name_of(value));
}
std::string word(std::optional<Status> status) { return status ? word(*status) : ""; }
std::string word(bool value) { return value ? "true" : "false"; }

void add_verdict_rows(const ResultView& view, CsvTable& table) {
  const Report& report = view.report;
  table.add({.record = std::string(view.command()),
             .status = word(report.status),
             .kind = report.run.drills.empty() ? "" : "drill"});
  if (report.failure) {
    table.add({.record = "failure",
               .host = fold_host_names(report.failure->hosts),
               .kind = word(report.failure->stage),
               .message = report.failure->message,
               .next_step = report.failure->next_step});
  }
  for (std::size_t number = 0; number < report.hosts.size(); ++number) {
    const HostReport& host = report.hosts[number];
    table.add({.record = "host",
               .host = host.name,
               .status = word(host.status),
               .suspect = word(host.suspect),
               .kind = view.sweep ? view.sweep->hosts[number].reason_code.value_or("") : "",
               .message = view.reason(number)});
    for (const auto& device : host.devices) {
      table.add(device_name(host.name, device.info.id), {.record = "device",
                                                         .uuid = device.info.uuid,
                                                         .status = word(device.status),
                                                         .suspect = word(device.suspect),
                                                         .message = device.reason,
                                                         .serial = device.info.serial});
    }
  }
  for (const auto& finding : report.findings) {
    std::vector<std::string> serials;
    for (const auto& device : finding.devices) {
      if (finding.serial_numbers.contains(device)) serials.push_back(finding.serial_numbers.at(device));
    }
    table.add({.record = "finding",
               .host = fold_host_names(finding.hosts),
               .device = fold_device_names(finding.devices),
               .status = word(finding.severity),
               .kind = word(finding.kind),
               .message = finding.message,
               .next_step = finding.next_step,
               .code = word(finding.code),
               .remedy = word(finding.remedy),
               .serial = join(serials, " ")});
  }
  if (const Qualification* qualification = view.qualification()) {
    for (const auto& stage : qualification->stages)
      table.add(
          {.record = "stage", .status = word(stage.status), .testcase = stage.name, .message = stage.reason});
    table.add({.record = "covered", .message = qualification->covered.text});
  }
  for (const auto& notice : report.notices) table.add({.record = "notice", .message = notice});
}

}  // namespace

void write_csv(const ResultView& view, const TextSink& sink) {
  CsvTable table(view.report.run);
  add_verdict_rows(view, table);
  for (const auto& m : view.report.measurements) {
    table.add(m.from, {.record = "measurement",
                       .kind = m.outlier ? "slow" : "",
                       .testcase = m.testcase,
                       .to = m.to,
                       .path = word(m.path),
                       .bytes = std::to_string(m.bytes),
                       .statistic = m.statistic,
                       .value = fmt::format("{}", m.value),
                       .unit = m.unit});
    if (table.text.size() > text_piece_bytes) sink(std::exchange(table.text, ""));
  }
  for (const auto& failed : view.report.failed_transfers) {
    table.add(failed.from, {.record = "failed_transfer",
                            .kind = failed.outcome,
                            .testcase = failed.testcase,
                            .to = failed.to,
                            .message = failed.detail});
  }
  sink(table.text);
}

std::string cable_list_text(const Topology& map) {
  std::string text = "device,port,peer,peer port,speed\n";
  for (const Cable& cable : map.cables) {
    for (const auto& [number, port] :
         {std::pair(cable.from, cable.from_port), std::pair(cable.to, cable.to_port)}) {
      const FabricNode& node = map.nodes[number];
      text += csv_cell(node.is_switch() ? node.name : node.host) + "," +
              csv_cell(node.is_switch() ? port : node.adapter) + ",";
    }
    const bool has_slowed = cable.reading && !cable.reading->saved_rate.empty();
    text += (cable.is_trunk       ? "trunk"
             : cable.gigabits > 0 ? csv_cell(has_slowed ? cable.reading->saved_rate : cable.rate)
                                  : "") +
            "\n";
  }
  return text;
}

}  // namespace mndiag::rendering
