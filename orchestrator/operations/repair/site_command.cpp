#include "orchestrator/operations/repair/site_command.hpp"

#include <fmt/format.h>
#include <sys/wait.h>

#include <csignal>
#include <system_error>

#include "orchestrator/operations/repair/waiting.hpp"
#include "orchestrator/system/machine.hpp"
#include "orchestrator/system/subprocess.hpp"
#include "orchestrator/transport/remote_command.hpp"
#include "results/model/text.hpp"
#include "results/repair/placeholders.hpp"

namespace mndiag::repair {
namespace {

os::Environment environment_for(const Repair& repair) {
  os::Environment environment = os::own_environment();
  for (const auto& [name, value] : placeholder_values(repair))
    environment["MNDIAG_" + upper_case(name)] = value;
  environment["MNDIAG_REASON"] = printable(repair.fault.message.substr(0, 1000));
  return environment;
}

}  // namespace

std::string run_site_command(const std::vector<std::string>& arguments, const Repair& repair,
                             const std::filesystem::path& log, double timeout) {
  pid_t child = 0;
  try {
    // The child inherits the lock with its output, and so shows that it is running to any later mndiag.
    const os::Descriptor output = lock_file(log);
    child = os::spawn({arguments, environment_for(repair), -1, output.get(), output.get(), false});
  } catch (const std::system_error& error) {
    return fmt::format("the command could not be started: {}", error.what());
  }
  int status = 0;
  const auto has_ended = [&] { return waitpid(child, &status, WNOHANG) == child; };
  if (!await_condition(has_ended, timeout)) {
    kill(-child, SIGKILL);
    await_condition(has_ended, 5);
    return fmt::format("the command did not end within {:.0f} s, and was killed", timeout);
  }
  const os::ExitStatus ending = os::ExitStatus::from_wait(status);
  if (ending.success()) return "";
  const std::string said = transport::last_words_of(os::read_small_file(log));
  return fmt::format("the command {}{}", ending.describe(), said.empty() ? "" : ": " + said);
}

bool site_command_is_running(const std::filesystem::path& log) { return !lock_file(log); }

}  // namespace mndiag::repair
