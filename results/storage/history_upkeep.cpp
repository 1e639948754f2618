// Keeping the history and the folders in step.
#include <fmt/format.h>

#include <set>

#include "results/model/text.hpp"
#include "results/rendering/document.hpp"
#include "results/rendering/document_reader.hpp"
#include "results/storage/history.hpp"
#include "results/storage/run_folder.hpp"
#include "results/storage/stored_runs.hpp"

namespace mndiag::storage {
namespace {

std::filesystem::path folder_of_entry(const std::filesystem::path& state_dir, const SqlRow& id_and_kind) {
  const std::string kind = id_and_kind[1].text();
  return state_dir /
         (rendering::is_made_of_runs(kind) ? "sweeps"
          : kind == "triage"               ? "triage"
                                           : "runs") /
         id_and_kind[0].text();
}

// The folder's name is the id, so that the entry always leads back to it.
void enter_folder(History& history, const std::filesystem::path& folder) {
  const auto filed = [&](auto result) {
    result.run.id = folder.filename();
    if (result.run.ended.empty()) throw MalformedData("it does not say when it ended");
    return result;
  };
  if (folder.parent_path().filename() == "triage") {
    return read_stored_file(
        folder / "result.json", "triage", rendering::document_format_version,
        [&](const Json& json) { history.enter(filed(rendering::report_from_triage(json)), "triage"); });
  }
  StoredResult result = read_result(folder);
  if (std::holds_alternative<rendering::SweepReport>(result) != (folder.parent_path().filename() == "sweeps"))
    throw MalformedData("it is in the wrong folder");
  std::visit([&](auto& one) { history.enter(filed(std::move(one))); }, result);
}

// Returns the file's new name, or nothing if it is sound.
std::optional<std::filesystem::path> set_aside_if_damaged(const std::filesystem::path& state_dir) {
  try {
    if (History(state_dir).database().query("PRAGMA integrity_check(1)").at(0).at(0).text() == "ok")
      return {};
  } catch (const DatabaseError& error) {
    if (!error.damaged()) throw;
  }
  const std::string file = history_database(state_dir);
  std::string aside = fmt::format("{}.damaged-{}", file, new_run_id());
  std::error_code error;
  std::filesystem::rename(file + "-journal", aside + "-journal", error);
  std::filesystem::rename(file, aside, error);
  if (error)
    throw DatabaseError(fmt::format("cannot rename {}: {}", file, error.message()), "Move it away by hand.");
  return aside;
}

// The result goes first, so that what a crash leaves of the folder is never read again.
void remove_folder(const std::filesystem::path& folder) {
  std::error_code error;
  if (!std::filesystem::is_symlink(folder, error)) std::filesystem::remove(folder / "result.json", error);
  std::filesystem::remove_all(folder, error);
  if (error) {
    throw CannotProceed(Stage::rendering,
                        fmt::format("cannot remove {}: {}", folder.string(), error.message()),
                        "Check who owns it.");
  }
}

// Runs that were killed. No run may last longer than 60 days, so these are not running.
std::vector<std::filesystem::path> abandoned_folders(const std::filesystem::path& state_dir,
                                                     const std::string& before) {
  const std::string limit =
      std::min(before, utc_text(std::chrono::system_clock::now() - std::chrono::days(60)));
  std::vector<std::filesystem::path> folders;
  std::error_code error;
  for (const auto& folder : std::filesystem::directory_iterator(state_dir / "runs", error)) {
    if (!is_run_id(folder.path().filename().string()) ||
        std::filesystem::exists(folder.path() / "result.json", error))
      continue;
    const auto changed = std::chrono::file_clock::to_sys(folder.last_write_time(error));
    if (!error && utc_text(std::chrono::floor<std::chrono::seconds>(changed)) < limit)
      folders.push_back(folder);
  }
  return folders;
}

}  // namespace

std::vector<std::string> History::read_folders(bool all) {
  std::set<std::filesystem::path> known;
  std::set<std::filesystem::path>
      settled;  // A sweep's result has a timeout failure while it is being updated.
  for (const auto& row :
       database_.query("SELECT id, kind, (kind IN ('sweep', 'qualify') AND failure_stage IS 'timeout') OR "
                       "id IN (SELECT id FROM entries_to_reread) FROM entries")) {
    known.insert(folder_of_entry(state_dir_, row));
    if (row[2].integer() == 0) settled.insert(folder_of_entry(state_dir_, row));
  }
  auto folders = run_folders(state_dir_);
  std::ranges::copy(sweep_folders(state_dir_), std::back_inserter(folders));
  std::ranges::copy(triage_folders(state_dir_), std::back_inserter(folders));
  std::erase_if(folders, [&](const auto& folder) { return !all && settled.contains(folder); });

  // A transaction for each folder leaves gaps in which runs can enter theirs.
  std::vector<std::string> notices;
  for (const auto& folder : folders) {
    try {
      enter_folder(*this, folder);
    } catch (const DatabaseError&) {
      throw;
    } catch (const std::exception& error) {
      notices.push_back(fmt::format("{} is left out: {}.", folder.filename().string(), error.what()));
    }
  }
  for (const auto& folder : known) {
    std::error_code error;
    if (all && !std::filesystem::exists(folder, error) && !error)
      database_.execute("DELETE FROM entries WHERE id = ?", {folder.filename().string()});
  }
  return notices;
}

std::vector<std::string> rebuild_history(const std::filesystem::path& state_dir) {
  const auto aside = set_aside_if_damaged(state_dir);
  std::vector<std::string> notices = History(state_dir).read_folders(true);
  if (aside) {
    notices.insert(
        notices.begin(),
        fmt::format("The database was damaged, and is kept as {}. Its repair ledger and its jobs' "
                    "diagnoses are not in the new one: check by hand any repair that was under way.",
                    aside->string()));
  }
  return notices;
}

std::vector<std::string> prune_history(const std::filesystem::path& state_dir, const std::string& before,
                                       bool dry_run) {
  if (std::error_code error; !std::filesystem::exists(state_dir, error) && !error) return {};
  History history(state_dir);
  history.read_folders();
  Database& database = history.database();
  std::vector<std::filesystem::path> folders = abandoned_folders(state_dir, before);
  for (const auto& row :
       database.query("SELECT id, kind FROM entries WHERE occasion NOT IN "
                      "(SELECT occasion FROM entries WHERE ended >= ?) ORDER BY ended, rowid",
                      {before})) {
    if (is_run_id(row[0].text())) folders.push_back(folder_of_entry(state_dir, row));
  }
  std::vector<std::string> ids;
  for (const auto& folder : folders) {
    ids.push_back(folder.filename());
    if (dry_run) continue;
    remove_folder(folder);
    database.execute("DELETE FROM entries WHERE id = ?", {ids.back()});
  }
  if (!dry_run) database.execute("DELETE FROM diagnoses WHERE time < ?", {before});
  return ids;
}

}  // namespace mndiag::storage
