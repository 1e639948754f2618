#include "cli/options/help.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "results/model/text.hpp"
#include "results/rendering/columns.hpp"

namespace mndiag::cli {
namespace {

constexpr rendering::Style help_style{.width = help_width};

struct Purpose {
  std::string_view heading;
  std::string_view options;
};

// An option that is in none of these is the command's own, and comes first.
constexpr std::array purposes{
    Purpose{"Options", ""},
    Purpose{"Which hosts",
            "hostList partition reservation racks topology rails expect-gpus allow-mixed ignore-process"},
    Purpose{"What to run", "run parameters backend env drill isolate dry-run"},
    Purpose{"Groups", "group-by group-size max-concurrent min-coverage"},
    Purpose{"What fails",
            "tolerate fail-on fail-slow min-bandwidth baseline require-path models max-clock-skew"},
    Purpose{"Time limits", "budget timeout startup-timeout stall-timeout hang-timeout pause-timeout"},
    Purpose{"Reaching the hosts", "hostEngineAddress transport ssh-command remote-prefix allow-run-as-root"},
    Purpose{"On Kubernetes", "node-selector namespace image max-nodes pod-template"},
    Purpose{"Results", "json format output archive strict quiet verbose label state-dir"},
    Purpose{"General", "config version help"}};

const Purpose& purpose_of(const Option& option) {
  const auto* found = std::ranges::find_if(purposes, [name = option.long_name()](const Purpose& purpose) {
    return std::ranges::count(words(purpose.options), name) > 0;
  });
  return found == purposes.end() ? purposes.front() : *found;
}

std::string entry_of(const Option& option) {
  constexpr std::size_t column = 30;
  const auto names = split(option.names, ',');
  return help_entry(fmt::format("{} {}", fmt::join(names, ", "), option.type), option.help, column);
}

std::string section(std::string_view heading, const std::string& entries) {
  return entries.empty() ? "" : fmt::format("\n{}:\n{}", heading, entries);
}

}  // namespace

std::string help_entry(const std::string& name, const std::string& text, std::size_t column) {
  const std::string lead = fmt::format("  {:<{}}", trim(name), column - 2);
  if (lead.ends_with("  ")) return rendering::paragraph(lead, text, help_style);
  return fmt::format("  {}\n{}", trim(name),
                     rendering::paragraph(std::string(column, ' '), text, help_style));
}

std::string help_text(const std::string& program, const std::string& summary, const Options& options,
                      const std::vector<std::string>& examples) {
  std::vector<Option> all = options.all();
  all.push_back({.names = "-h,--help", .help = "Print this"});

  std::string usage = program + " [OPTIONS]";
  std::string arguments;
  for (const auto& option : all) {
    if (!option.is_positional()) continue;
    const std::string name = option.names + (option.kind == Option::Kind::arguments ? "..." : "");
    usage += option.required ? " " + name : " [" + name + "]";
    arguments += entry_of({.names = name, .help = option.help});
  }

  std::string text = rendering::paragraph("Usage: ", usage, help_style) + "\n" +
                     rendering::paragraph("", summary, help_style) +
                     section("Examples", fmt::format("  {}\n", fmt::join(examples, "\n  "))) +
                     section("Arguments", arguments);
  for (const auto& purpose : purposes) {
    std::string entries;
    for (const auto& option : all) {
      if (!option.is_positional() && &purpose_of(option) == &purpose) entries += entry_of(option);
    }
    text += section(purpose.heading, entries);
  }
  return text;
}

}  // namespace mndiag::cli
