#include "cli/options/parser.hpp"

#include <CLI/CLI.hpp>
#include <fmt/format.h>

#include "results/model/failure.hpp"
#include "results/model/text.hpp"

namespace mndiag::cli {
namespace {

void declare(CLI::App& app, const Option& option) {
  if (option.kind == Option::Kind::flag) {
    app.add_flag_callback(
        option.names, [&option] { option.take("true"); }, option.help);
    return;
  }
  // CLI11 would split a value in brackets, such as an IPv6 address, so each is taken as it comes.
  CLI::Option* declared = app.add_option_function<std::string>(option.names, option.take, option.help);
  declared->type_name(option.type);
  if (option.kind == Option::Kind::repeatable) declared->trigger_on_parse();
}

[[noreturn]] void refuse_unknown_option(const CLI::App& app, const std::string& given) {
  std::vector<std::string> names;
  for (const auto* option : app.get_options()) {
    for (const auto& name : option->get_lnames()) names.push_back("--" + name);
  }
  throw_usage(fmt::format("there is no option {}{}", quote(given),
                          suggestion(given.substr(0, given.find('=')), names)),
              fmt::format("See '{} --help'.", app.get_name()));
}

// What is no option. After "--", nothing is one.
std::vector<std::string> positional_values(const CLI::App& app) {
  std::vector<std::string> values;
  bool options_ended = false;
  for (const auto& value : app.remaining()) {
    if (value == "--" && !std::exchange(options_ended, true)) continue;
    if (!options_ended && value.size() > 1 && value.starts_with('-')) refuse_unknown_option(app, value);
    values.push_back(value);
  }
  return values;
}

void take_positionals(const CLI::App& app, const Options& options) {
  const std::vector<std::string> values = positional_values(app);
  const std::string see_help = fmt::format("See '{} --help'.", app.get_name());
  auto next = values.begin();
  for (const auto& option : options.all()) {
    if (!option.is_positional()) continue;
    if (next == values.end() && option.required)
      throw_usage(fmt::format("{} is required: {}", option.names, option.help), see_help);
    if (next != values.end()) option.take(*next++);
    while (option.kind == Option::Kind::arguments && next != values.end()) option.take(*next++);
  }
  if (next != values.end()) {
    throw_usage(fmt::format("{} was not expected", quote(*next)),
                "Put a list in quotes, as in --hostList 'a;b'. " + see_help);
  }
}

}  // namespace

ParsedArguments parse_arguments(const std::string& program, const Options& options,
                                std::vector<std::string> arguments) {
  CLI::App app("", program);
  app.option_defaults()->ignore_case();

  app.allow_extras();

  for (const auto& option : options.all()) {
    if (!option.is_positional()) declare(app, option);
  }
  try {
    std::ranges::reverse(arguments);
    app.parse(arguments);
  } catch (const CLI::CallForHelp&) {
    return {.wants_help = true};
  } catch (const CLI::ParseError& error) {
    throw_usage(printable(error.what()), fmt::format("See '{} --help'.", program));
  }
  ParsedArguments parsed;
  for (const auto& option : options.all()) {
    if (!option.is_positional() && app.count("--" + option.long_name()) > 0)
      parsed.given.insert(option.long_name());
  }
  if (!parsed.given.contains("version")) take_positionals(app, options);
  return parsed;
}

}  // namespace mndiag::cli
