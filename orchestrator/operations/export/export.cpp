#include "orchestrator/operations/export/export.hpp"

#include <fmt/format.h>

#include <set>

#include "orchestrator/operations/export/part_summary.hpp"
#include "results/attribution/host_snapshots.hpp"
#include "results/model/host_list.hpp"
#include "results/model/ranges.hpp"
#include "results/model/text.hpp"
#include "results/rendering/csv.hpp"
#include "results/rendering/document.hpp"
#include "results/rendering/table.hpp"
#include "results/storage/files.hpp"
#include "results/storage/history.hpp"
#include "results/storage/history_query.hpp"
#include "results/storage/stored_views.hpp"
#include "results/storage/tar_file.hpp"

namespace mndiag::vendor {
namespace {

// A fault is often announced well before a test finds it.
constexpr double seconds_of_earlier_logs = 24 * 3600;

[[noreturn]] void throw_unexported(const std::filesystem::path& file, std::string_view cause) {
  throw CannotProceed(Stage::rendering,
                      fmt::format("cannot write the archive {}: {}", quote(file.string()), cause),
                      "Name a file that can be written with --archive.");
}

std::string versioned(const char* key, const Json& value) {
  Json document = rendering::document_header("export");
  document[key] = value;
  return rendering::document_text(document);
}

void add_history(const FaultyPart& part, const std::filesystem::path& state_dir, storage::TarFile& tar) {
  const bool has_uuid = part.device && !part.device->uuid.empty();
  const rendering::HistoryView history = storage::look_up_history(
      state_dir, {.subject = has_uuid ? part.device->uuid : part.host, .limit = 200});
  tar.add("parts/" + part.name + "/history.txt", rendering::history_table(history, {}));
  tar.add("parts/" + part.name + "/history.json",
          rendering::document_text(rendering::history_document(history)));
}

void add_host(const std::string& name, const HostReadings& host, storage::TarFile& tar) {
  const std::string folder = fmt::format("hosts/{}/", storage::safe_file_name(name));
  if (host.snapshot) {
    for (const auto& log : host.snapshot->logs) {
      if (attribution::is_log_name(log.name)) tar.add(folder + log.name + ".log", log.text);
    }
    tar.add(folder + "gpus.json", versioned("gpus", to_json_value(host.snapshot->gpus)));
  }
  if (host.hardware) tar.add(folder + "hardware.json", versioned("hardware", to_json_value(*host.hardware)));
  if (!host.bug_report.empty())
    tar.add(folder + (host.is_compressed ? "nvidia-bug-report.log.gz" : "nvidia-bug-report.log"),
            host.bug_report);
}

void add_network(const Report& report, storage::TarFile& tar) {
  if (report.topology.empty()) return;
  tar.add("network/topology.csv", rendering::cable_list_text(report.topology));
  tar.add("network/topology.json", versioned("topology", to_json_value(report.topology)));
  std::string faults;
  for (const auto& finding : report.findings) {
    if (!finding.parts.empty())
      faults += printable(fmt::format("{}: {}", rendering::label_of(finding), finding.message)) + "\n";
  }
  if (!faults.empty()) tar.add("network/faults.txt", faults);
}

std::string overview(const Exported& exported) {
  std::vector<rendering::Row> rows{{"Part", "Serial number", "Findings"}};
  for (const auto& part : exported.parts) {
    std::vector<std::string> labels;
    std::ranges::transform(part.findings, std::back_inserter(labels), rendering::label_of);
    labels.erase(std::unique(labels.begin(), labels.end()), labels.end());
    rows.push_back({part.name, part.device ? part.device->serial : "",
                    join(labels, ", ") + (part.suspect ? " (a suspect)" : "")});
  }
  return (exported.parts.empty() ? "" : rendering::columns(rows, {})) +
         rendering::notices_text(exported.notices, {});
}

void note_what_is_left_out(const Report& report, Exported& exported) {
  if (!report.run.drills.empty()) exported.notices.emplace_back("This was a drill, so a fault was staged.");
  const bool is_in_network =
      std::ranges::any_of(report.findings, [](const Finding& finding) { return !finding.parts.empty(); });
  if (is_in_network)
    exported.notices.emplace_back("The network's map and its faulty parts are in the folder network.");
  if (exported.parts.empty() && !is_in_network)
    exported.notices.emplace_back("The result names no faulty part, so the archive holds only the result.");
  for (const auto& finding : report.findings) {
    if (finding.severity == Severity::error && finding.scope > Scope::link && finding.parts.empty() &&
        finding.kind != FindingKind::prerequisite)
      exported.notices.push_back("This finding names no single part, so none is packed for it: " +
                                 finding.message);
  }
}

class Exporter {
 public:
  explicit Exporter(const ExportRequest& request)
      : request_(request),
        view_(storage::read_view(request.result)),
        run_(view_.report.run),
        exported_{run_.id, faulty_parts(view_, storage::own_folder(run_, request.result))},
        tar_("mndiag-" + storage::safe_file_name(run_.id)) {}

