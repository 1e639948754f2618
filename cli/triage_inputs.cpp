#include "cli/triage_inputs.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "orchestrator/operations/triage/saved_output.hpp"
#include "results/model/text.hpp"
#include "results/triage/nccl_tests.hpp"

namespace mndiag::cli {

Dictionary layer_owners(const std::vector<std::string>& texts) {
  Dictionary owners;
  for (const std::string_view text : texts) {
    const std::size_t equals = text.find('=');
    std::string layer = lower_case(trim(text.substr(0, equals)));
    std::ranges::replace(layer, '_', '-');
    if (equals == std::string_view::npos || std::ranges::count(triage::layer_names(), layer) == 0) {
      throw_usage(fmt::format("--owner needs LAYER=TEXT, not {}", quote(text)),
                  fmt::format("The layers are {}.", join(triage::layer_names(), ", ")));
    }
    owners[layer] = trim(text.substr(equals + 1));
  }
  return owners;
}

void read_saved_outputs(const std::vector<std::string>& logs, const std::vector<std::string>& nccl_tests,
                        triage::TriageRequest& request) {
  constexpr std::size_t most_kept = std::size_t{1} << 20U;
  constexpr std::size_t most_sweeps = 1024;
  const auto log_files = triage::files_named(logs);
  const auto test_files = triage::files_named(nccl_tests);
  triage::NcclLogReader reader;
  const auto read = [&](const std::string& path, const char* what, const auto& take) {
    const std::size_t share = most_kept / (log_files.size() + test_files.size());
    triage::GivenFile& kept =
        request.given_files.emplace_back(triage::GivenFile{std::filesystem::path(path).filename()});
    triage::read_saved_output(path, what, [&](std::string_view lines) {
      if (kept.text.size() < share) kept.text += lines.substr(0, share - kept.text.size());
      take(lines);
    });
    if (kept.text.size() == share) kept.text += fmt::format("\n[The rest is in {}.]\n", path);
  };
  for (const auto& path : log_files)
    read(path, "NCCL log", [&](std::string_view lines) { reader.read(lines); });
  const auto refuse = [](const std::string& path) {
    throw_usage(fmt::format("{} holds no table of nccl-tests", quote(path)),
                "Give what a test such as all_reduce_perf printed, with its '#' lines.");
  };
  std::vector<std::string> passed_over;
  for (const auto& path : test_files) {
    triage::NcclTestsReader sweeps(path);
    read(path, "nccl-tests output", [&](std::string_view lines) {
      sweeps.read(lines);
      if (logs.empty()) reader.read(lines);
    });
    const auto found = sweeps.finish();
    // A folder of results holds other things too.
    if (found.empty() && std::ranges::count(nccl_tests, path) > 0) refuse(path);
    if (found.empty()) passed_over.push_back(std::filesystem::path(path).filename());
    request.saved_sweeps.insert(request.saved_sweeps.end(), found.begin(), found.end());
    if (request.saved_sweeps.size() > most_sweeps)
      throw_usage(fmt::format("--nccl-tests is past the limit of {} runs", most_sweeps));
  }
  if (!passed_over.empty() && request.saved_sweeps.empty()) refuse(nccl_tests.front());
  if (!passed_over.empty())
    request.run.notices.push_back(
        fmt::format("Passed over, for lack of a table of nccl-tests: {}{}.", quote(passed_over.front()),
                    passed_over.size() > 1 ? " and " + count_of(passed_over.size() - 1, "other file") : ""));
  const auto choices = reader.choices();
  if (!logs.empty() || std::ranges::any_of(choices, [](const auto& host) { return !host.networks.empty(); }))
    request.logged_choices = choices;
}

void read_job_output(const std::vector<std::string>& files, triage::TriageRequest& request) {
  triage::NcclLogReader reader;
  for (const auto& file : files) {
    // The job's owner chose it, and a pipe or a device would never end.
    if (std::error_code unreadable; !std::filesystem::is_regular_file(file, unreadable)) continue;
    try {
      triage::read_saved_output(file, "job's output", [&](std::string_view lines) { reader.read(lines); });
    } catch (const CannotProceed& error) {
      if (error.failure().stage != Stage::usage) throw;
      request.run.notices.push_back(fmt::format("Left out: {}.", error.what()));
    }
  }
  if (const auto choices = reader.choices();
      std::ranges::any_of(choices, [](const auto& host) { return !host.networks.empty(); })) {
    request.logged_choices = choices;
  } else {
    request.run.notices.emplace_back(
        "The job's output has no log of NCCL's, which NCCL_DEBUG=INFO would give.");
  }
}

}  // namespace mndiag::cli
