#include "results/storage/baseline_store.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <fstream>

#include "results/model/text.hpp"
#include "results/rendering/document.hpp"
#include "results/storage/files.hpp"
#include "results/storage/stored_runs.hpp"

namespace mndiag::storage {
namespace {

bool is_baseline_name(std::string_view name) {
  const auto plain = [](unsigned char c) { return c < 0x80 && std::isalnum(c) != 0; };
  return !name.empty() && name.size() <= 100 && plain(name.front()) &&
         std::ranges::all_of(name, [&](char c) { return plain(c) || c == '-' || c == '_' || c == '.'; });
}

std::filesystem::path baseline_file(const std::filesystem::path& state_dir, const std::string& name) {
  if (!is_baseline_name(name)) {
    throw_usage(fmt::format("{} cannot be a baseline's name", quote(name)),
                "Use up to 100 letters, digits, '-', '_' and '.', starting with a letter or a digit.");
  }
  return state_dir / "baselines" / (name + ".json");
}

std::filesystem::path existing_baseline_file(const std::filesystem::path& state_dir,
                                             const std::string& name) {
  auto file = baseline_file(state_dir, name);
  std::error_code error;
  if (std::filesystem::exists(file, error) || error) return file;
  const auto names = baseline_names(state_dir);
  throw_usage(fmt::format("there is no baseline {} in {}{}", quote(name), printable(state_dir.string()),
                          suggestion(name, names)),
              "'mndiag baseline list' shows the baselines, and 'mndiag baseline save NAME RUN' makes one.");
}

bool can_judge(const baselines::Baseline& baseline) {
  if (!baseline.stages.empty()) {
    return baseline.profiles.empty() && std::ranges::all_of(baseline.stages, [](const auto& stage) {
             return stage.stages.empty() && can_judge(stage);
           });
  }
  const auto sound = [](const baselines::KnownGood& known) {
    return known.distribution.p1 > 0 && known.distribution.p50 > 0 && known.distribution.spread >= 0;
  };
  return baseline.tolerance > 0 && baseline.tolerance < 1 && !baseline.profiles.empty() &&
         std::ranges::all_of(baseline.profiles, [&](const baselines::Profile& profile) {
           return profile.size.ranks > 0 && !profile.figures.empty() &&
                  std::ranges::all_of(profile.figures, sound);
         });
}

baselines::Baseline read_baseline(const std::filesystem::path& file) {
  baselines::Baseline baseline;
  read_stored_file(file, "baseline", baselines::Baseline::current_version, [&](Json& json) {
    read_json_value(json, baseline);
    if (!can_judge(baseline)) throw MalformedData("its tolerance or its figures are missing or out of range");
  });
  return baseline;
}

[[noreturn]] void throw_unchanged_baseline(const std::system_error& error) {
  throw CannotProceed(Stage::rendering, error.what(), "Check the permissions and the free space there.");
}

void back_up(const std::filesystem::path& file) try {
  std::ifstream old(file, std::ios::binary);
  if (!old) throw std::system_error(errno, std::generic_category(), "cannot back up " + file.string());
  write_atomically(file.string() + ".old", std::string(std::istreambuf_iterator<char>(old), {}));
} catch (const std::system_error& error) {
  throw_unchanged_baseline(error);
}

void write_baseline(const std::filesystem::path& file, const baselines::Baseline& baseline) try {
  std::filesystem::create_directories(file.parent_path());
  write_atomically(file, rendering::document_text(to_json_value(baseline)));
} catch (const std::system_error& error) {
  throw_unchanged_baseline(error);
}

}  // namespace

std::vector<std::string> baseline_names(const std::filesystem::path& state_dir) {
  std::vector<std::string> names;
  std::error_code absent;
  for (const auto& entry : std::filesystem::directory_iterator(state_dir / "baselines", absent)) {
    if (entry.path().extension() == ".json" && is_baseline_name(entry.path().stem().string()))
      names.push_back(entry.path().stem());
  }
  std::ranges::sort(names);
  return names;
}

baselines::Baseline load_baseline(const std::filesystem::path& state_dir, const std::string& name) {
  baselines::Baseline baseline = read_baseline(existing_baseline_file(state_dir, name));
  baseline.name = name;  // The file may have been copied or renamed.
  for (auto& stage : baseline.stages) stage.name = name;
  return baseline;
}

bool store_baseline(const std::filesystem::path& state_dir, const baselines::Baseline& baseline) {
  const auto file = baseline_file(state_dir, baseline.name);
  std::error_code absent;
  const bool replaces = exists(file, absent);
  if (replaces) back_up(file);
  write_baseline(file, baseline);
  return replaces;
}

void delete_baseline(const std::filesystem::path& state_dir, const std::string& name) try {
  std::filesystem::remove(existing_baseline_file(state_dir, name));
} catch (const std::system_error& error) {
  throw_unchanged_baseline(error);
}

void keep_baseline_with_run(const std::filesystem::path& run_folder, const baselines::Baseline& baseline) {
  write_baseline(run_folder / "baseline.json", baseline);
}

std::optional<baselines::Baseline> baseline_kept_with_run(const std::filesystem::path& run_folder) try {
  baselines::Baseline baseline = read_baseline(run_folder / "baseline.json");
  return baseline.stages.empty() ? std::optional(std::move(baseline)) : std::nullopt;
} catch (const CannotProceed&) {
  return std::nullopt;
}

}  // namespace mndiag::storage
