// Reading what runs and sweeps left in STATE/runs/ID and STATE/sweeps/ID. What cannot be found or read is a
// usage failure that names the file and the cause.
#pragma once

#include <filesystem>
#include <functional>
#include <variant>

#include "results/model/json.hpp"
#include "results/model/report.hpp"
#include "results/rendering/sweep_report.hpp"

namespace mndiag::storage {

// Those that hold a result, oldest first.
std::vector<std::filesystem::path> run_folders(const std::filesystem::path& state_dir);
std::vector<std::filesystem::path> sweep_folders(const std::filesystem::path& state_dir);
std::vector<std::filesystem::path> triage_folders(const std::filesystem::path& state_dir);

// The result file of a run or a sweep, named by its id or an unambiguous start of that, by the path of its
// folder or of a saved document, as "last", or as "last~N" for the Nth before that. The runs that a sweep or
// an isolation made do not count for "last".
std::filesystem::path find_result(const std::filesystem::path& state_dir, const std::string& name);

// The same for repair, which also takes a triage, and "last-attribution".
std::filesystem::path find_evidence(const std::filesystem::path& state_dir, const std::string& name);
std::filesystem::path last_attribution_file(const std::filesystem::path& state_dir);

using StoredResult = std::variant<Report, rendering::SweepReport>;

// These take a folder or a file.
StoredResult read_result(const std::filesystem::path& path);
Report read_run(const std::filesystem::path& path);

// A JSON file's text, without any member "measurements", which is most of a large result.
std::string read_without_measurements(const std::filesystem::path& file, std::string_view what);

// Hands a JSON file to `read`, if its format_version is known. `read` may throw MalformedData.
void read_stored_file(const std::filesystem::path& file, std::string_view what, int newest_version,
                      const std::function<void(Json&)>& read);

}  // namespace mndiag::storage
