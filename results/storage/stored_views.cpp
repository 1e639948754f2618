#include "results/storage/stored_views.hpp"

#include <fmt/format.h>

#include <fstream>

#include "results/model/text.hpp"
#include "results/rendering/document.hpp"
#include "results/rendering/document_reader.hpp"
#include "results/storage/baseline_store.hpp"
#include "results/storage/stored_runs.hpp"

namespace mndiag::storage {
namespace {

// Without the figures, which are most of a large run's records.
std::vector<Record> eventful_records(const std::filesystem::path& folder) {
  std::vector<Record> records;
  std::ifstream file(folder / "records.jsonl");
  std::string line;
  std::getline(file, line);  // The format's version.
  while (std::getline(file, line)) {
    if (contains(line, R"("outcome":"verified")") || contains(line, R"("observed":{"type":"figure")"))
      continue;
    try {
      records.push_back(decode<Record>(line));
    } catch (const MalformedData&) {
      continue;  // Cut off by a full disk, or of a kind that only a newer version knows.
    }
  }
  return records;
}

// The state directory may have moved since the sweep ran.
std::filesystem::path folder_of(const rendering::SweepRun& run, const std::filesystem::path& sweep_folder) {
  std::error_code ignored;
  const auto beside = sweep_folder / "../../runs" / run.id;
  return std::filesystem::exists(beside, ignored) ? beside : std::filesystem::path(run.dir);
}

using StoredResult = std::variant<Report, rendering::SweepReport>;

StoredResult read_run_or_sweep(const std::filesystem::path& file) {
  StoredResult result;
  read_stored_file(file, "result", rendering::document_format_version, [&](const Json& json) {
    if (json.value("command", "") == "sweep") {
      result = rendering::read_sweep_document(json);
    } else {
      result = rendering::report_from_document(json);
    }
  });
  return result;
}

std::filesystem::path folder_of(const RunInfo& run, const std::filesystem::path& file) {
  return file.filename() == "result.json" ? std::filesystem::absolute(file).parent_path()
                                          : std::filesystem::path(run.dir);
}

}  // namespace

rendering::ResultView stored_view(Report report, const std::filesystem::path& folder) {
  if (folder.empty()) return {.report = std::move(report)};
  rendering::Timeline timeline = rendering::timeline_of(report, eventful_records(folder));
  return {.report = std::move(report),
          .baseline = baseline_kept_with_run(folder),
          .timeline = std::move(timeline)};
}

rendering::ResultView stored_view(const rendering::SweepReport& sweep, const std::filesystem::path& folder) {
  std::vector<Report> runs;
  std::optional<baselines::Baseline> baseline;
  std::size_t missing = 0;
  for (const auto& run : sweep.runs) {
    try {
      runs.push_back(read_run(folder_of(run, folder)));
      if (!baseline) baseline = baseline_kept_with_run(folder_of(run, folder));
    } catch (const CannotProceed&) {
      ++missing;
    }
  }
  rendering::ResultView view = rendering::view_of(sweep, runs);
  view.baseline = std::move(baseline);
  if (missing > 0) {
    view.report.notices.push_back(
        fmt::format("The devices and figures of {} are left out, as the folders cannot be read here.",
                    count_of(missing, "run")));
  }
  return view;
}

rendering::ResultView read_view(const std::filesystem::path& file) {
  return std::visit(
      [&](auto&& result) {
        const auto folder = folder_of(result.run, file);
        return stored_view(std::forward<decltype(result)>(result), folder);
      },
      read_run_or_sweep(file));
}

std::vector<Report> read_baseline_runs(const std::filesystem::path& file) {
  StoredResult result = read_run_or_sweep(file);
  if (auto* report = std::get_if<Report>(&result)) return {std::move(*report)};
  const auto& sweep = std::get<rendering::SweepReport>(result);
  std::vector<Report> runs;
  if (sweep.run.drills.empty() && sweep.status && sweep.status != Status::Fail) {
    for (const auto& run : sweep.runs) {
      if (run.status == Status::Pass) runs.push_back(read_run(folder_of(run, folder_of(sweep.run, file))));
    }
  }
  if (runs.empty())
    runs.push_back({sweep.run, sweep.status, sweep.failure});  // make_baseline() says why not.
  return runs;
}

}  // namespace mndiag::storage
