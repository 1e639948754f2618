#pragma once

#include <functional>
#include <memory>
#include <string>

#include "cli/console.hpp"
#include "cli/options/configuration.hpp"

namespace mndiag::cli {

// One of mndiag's commands. Each has CommonOptions besides those that it declares.
class CliCommand {
 public:
  virtual ~CliCommand() = default;

  virtual void declare(Options& options) = 0;
  // Returns the exit status. It may throw CannotProceed.
  virtual int run(Console& console) = 0;
  // Shows a failure that run() threw, or that kept it from being called.
  virtual void show_failure(Console& console, const std::string& name, const Failure& failure);
};

// For the list of commands.
enum class CommandKind { testing, diagnosing, reading, managing };

struct CommandEntry {
  std::string name;
  CommandKind kind;
  std::string summary;
  std::vector<std::string> examples;
  std::function<std::unique_ptr<CliCommand>()> make;
};

// Each file NAME_command.cpp defines `CommandEntry NAME_command()`, and the build lists them here. The first
// is the default.
const std::vector<CommandEntry>& commands();

// What every command has.
struct CommonOptions {
  bool json = false;
  bool version = false;
  std::string config;

  void declare(Options& options);
};

// For their names, kinds and help only: they cannot take values.
CommandOptions options_by_command();

}  // namespace mndiag::cli
