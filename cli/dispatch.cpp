#include "cli/dispatch.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include "cli/command.hpp"
#include "cli/completion.hpp"
#include "cli/options/help.hpp"
#include "cli/options/parser.hpp"
#include "orchestrator/agent/agent.hpp"
#include "orchestrator/agent/answers/answer.hpp"
#include "orchestrator/agent/bug_report.hpp"
#include "orchestrator/operations/serve/head_session.hpp"
#include "orchestrator/system/descriptor.hpp"
#include "orchestrator/system/machine.hpp"
#include "orchestrator/system/signals.hpp"
#include "orchestrator/system/subprocess.hpp"
#include "results/model/text.hpp"
#include "results/model/text_file.hpp"
#include "results/rendering/document.hpp"
#include "results/rendering/table.hpp"
#include "version.hpp"

namespace mndiag::cli {
namespace {

// `mndiag mndiag ...` is what a script runs that had `dcgmi mndiag ...`, and `mndiag help X` is `mndiag X
// --help`.
void drop_other_spellings(std::vector<std::string>& arguments) {
  if (!arguments.empty() && arguments.front() == "mndiag") arguments.erase(arguments.begin());
  if (arguments.empty() || arguments.front() != "help") return;
  std::erase(arguments, "help");
  arguments.emplace_back("--help");
}

// Options alone mean `run`, as in dcgmi mndiag.
const CommandEntry& take_command(std::vector<std::string>& arguments) {
  if (arguments.empty() || arguments.front().starts_with('-')) return commands().front();
  std::vector<std::string> names{"help"};
  for (const auto& entry : commands()) {
    names.push_back(entry.name);
    if (entry.name != arguments.front()) continue;
    arguments.erase(arguments.begin());
    return entry;
  }
  throw_usage(fmt::format("there is no command {}{}", quote(arguments.front()),
                          suggestion(arguments.front(), names)));
}

std::string list_of_commands() {
  static const std::map<CommandKind, std::string_view> headings{
      {CommandKind::testing, "test hosts"},
      {CommandKind::diagnosing, "find and mend a fault"},
      {CommandKind::reading, "read results"},
      {CommandKind::managing, "look after mndiag"}};
  constexpr std::size_t column = 14;
  std::string text;
  for (const auto& [kind, heading] : headings) {
    text += fmt::format("\nCommands that {}:\n", heading);
    for (const auto& entry : commands()) {
      if (entry.kind == kind) text += help_entry(entry.name, entry.summary, column);
    }
  }
  return text + "\nSee 'mndiag help COMMAND' for each, and 'man mndiag' for the manual.\n";
}

void print_about(Console& console, const char* key, const std::string& value, const std::string& text) {
  Json document = rendering::document_header(key);
  document[key] = value;
  if (console.json) console.print_document(document);
  if (!console.json) console.print(text);
}

// The file that --config names, or else the first of the usual ones that exists.
Configuration load_configuration(std::string path) {
  const std::filesystem::path xdg = os::environment_variable("XDG_CONFIG_HOME");
  if (path.empty()) path = os::environment_variable("MNDIAG_CONFIG");
  for (const auto& folder :
       {xdg.is_absolute() ? xdg : os::home_directory() / ".config", std::filesystem::path("/etc")}) {
    const auto usual = folder / "mndiag/config.toml";
    if (std::error_code unreadable; path.empty() && exists(usual, unreadable)) path = usual;
  }
  if (path.empty()) return {};
  CommandOptions known = options_by_command();
  for (auto& [name, options] : known)
    std::erase_if(options, [](const Option& option) {
      return option.names == "--config" || option.names == "--version";
    });
  return {read_user_file(path, "configuration file", std::size_t{1} << 20U), path, known};
}

struct CommandLine {
  CommandLine(const CommandEntry& entry, CliCommand& command) : entry_(entry) {
    command.declare(options);
    common.declare(options);
  }

  ParsedArguments parse(const std::vector<std::string>& arguments) const {
    return parse_arguments(program(), options, arguments);
  }

  [[nodiscard]] std::string help() const {
    return help_text(program(), entry_.summary, options, entry_.examples) +
           (is_default() ? list_of_commands() : "");
  }

  Options options;
  CommonOptions common;

 private:
  [[nodiscard]] bool is_default() const { return &entry_ == &commands().front(); }

  [[nodiscard]] std::string program() const { return is_default() ? "mndiag" : "mndiag " + entry_.name; }

  const CommandEntry& entry_;
};

// Returns false if the command line asked only for help or the version.
bool parse(const CommandEntry& entry, CliCommand& command, const std::vector<std::string>& arguments,
           Console& console) {
  // The configuration goes in first, but a first reading must tell which it is and what it should leave out.
  const auto scratch = entry.make();
  CommandLine first(entry, *scratch);
  const ParsedArguments parsed = first.parse(arguments);
  if (parsed.wants_help) print_about(console, "help", first.help(), first.help());
  if (!parsed.wants_help && first.common.version)
    print_about(console, "version", version, fmt::format("mndiag {}\n", version));
  if (parsed.wants_help || first.common.version) return false;

  CommandLine line(entry, command);
  load_configuration(first.common.config).apply(entry.name, line.options, parsed.given);
  line.parse(arguments);
  console.json = line.common.json;
  return true;
}

int run_user_command(std::vector<std::string> arguments) {
  // Known before parsing, so that a usage error is a document too.
  Console console;
  console.json = std::ranges::any_of(
      arguments, [](const std::string& a) { return a == "-j" || lower_case(a) == "--json"; });
  const CommandEntry* entry = &commands().front();
  std::unique_ptr<CliCommand> command = entry->make();
  int status = 0;
  try {
    drop_other_spellings(arguments);
    entry = &take_command(arguments);
    command = entry->make();
    if (parse(*entry, *command, arguments, console)) status = command->run(console);
  } catch (const CannotProceed& error) {
    command->show_failure(console, entry->name, error.failure());
    status = exit_status(error.failure());
  }
  const bool had_result = status < 2 || status == 3;
  return console.write_failed() && had_result ? exit_status(Failure{.stage = Stage::rendering}) : status;
}

}  // namespace

int dispatch(const std::vector<std::string>& arguments) try {
  os::fill_standard_descriptors();
  if (arguments.size() == 3 && arguments[0] == "agent" && arguments[1] == "--lease")
    return agent::run_agent(os::Seconds(parse_real(arguments[2]).value_or(0)));
  if (arguments.size() == 2 && arguments[0] == "agent") return agent::run_answer(arguments[1]);
  if (arguments.size() == 2 && arguments[0] == "bug-report")
    return agent::run_bug_report(arguments[1] == "sudo");
  if (arguments == std::vector<std::string>{"head"}) return serve::run_head_session();
  if (!arguments.empty() && arguments.front() == "complete") {
    Console().print(completions({arguments.begin() + 1, arguments.end()}));
    return 0;
  }
  os::catch_interruptions();
  UserFile::while_reading = [] {
    if (os::interruption() != 0) throw CannotProceed(interruption_by(os::interruption()));
  };
  os::raise_descriptor_limit();
  return run_user_command(arguments);
} catch (const std::exception& error) {
  Console::print_error(fmt::format("mndiag: {}\n", printable(error.what())));
  return exit_status(Failure{.stage = Stage::launch});
}

}  // namespace mndiag::cli