  Exported perform() {
    note_what_is_left_out(view_.report, exported_);
    read_the_hosts();
    std::set<std::filesystem::path> runs;
    for (auto& part : exported_.parts) {
      add_part(part);
      runs.insert(part.runs.begin(), part.runs.end());
    }
    add_network(view_.report, tar_);
    for (const auto& [name, host] : readings_) add_host(name, host, tar_);
    for (const auto& run : runs)
      tar_.add_folder("runs" / std::filesystem::weakly_canonical(run).filename(), run);
    tar_.add("result.json", rendering::render(view_, rendering::Format::json));
    tar_.add("summary.txt", overview(exported_));
    storage::write_atomically(request_.archive, tar_.finish());
    exported_.summary = overview(exported_);
    return exported_;
  }

 private:
  void read_the_hosts() {
    std::set<std::string> hosts;
    for (const auto& part : exported_.parts) hosts.insert(part.host);
    if (!request_.reach || hosts.empty()) return;
    ReadingTerms terms = *request_.reach;
    terms.with_bug_report &= run_.backend == Backend::cuda;
    readings_ = read_hosts({hosts.begin(), hosts.end()},
                           rendering::epoch_seconds(run_.started) - seconds_of_earlier_logs, terms);

    std::map<std::string, std::vector<std::string>> hosts_by_gap;
    for (const auto& [name, host] : readings_) {
      for (const auto& gap : host.gaps) hosts_by_gap[gap].push_back(name);
    }
    for (const auto& [gap, names] : hosts_by_gap)
      exported_.notices.push_back(fmt::format("{}: {}", fold_host_names(names), gap));
  }

  void add_part(FaultyPart& part) {
    try {
      recall_identity(part, run_, request_.state_dir);
      add_history(part, request_.state_dir, tar_);
    } catch (const storage::DatabaseError& error) {
      exported_.notices.push_back(fmt::format("{} lacks its history: {}.", part.name, error.what()));
    }
    tar_.add("parts/" + part.name + "/summary.txt", part_summary(part, readings_[part.host], run_));
    tar_.add("parts/" + part.name + "/part.json", versioned("part", to_json_value(part)));
  }

  const ExportRequest& request_;
  rendering::ResultView view_;
  const RunInfo& run_;
  Exported exported_;
  std::map<std::string, HostReadings> readings_;
  storage::TarFile tar_;
};

}  // namespace

Exported export_faulty_parts(const ExportRequest& request) try {
  if (const std::string cause = storage::prepare_for_archive(request.archive); !cause.empty())
    throw_unexported(request.archive, cause);
  return Exporter(request).perform();
} catch (const std::runtime_error& error) {
  throw_unexported(request.archive, error.what());
}

}  // namespace mndiag::vendor
