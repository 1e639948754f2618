#include "cli/options/configuration.hpp"

#include <fmt/format.h>
#include <toml++/toml.h>

#include <filesystem>

#include "results/model/failure.hpp"
#include "results/model/text.hpp"
#include "results/settings/toml_text.hpp"

namespace mndiag::cli {
namespace {

[[noreturn]] void refuse_setting(const std::string& path, std::size_t line, std::string_view cause) {
  throw_usage(fmt::format("{}, line {}: {}", printable(path), line, cause),
              "Correct the file; see CONFIGURATION in 'man mndiag'.");
}

// hostList, host_list and host-list are one name.
std::string plain_key(std::string_view key) {
  std::string plain = lower_case(key);
  std::erase_if(plain, [](char c) { return c == '-' || c == '_'; });
  return plain;
}

bool takes_pairs(const Option& option) {
  return option.kind == Option::Kind::repeatable && contains(option.type, "=");
}

class SettingsReader {
 public:
  SettingsReader(const std::string& path, const CommandOptions& known) : path_(path), known_(known) {}

  Configuration::Settings read(const toml::table& file) {
    for (const auto& [key, value] : file) {
      const std::string command = lower_case(key.str());
      if (!value.is_table() || !known_.contains(command)) {
        read_setting("", key, value);
        continue;
      }
      for (const auto& [own_key, own_value] : *value.as_table()) read_setting(command, own_key, own_value);
    }
    return std::move(settings_);
  }

 private:
  void read_setting(const std::string& command, const toml::key& key, const toml::node& value) {
    line_ = key.source().begin.line;
    const Option& option = find_option(command, key.str());
    Configuration::Setting setting{.line = line_};
    add_values(option, "", value, setting.values);
    if (option.kind != Option::Kind::repeatable && setting.values.size() != 1)
      refuse_setting(path_, line_, fmt::format("{} takes one value", option.long_name()));
    if (!settings_.emplace(std::pair(command, option.long_name()), setting).second)
      refuse_setting(path_, line_, fmt::format("{} is set twice", option.long_name()));
  }

  [[nodiscard]] const Option& find_option(const std::string& command, std::string_view key) const {
    std::vector<std::string> names;
    for (const auto& [name, options] : known_) {
      if (command.empty()) names.push_back(name);
      for (const auto& option : options) {
        if (option.is_positional() || (!command.empty() && command != name)) continue;
        if (plain_key(names.emplace_back(option.long_name())) == plain_key(key)) return option;
      }
    }
    refuse_setting(path_, line_,
                   fmt::format("{} has no option {}{}", command.empty() ? "mndiag" : "mndiag " + command,
                               quote(key), suggestion(key, names)));
  }

  // A table's entries become KEY=VALUE, and those of a table within it OUTER.KEY=VALUE.
  void add_values(const Option& option, const std::string& key, const toml::node& value,
                  std::vector<std::string>& values) const {
    if (const auto* table = value.as_table()) {
      if (!takes_pairs(option))
        refuse_setting(path_, line_, fmt::format("{} cannot be a table", option.long_name()));
      for (const auto& [name, entry] : *table)
        add_values(option, fmt::format("{}{}{}", key, key.empty() ? "" : ".", name.str()), entry, values);
    } else if (const auto* array = value.as_array()) {
      std::vector<std::string> items;
      for (const auto& item : *array) add_values(option, "", item, key.empty() ? values : items);
      if (!key.empty()) values.push_back(key + "=" + join(items, ","));
    } else {
      values.push_back(key.empty() ? as_argument(option, text_of(value)) : key + "=" + text_of(value));
    }
  }

  static std::string text_of(const toml::node& value) {
    if (const auto* text = value.as_string()) return text->get();
    if (const auto* real = value.as_floating_point()) return fmt::format("{}", real->get());
    std::ostringstream text;
    value.visit(
        [&](const auto& concrete) { text << toml::toml_formatter(concrete, toml::format_flags::none); });
    return text.str();
  }

  [[nodiscard]] std::string as_argument(const Option& option, const std::string& text) const {
    if (option.kind == Option::Kind::flag) {
      const std::string word = lower_case(text);
      if (word == "true" || word == "yes" || word == "on" || word == "1") return "true";
      if (word == "false" || word == "no" || word == "off" || word == "0") return "false";
      refuse_setting(path_, line_,
                     fmt::format("{} is true or false, not {}", option.long_name(), quote(text)));
    }
    if (option.type == "LIST" && text.starts_with('@')) return "@" + located(text.substr(1));
    return option.type == "FILE" || option.type == "DIR" ? located(text) : text;
  }

  // The file means the same from any working directory, cron's too.
  [[nodiscard]] std::string located(const std::string& path) const {
    const char* home = std::getenv("HOME");
    if (path.starts_with("~/") && home != nullptr) return home + path.substr(1);
    return path.empty() || path == "-" ? path
                                       : (std::filesystem::absolute(path_).parent_path() / path).string();
  }

  const std::string& path_;
  const CommandOptions& known_;
  std::size_t line_ = 0;
  Configuration::Settings settings_;
};

}  // namespace

Configuration::Configuration(std::string_view text, std::string path, const CommandOptions& known)
    : path_(std::move(path)) {
  try {
    settings_ = SettingsReader(path_, known).read(parse_toml(text));
  } catch (const SettingMistake& mistake) {
    refuse_setting(path_, mistake.line, "this is not TOML: " + mistake.cause);
  }
}

void Configuration::apply(const std::string& command, const Options& options,
                          const std::set<std::string>& given) const {
  for (const auto& option : options.all()) {
    if (option.is_positional() || (given.contains(option.long_name()) && !takes_pairs(option))) continue;
    const bool has_own = settings_.contains({command, option.long_name()});
    for (const auto& scope : {std::string(), command}) {
      const auto found = settings_.find({scope, option.long_name()});
      if (found == settings_.end() || (scope.empty() && has_own && !takes_pairs(option))) continue;
      try {
        for (const auto& value : found->second.values) option.take(value);
      } catch (const CannotProceed& error) {
        refuse_setting(path_, found->second.line, error.what());
      }
    }
  }
}

}  // namespace mndiag::cli
