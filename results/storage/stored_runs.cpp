#include "results/storage/stored_runs.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <istream>
#include <set>

#include "results/model/text.hpp"
#include "results/model/text_file.hpp"
#include "results/rendering/document.hpp"
#include "results/rendering/document_reader.hpp"
#include "results/rendering/sweep_report.hpp"

namespace mndiag::storage {
namespace {

using Folders = std::vector<std::filesystem::path>;

std::filesystem::path result_file(const std::filesystem::path& path) {
  std::error_code ignored;
  return std::filesystem::is_directory(path, ignored) ? path / "result.json" : path;
}

// An id tells the second in which it began, and the result's age settles a tie.
Folders finished_folders(const Folders& parents) {
  std::set<std::tuple<std::string, std::filesystem::file_time_type, std::filesystem::path>> sorted;
  for (const auto& parent : parents) {
    std::error_code error;
    for (const auto& entry : std::filesystem::directory_iterator(parent, error)) {
      const auto written = std::filesystem::last_write_time(entry.path() / "result.json", error);
      const std::string id = entry.path().filename();
      if (!error) sorted.emplace(id.substr(0, id.rfind('-')), written, entry.path());
    }
  }
  Folders folders;
  for (const auto& entry : sorted) folders.push_back(std::get<2>(entry));
  return folders;
}

constexpr std::size_t most_bytes_in_a_file = std::size_t{4} << 30U;
constexpr std::size_t most_bytes_in_a_pipe = std::size_t{1} << 30U;

// Returns what `parse` makes of the file's text.
Json parse_file(const std::filesystem::path& file, std::string_view what,
                const std::function<Json(std::istream&)>& parse) {
  std::error_code ignored;
  UserFile bytes(file, what, is_regular_file(file, ignored) ? most_bytes_in_a_file : most_bytes_in_a_pipe);
  std::istream text(&bytes);
  return parse(text);
}

// The elements of its member `list` go to `take` instead of `read`.
void read_document(
    const std::filesystem::path& file, std::string_view what, int newest_version,
    const std::function<void(Json&)>& read, const std::string& list = "",
    const std::function<void(const Json&)>& take = [](const Json&) {}) {
  const auto refuse = [&](std::string_view cause) {
    throw_usage(fmt::format("the {} {} cannot be read: {}", what, printable(file.string()), printable(cause)),
                fmt::format("Name a {} that this version of mndiag, or an older one, wrote.", what));
  };
  try {
    Json json = parse_file(file, what, [&](std::istream& text) { return parse_json(text, list, take); });
    const int version = json.is_object() ? json.value("format_version", 0) : 0;
    if (version < 1) refuse("it has no format_version");
    if (version > newest_version)
      refuse(fmt::format("its format_version is {}, from a newer mndiag", version));
    read(json);
  } catch (const MalformedData& error) {
    refuse(error.what());
  } catch (const Json::exception& error) {
    refuse(error.what());
  }
}

// Null for a result that cannot be read, which so counts as a run of its own: were it passed over, "last"
// would be an older run's verdict.
Json labels_of(const std::filesystem::path& folder) try {
  const Json run = parse_file(result_file(folder), "result",
                              [](std::istream& text) { return parse_json_member(text, "run"); });
  return run.contains("labels") ? run["labels"] : Json();
} catch (const MalformedData&) {
  return nullptr;
} catch (const CannotProceed& error) {
  if (error.failure().stage == Stage::signal) throw;
  return nullptr;
}

// Whether the run is part of something larger that is among `all`.
bool is_part_of_another(const std::filesystem::path& folder, const Folders& all) {
  if (folder.parent_path().filename() == "triage") return false;
  const Json labels = labels_of(folder);
  return std::ranges::any_of(std::array{"sweep", "isolates", "triage"}, [&](const char* label) {
    return labels.contains(label) && std::ranges::any_of(all, [&](const auto& other) {
             return other != folder && labels[label] == other.filename().string();
           });
  });
}

std::optional<std::int64_t> steps_before_last(const std::string& name) {
  const std::string lower = lower_case(name);
  if (lower == "last") return 0;
  return lower.starts_with("last~") ? parse_integer(lower.substr(5)) : std::nullopt;
}

std::filesystem::path find_among(const Folders& all, const std::filesystem::path& state_dir,
                                 const std::string& name) {
  const std::string place = printable(state_dir.string());
  const char* hint =
      "Give an id, 'last' or a path, and --state-dir if the run had it. 'mndiag history' lists runs.";
  if (auto steps = steps_before_last(name)) {
    for (auto folder = all.rbegin(); folder != all.rend(); ++folder) {
      if (!is_part_of_another(*folder, all) && (*steps)-- == 0) return result_file(*folder);
    }
    throw_usage(fmt::format("there is no run {}: {} holds too few", quote(name), place), hint);
  }
  Folders matches;
  for (const auto& folder : all) {
    if (folder.filename() == name) return result_file(folder);
    if (!name.empty() && folder.filename().string().starts_with(name)) matches.push_back(folder);
  }
  std::error_code ignored;
  if (std::filesystem::exists(name, ignored)) return result_file(name);
  if (matches.size() == 1) return result_file(matches.front());
  if (!matches.empty())
    throw_usage(fmt::format("{} ids start with {}", matches.size(), quote(name)), "Give more of the id.");
  if (!name.empty() && std::filesystem::exists(state_dir / "runs" / name, ignored)) {
    throw_usage(fmt::format("the run {} has no result: it is still running, or was killed", quote(name)),
                fmt::format("Its logs are in {}/runs/{}.", place, printable(name)));
  }
  if (!name.empty() && std::filesystem::exists(state_dir / "triage" / name / "result.json", ignored)) {
    throw_usage(fmt::format("{} is a triage, not a run or a sweep", quote(name)),
                fmt::format("Its result is in {}/triage/{}.", place, printable(name)));
  }
  throw_usage(fmt::format("there is no run {} in {}, and no such file", quote(name), place), hint);
}

}  // namespace

Folders run_folders(const std::filesystem::path& state_dir) { return finished_folders({state_dir / "runs"}); }
Folders sweep_folders(const std::filesystem::path& state_dir) {
  return finished_folders({state_dir / "sweeps"});
}

Folders triage_folders(const std::filesystem::path& state_dir) {
  return finished_folders({state_dir / "triage"});
}

std::filesystem::path find_result(const std::filesystem::path& state_dir, const std::string& name) {
  if (contains(name, "/")) return result_file(name);
  return find_among(finished_folders({state_dir / "runs", state_dir / "sweeps"}), state_dir, name);
}

std::filesystem::path last_attribution_file(const std::filesystem::path& state_dir) {
  return state_dir / "last-attribution.json";
}

std::filesystem::path find_evidence(const std::filesystem::path& state_dir, const std::string& name) {
  if (contains(name, "/")) return result_file(name);
  const Folders all = finished_folders({state_dir / "runs", state_dir / "sweeps", state_dir / "triage"});
  std::error_code unreadable;
  const bool is_kept = exists(last_attribution_file(state_dir), unreadable);
  if (lower_case(name) != "last-attribution" && !(is_kept && all.empty() && steps_before_last(name) == 0))
    return find_among(all, state_dir, name);
  if (is_kept) return last_attribution_file(state_dir);
  throw_usage(fmt::format("no attribution has named a host in {}", printable(state_dir.string())),
              "Run 'mndiag attribute --record' first, with the same --state-dir.");
}

StoredResult read_result(const std::filesystem::path& path) {
  StoredResult result;
  std::vector<Measurement> measurements;
  // Room for more than the file can hold costs only addresses, while growing would for a moment double the
  // memory.
  constexpr std::size_t least_bytes_each = 128;
  std::error_code is_pipe;
  const std::uintmax_t bytes = file_size(result_file(path), is_pipe);
  if (!is_pipe && bytes <= most_bytes_in_a_file) measurements.reserve(bytes / least_bytes_each);

  std::optional<std::string> complaint;  // It waits for the format's version, which may explain it.
  const auto take = [&](const Json& element) {
    try {
      if (!complaint) read_json_value(element, measurements.emplace_back());
    } catch (const std::exception& error) {
      complaint = error.what();
    }
  };
  const auto read = [&](const Json& json) {
    const std::string command = json.value("command", "");
    if (command != "run" && !rendering::is_made_of_runs(command))
      throw MalformedData("it is not the document of a run or a sweep");
    if (complaint) throw MalformedData(*complaint);
    if (command == "run") {
      result.emplace<Report>(rendering::report_from_document(json)).measurements = std::move(measurements);
    } else {
      result = rendering::read_sweep_document(json);
    }
  };
  read_document(result_file(path), "result", rendering::document_format_version, read, "measurements", take);
  return result;
}

Report read_run(const std::filesystem::path& path) {
  StoredResult result = read_result(path);
  if (auto* report = std::get_if<Report>(&result)) return std::move(*report);
  throw_usage(fmt::format("{} is not the result of a single run", quote(path.string())),
              "Name one of its runs.");
}

std::string read_without_measurements(const std::filesystem::path& file, std::string_view what) try {
  return json_text(parse_file(
      file, what, [](std::istream& text) { return parse_json(text, "measurements", [](const Json&) {}); }));
} catch (const MalformedData& error) {
  throw_usage(
      fmt::format("the {} {} cannot be read: {}", what, quote(file.string()), printable(error.what())),
      "Check the path and the file.");
}

void read_stored_file(const std::filesystem::path& file, std::string_view what, int newest_version,
                      const std::function<void(Json&)>& read) {
  read_document(file, what, newest_version, read);
}

}  // namespace mndiag::storage
