#include "orchestrator/operations/attribute/collection_window.hpp"

#include <filesystem>

#include "results/attribution/host_snapshots.hpp"

namespace mndiag::attribution {

SnapshotQuestion question_for(const CollectionTimes& times, double now) {
  constexpr double margin = 600;  // For what led up to the start, and what was logged late.
  constexpr double hour = 3600;
  // A log's last stamp need not be on its last line.
  const std::optional<double> end =
      times.last_output ? std::max(times.ended, times.last_output) : times.ended;
  const bool is_recent = now - end.value_or(now) < hour;
  return {.since = times.started ? *times.started - margin : end.value_or(now) - hour,
          .until = end ? std::optional(*end + margin) : std::nullopt,
          // Only with a start can the rules tell an old Xid from the attempt's own.
          .earlier_xids = times.started.has_value(),
          .counters = is_recent,
          .gpus = is_recent};
}

std::optional<double> last_written(const std::vector<std::string>& paths) {
  namespace fs = std::filesystem;
  std::optional<double> newest;
  const auto note = [&](const fs::path& file) {
    std::error_code unknown;
    const auto time = last_write_time(file, unknown);
    if (!unknown) newest = std::max(newest, std::optional(epoch_time(std::chrono::file_clock::to_sys(time))));
  };
  for (const auto& path : paths) {
    std::error_code error;
    if (path == "-") return std::nullopt;
    if (!fs::is_directory(path, error)) note(path);
    for (fs::recursive_directory_iterator entry(path, fs::directory_options::skip_permission_denied, error),
         end;
         !error && entry != end; entry.increment(error)) {
      if (std::error_code unknown; entry->is_regular_file(unknown)) note(entry->path());
    }
  }
  return newest;
}

}  // namespace mndiag::attribution
