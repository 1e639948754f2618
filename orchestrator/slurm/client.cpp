#include "orchestrator/slurm/client.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <system_error>

#include "orchestrator/system/program_output.hpp"
#include "orchestrator/system/signals.hpp"
#include "results/model/failure.hpp"
#include "results/model/host_list.hpp"
#include "results/model/text.hpp"

namespace mndiag::slurm {
namespace {

bool steers_slurm(std::string_view variable) {
  for (const char* kept : {"SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_JWT", "SLURM_SACK_SOCKET"}) {
    if (variable == kept) return false;
  }
  return std::ranges::any_of(
      std::initializer_list<const char*>{"SLURM_", "SLURMD_", "SRUN_", "SINFO_", "SACCT_", "SCONTROL_"},
      [&](const char* prefix) { return variable.starts_with(prefix); });
}

}  // namespace

bool slurm_is_configured() {
  const std::string program = os::find_program("sinfo");
  if (program.empty()) return false;
  if (!os::environment_variable("SLURM_CONF").empty() ||
      !os::environment_variable("SLURM_CONF_SERVER").empty())
    return true;
  const std::vector<std::filesystem::path> folders{
      "/etc/slurm", "/etc/slurm-llnl", "/run/slurm/conf",
      std::filesystem::path(program).parent_path().parent_path() / "etc"};
  return std::ranges::any_of(folders, [](const auto& folder) {
    std::error_code unreadable;
    return std::filesystem::exists(folder / "slurm.conf", unreadable);
  });
}

std::string own_slurm_job() {
  return os::environment_variable("SLURM_SCRIPT_CONTEXT").empty() ? os::environment_variable("SLURM_JOB_ID")
                                                                  : "";
}

os::Environment slurm_environment() {
  os::Environment environment = os::own_environment();
  std::erase_if(environment, [](const auto& variable) { return steers_slurm(variable.first); });
  return environment;
}

std::string ask_slurm(const std::vector<std::string>& arguments, os::Seconds patience,
                      const os::Environment& environment) {
  os::ProgramOutput said;
  try {
    said = os::output_of({arguments, environment}, "", patience, [] {
      if (os::interruption() != 0) throw CannotProceed(interruption_by(os::interruption()));
    });
  } catch (const std::system_error& error) {
    throw CannotProceed(Stage::executable, error.what(), "Put Slurm's commands on PATH.");
  }
  if (!said.status)
    throw_slurm_failure(arguments[0], fmt::format("timed out after {:.0f} s", patience.count()));
  if (said.status->success()) return said.output;
  const std::string complaint = said.errors + "\n" + said.output;
  throw_slurm_failure(arguments[0], trim(complaint).empty() ? "it " + said.status->describe() : complaint);
}

void throw_slurm_failure(const std::string& program, std::string_view complaint) {
  constexpr std::size_t max_length = 400;
  std::vector<std::string> lines;
  for (const auto line : words(complaint.substr(0, max_length), "\r\n")) lines.emplace_back(trim(line));
  const std::string message = fmt::format("Slurm's {} failed: {}", program, printable(join(lines, "; ")));
  const auto says = [text = lower_case(complaint)](std::initializer_list<const char*> phrases) {
    return std::ranges::any_of(phrases, [&](const char* phrase) { return contains(text, phrase); });
  };
  if (says({"invalid user id", "permission denied", "authentication"})) {
    throw CannotProceed(
        Stage::authorization, message,
        "Changing a node, or another user's job, takes root or one of Slurm's administrators.");
  }
  if (says({"unable to contact", "timed out", "connection", "configuration source", "zero bytes"}))
    throw CannotProceed(Stage::connection, message, "Check that 'sinfo' works on this machine.");
  throw_usage(message, "Check the names against 'squeue' and 'sinfo'.");
}

std::vector<std::string> expand_slurm_nodes(std::string_view list) {
  list = trim(list);
  if (list.empty() || list == "(null)" || list == "None assigned" || list == "n/a") return {};
  std::vector<std::string> names;
  for (auto& host : parse_host_list(list).hosts) names.push_back(std::move(host.name));
  return names;
}

}  // namespace mndiag::slurm
