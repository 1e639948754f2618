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

namespace mndiag {
namespace {

// Each {word} in turn becomes what `value_of` gives. Other braces, as in a shell's ${name}, are left alone.
std::string substituted(const std::string& text,
                        const std::function<std::string(const std::string&)>& value_of) {
  std::string result;
  std::size_t done = 0;
  for (std::size_t open = 0; (open = text.find('{', open)) != std::string::npos; ++open) {
    const std::size_t close = text.find_first_not_of("abcdefghijklmnopqrstuvwxyz_", open + 1);
    if (close == std::string::npos || close == open + 1 || text[close] != '}' ||
        (open > 0 && text[open - 1] == '$'))
      continue;
    result += text.substr(done, open - done) + value_of(text.substr(open + 1, close - open - 1));
    done = close + 1;
  }
  return result + text.substr(done);
}

Environment environment_for(const Repair& repair) {
  Environment environment = own_environment();
  for (const auto& [name, value] : placeholder_values(repair))
    environment["MNDIAG_" + upper_case(name)] = value;
  environment["MNDIAG_REASON"] = printable(repair.fault.message.substr(0, 1000));
  return environment;
}

}  // namespace

Dictionary placeholder_values(const Repair& repair) {
  const HostFault& fault = repair.fault;
  return {{"id", repair.id},
          {"host", fault.host},
          {"action", remedy_name(repair.remedy)},
          {"source", std::string(name_of(fault.kind().source))},
          {"xid", fault.kind().xid ? std::to_string(*fault.kind().xid) : ""},
          {"gpu", join(fault.gpus, ",")},
          {"device", fault.device},
          {"service", fault.service}};
}

std::vector<std::string> with_known_placeholders(std::vector<std::string> arguments) {
  const Dictionary known = placeholder_values({});
  for (const auto& argument : arguments) {
    substituted(argument, [&](const std::string& name) {
      if (known.contains(name)) return name;
      std::vector<std::string> names;
      for (const auto& entry : known) names.push_back("{" + entry.first + "}");
      throw_usage(
          fmt::format("{} is unknown; the placeholders are {}", quote("{" + name + "}"), join(names, ", ")));
    });
  }
  return arguments;
}

std::string unfilled_placeholder(const std::vector<std::string>& arguments, const Dictionary& values) {
  std::string unfilled;
  for (const auto& argument : arguments) {
    // An empty Xid can misdirect no command.
    substituted(argument, [&](const std::string& name) {
      if (values.at(name).empty() && name != "xid") unfilled = name;
      return name;
    });
  }
  return unfilled;
}

std::vector<std::string> fill_placeholders(std::vector<std::string> arguments, const Dictionary& values) {
  for (auto& argument : arguments)
    argument = substituted(argument, [&](const std::string& name) { return values.at(name); });
  return arguments;
}

std::string run_site_command(const std::vector<std::string>& arguments, const Repair& repair,
                             const std::filesystem::path& log, double timeout) {
  pid_t child = 0;
  try {
    // The child inherits the lock with its output, and so shows that it is running to any later mndiag.
    const Descriptor output = lock_file(log);
    child = spawn({arguments, environment_for(repair), -1, output.get(), output.get(), false});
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
  const ExitStatus ending = ExitStatus::from_wait(status);
  if (ending.success()) return "";
  const std::string said = last_words_of(read_small_file(log));
  return fmt::format("the command {}{}", ending.describe(), said.empty() ? "" : ": " + said);
}

bool site_command_is_running(const std::filesystem::path& log) { return !lock_file(log); }

}  // namespace mndiag
