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

// Of every run with a finding, and of the first hosts' runs.
void add_stage_traces(const rendering::SweepReport& sweep, const std::vector<std::filesystem::path>& folders,
                      const std::vector<Report>& runs, rendering::Timeline& timeline) {
  constexpr std::size_t most_runs = 64;
  for (std::size_t i = 0; i < runs.size(); ++i) {
    if (runs.size() > most_runs && runs[i].findings.empty() &&
        std::ranges::count(runs[i].hosts, sweep.hosts.at(0).hostname, &HostReport::name) == 0)
      continue;
    const double offset =
        rendering::epoch_seconds(runs[i].run.started) - rendering::epoch_seconds(sweep.run.started);
    rendering::add_traces(runs[i], eventful_records(folders[i]), offset, timeline);
  }
}

}  // namespace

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

std::filesystem::path folder_of(const rendering::SweepRun& run, const std::filesystem::path& sweep_folder) {
  std::error_code ignored;
  const auto beside = sweep_folder / "../../runs" / run.id;
  return std::filesystem::exists(beside, ignored) ? beside : std::filesystem::path(run.dir);
}

std::filesystem::path own_folder(const RunInfo& run, const std::filesystem::path& file) {
  return file.filename() == "result.json" ? std::filesystem::absolute(file).parent_path()
                                          : std::filesystem::path(run.dir);
}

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
  std::vector<std::filesystem::path> folders;
  std::size_t missing = 0;
  for (const auto& run : sweep.runs) {
    try {
      runs.push_back(read_run(folder_of(run, folder)));
      folders.push_back(folder_of(run, folder));
      if (!baseline) baseline = baseline_kept_with_run(folders.back());
    } catch (const CannotProceed&) {
      ++missing;
    }
  }
  rendering::ResultView view = rendering::view_of(sweep, runs);
  if (!sweep.qualification) view.baseline = std::move(baseline);  // Each stage has its own.
  if (sweep.qualification) add_stage_traces(sweep, folders, runs, view.timeline);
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
        const auto folder = own_folder(result.run, file);
        return stored_view(std::forward<decltype(result)>(result), folder);
      },
      read_result(file));
}

std::vector<Report> read_baseline_runs(const std::filesystem::path& file) {
  StoredResult result = read_result(file);
  std::vector<Report> runs;
  if (auto* report = std::get_if<Report>(&result)) {
    runs.push_back(std::move(*report));
    return runs;
  }
  const auto& sweep = std::get<rendering::SweepReport>(result);
  if (sweep.run.drills.empty() && sweep.status && sweep.status != Status::Fail) {
    for (const auto& run : sweep.runs) {
      if (run.status == Status::Pass) runs.push_back(read_run(folder_of(run, own_folder(sweep.run, file))));
    }
  }
  if (runs.empty())
    runs.push_back({sweep.run, sweep.status, sweep.failure});  // make_baseline() says why not.
  return runs;
}

}  // namespace mndiag::storage
