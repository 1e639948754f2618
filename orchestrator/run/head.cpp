#include "orchestrator/run/head.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include "orchestrator/system/machine.hpp"
#include "orchestrator/system/subprocess.hpp"
#include "results/model/text.hpp"

namespace mndiag::run {

std::filesystem::path state_directory(const std::string& chosen) {
  if (!chosen.empty()) return std::filesystem::absolute(chosen).lexically_normal();
  const std::filesystem::path xdg = os::environment_variable("XDG_STATE_HOME");
  return (xdg.is_absolute() ? xdg : os::home_directory() / ".local/state") / "mndiag";
}

Dictionary forwarded_environment(const RunRequest& request) {
  Dictionary environment = request.environment;
  for (const auto& variable : os::own_environment()) {
    if (variable.first.starts_with("NCCL_") || variable.first.starts_with("UCX_"))
      environment.insert(variable);
  }
  return environment;
}

bool root_is_allowed(const RunRequest& request) {
  const std::string value = lower_case(os::environment_variable("DCGM_MPIRUN_ALLOW_RUN_AS_ROOT"));
  return (request.allow_root && os::environment_variable(served_variable).empty()) ||
         !(value.empty() || value == "0" || value == "false" || value == "no");
}

void require_permission(const RunRequest& request) {
  if (geteuid() == 0 && !root_is_allowed(request)) {
    throw CannotProceed(Stage::authorization, "running as root is not allowed",
                        os::environment_variable(served_variable).empty()
                            ? "Run as an ordinary user, or give --allow-run-as-root."
                            : "Run as an ordinary user, or start the service with --allow-run-as-root.");
  }
}

std::string mpirun_path() {
  const std::string chosen = os::environment_variable("DCGM_MNDIAG_MPIRUN_PATH");
  const auto bundled = os::own_prefix() / "libexec/mndiag/openmpi/mpirun";
  if (std::error_code unreadable; chosen.empty() && std::filesystem::exists(bundled, unreadable))
    return bundled;
  std::string found = os::find_program(chosen.empty() ? "mpirun" : chosen);
  if (found.empty()) found = chosen.empty() ? MNDIAG_BUILD_MPIRUN : chosen;
  if (found.empty()) return "mpirun";
  // An absolute path tells mpirun where its daemons are on the other hosts. It refuses /bin, which links to
  // /usr/bin.
  const auto path = std::filesystem::absolute(found).lexically_normal();
  return path.parent_path() == "/bin" ? "/usr/bin" / path.filename() : path;
}

std::string open_mpi_version(std::string_view said) {
  // "mpirun (Open MPI) 4.1.4". Under another name it calls itself OpenRTE.
  for (const std::string_view marker : {"(Open MPI) ", "(OpenRTE) "}) {
    const std::size_t start = said.find(marker);
    const auto rest = words(start == std::string_view::npos ? "" : said.substr(start + marker.size()));
    if (!rest.empty()) return printable(rest.front());
  }
  return "";
}

Mpirun find_mpirun() {
  const std::string path = mpirun_path();
  const auto refuse = [](const std::string& message) {
    return CannotProceed(Stage::executable, message,
                         "Install Open MPI 4.1 or 5, or point DCGM_MNDIAG_MPIRUN_PATH at its mpirun.");
  };
  os::Captured answer;
  try {
    os::Command command{.arguments = {path, "--version"}};
    command.environment["HOME"] = os::home_directory();  // Open MPI 5 does nothing without it.
    answer = os::run_and_capture(command, std::chrono::seconds(20));
  } catch (const std::system_error& error) {
    throw refuse(fmt::format("mpirun is missing: {}", error.what()));
  }
  if (const std::string release = open_mpi_version(answer.output); !release.empty())
    return {path, static_cast<int>(std::strtol(release.c_str(), nullptr, 10)), release};
  throw refuse(fmt::format("{} is not Open MPI's mpirun: it answers --version with {}", path,
                           quote(trim(answer.output))));
}

}  // namespace mndiag::run
