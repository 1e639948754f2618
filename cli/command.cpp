#include "cli/command.hpp"

#include <unistd.h>

#include <algorithm>

#include "results/rendering/document.hpp"
#include "results/rendering/table.hpp"

namespace mndiag::cli {

#define MNDIAG_ENTRY(name) CommandEntry name##_command();
#include "command.entries"
#undef MNDIAG_ENTRY

const std::vector<CommandEntry>& commands() {
  static const auto all = [] {
    std::vector<CommandEntry> entries;
#define MNDIAG_ENTRY(name) entries.push_back(name##_command());
#include "command.entries"
#undef MNDIAG_ENTRY
    const auto run = std::ranges::find(entries, "run", &CommandEntry::name);
    std::rotate(entries.begin(), run, run + 1);
    return entries;
  }();
  return all;
}

void CommonOptions::declare(Options& options) {
  options.flag("-j,--json", json, "Print exactly one JSON document");
  options.text("--config", "FILE", config, "Defaults for the options, in TOML");
  options.flag("--version", version, "Print the version");
}

CommandOptions options_by_command() {
  CommandOptions all;
  for (const auto& entry : commands()) {
    Options options;
    entry.make()->declare(options);
    CommonOptions().declare(options);
    for (auto& option : all[entry.name] = options.all()) option.take = nullptr;
  }
  return all;
}

void CliCommand::show_failure(Console& console, const std::string& name, const Failure& failure) {
  if (console.json) console.print_document(rendering::document_header(name, failure));
  if (!console.json) Console::print_error(rendering::failure_text(failure, style_of(STDERR_FILENO)));
}

}  // namespace mndiag::cli
