// STATE/baselines/NAME.json. What cannot be found or read is a usage failure, and what cannot be written a
// rendering failure.
#pragma once

#include <filesystem>

#include "results/baselines/baseline.hpp"

namespace mndiag::storage {

// Sorted.
std::vector<std::string> baseline_names(const std::filesystem::path& state_dir);
baselines::Baseline load_baseline(const std::filesystem::path& state_dir, const std::string& name);
// Returns whether it replaced one of the same name, which is then kept as NAME.json.old.
bool store_baseline(const std::filesystem::path& state_dir, const baselines::Baseline& baseline);
void delete_baseline(const std::filesystem::path& state_dir, const std::string& name);

// A run keeps a copy of the baseline that it was judged by, since that may be replaced.
void keep_baseline_with_run(const std::filesystem::path& run_folder, const baselines::Baseline& baseline);
std::optional<baselines::Baseline> baseline_kept_with_run(const std::filesystem::path& run_folder);

}  // namespace mndiag::storage
