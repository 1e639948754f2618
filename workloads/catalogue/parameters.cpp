#include "workloads/catalogue/parameters.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "results/model/failure.hpp"
#include "results/model/text.hpp"
#include "results/model/units.hpp"
#include "workloads/catalogue/nvidia_parameters.hpp"
#include "workloads/catalogue/qualification.hpp"
#include "workloads/catalogue/test_cases.hpp"

namespace mndiag::catalogue {
namespace {

constexpr const char* see_list = "'mndiag list' shows every parameter.";

std::string full_name(std::string_view group, std::string_view name) {
  return fmt::format("{}.{}", group, name);
}

std::vector<const ParameterGroup*> all_groups() {
  std::vector<const ParameterGroup*> groups{&open_mpi_parameters(), &qualification_parameters()};
  for (const auto& workload : workloads()) groups.push_back(&workload);
  return groups;
}

std::optional<double> number_in(Unit unit, std::string_view value) {
  constexpr double mebibyte = 0x1p20;
  switch (unit) {
    case Unit::seconds: return parse_duration(value);
    case Unit::bytes: return parse_size(value);
    case Unit::mebibytes: return parse_size(value, mebibyte).value_or(-1) / mebibyte;
    case Unit::none: break;
  }
  return parse_real(value);
}

// To follow "a whole number".
std::string_view unit_text(Unit unit) {
  switch (unit) {
    case Unit::seconds: return " of seconds, or a time such as 10m,";
    case Unit::bytes: return " of bytes, or a size such as 1G,";
    case Unit::mebibytes: return " of MiB, or a size such as 1G,";
    case Unit::none: break;
  }
  return "";
}

std::optional<std::string> canonical_number(const ParameterSpec& spec, std::string_view value) {
  const auto number = number_in(spec.unit, value);
  if (!number || *number < spec.minimum || *number > spec.maximum) return std::nullopt;
  if (spec.type == ParameterType::real) return fmt::format("{}", *number);
  const auto whole = static_cast<std::int64_t>(*number);
  return static_cast<double>(whole) == *number ? std::optional(std::to_string(whole)) : std::nullopt;
}

std::string canonical_size(const std::string& name, std::string_view value) {
  const double percent =
      value.ends_with('%') ? parse_real(trim(value.substr(0, value.size() - 1))).value_or(0) : 0;
  if (percent > 0 && percent <= 100) return fmt::format("{}%", percent);
  if (const double bytes = parse_size(value).value_or(0); bytes >= 4096 && bytes <= 0x1p50)
    return std::to_string(static_cast<std::uint64_t>(bytes));
  throw_usage(fmt::format("{} must be a size from 4K, as 512M or 20G, or a share up to 100%, not {}", name,
                          quote(value)),
              see_list);
}

std::string canonical_choices(const ParameterSpec& spec, const std::string& name, std::string_view value) {
  const auto items = spec.type == ParameterType::list ? words(value, ", \t") : std::vector{value};
  std::vector<std::string> chosen;
  for (const auto item : items.empty() ? std::vector{value} : items) {
    if (std::ranges::count(spec.unsupported, lower_case(item)) > 0) {
      throw_usage(fmt::format("{} {} is not supported", name, quote(item)), see_list);
    }
    const auto choice = std::ranges::find(spec.choices, lower_case(item), lower_case);
    if (choice == spec.choices.end()) {
      throw_usage(fmt::format("{} has no choice {}{}", name, quote(item), suggestion(item, spec.choices)),
                  see_list);
    }
    if (std::ranges::count(chosen, *choice) == 0) chosen.push_back(*choice);
  }
  return join(chosen, ",");
}

std::string canonical_value(const ParameterSpec& spec, const std::string& name,
                            std::optional<std::string_view> value) {
  if (spec.is_switch() && value) {
    const std::string word = lower_case(*value);
    if (word == "1" || word == "true" || word == "yes" || word == "on") return "true";
    if (word == "0" || word == "false" || word == "no" || word == "off") return "false";
    throw_usage(fmt::format("{} is 0 or 1, not {}", name, quote(*value)), see_list);
  }
  if (spec.type == ParameterType::flag) {
    if (value) throw_usage(fmt::format("{} is a flag, and takes no value", name), see_list);
    return "true";
  }
  if (!value) throw_usage(fmt::format("{} needs a value, as in {}=VALUE", name, name), see_list);
  if (spec.type == ParameterType::size) return canonical_size(name, *value);
  if (spec.type == ParameterType::text) {
    const auto items = words(*value, ", \t");
    if (items.empty()) throw_usage(fmt::format("{} needs a value", name), see_list);
    return lower_case(join({items.begin(), items.end()}, ","));
  }
  if (spec.type == ParameterType::choice || spec.type == ParameterType::list)
    return canonical_choices(spec, name, *value);
  const auto number = canonical_number(spec, *value);
  if (!number) {
    throw_usage(fmt::format("{} must be {}{} from {}, not {}", name,
                            spec.type == ParameterType::integer ? "a whole number" : "a number",
                            unit_text(spec.unit), allowed_values(spec), quote(*value)),
                see_list);
  }
  return *number;
}

bool is_ignored_name(const ParameterGroup& group, const std::string& name) {
  return std::ranges::any_of(group.ignored, [&](const std::string& pattern) {
    const std::string lower = lower_case(pattern);
    return lower.ends_with('*') ? name.starts_with(lower.substr(0, lower.size() - 1)) : name == lower;
  });
}

bool is_option_name(std::string_view name) {
  const auto allowed = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '-'; };
  return !name.empty() && std::ranges::all_of(name, allowed);
}

[[noreturn]] void refuse_unknown_parameter(std::string_view given, const std::string& meant) {
  std::vector<std::string> names;
  for (const auto* group : all_groups()) {
    for (const auto& spec : group->parameters) names.push_back(full_name(group->name, spec.name));
  }
  throw_usage(fmt::format("there is no parameter {}{}", quote(given), suggestion(meant, names)), see_list);
}

void require_consistency(const std::string& workload, const Dictionary& values) {
  if (traits_of(workload).measures_transfers) selected_cases(workload, values);
  const Parameters parameters(workload, values);
  if (parameters.has("max_bytes") && parameters.integer("max_bytes") < parameters.integer("min_bytes")) {
    throw_usage(fmt::format("{0}.max_bytes is less than {0}.min_bytes", workload), see_list);
  }
}

class Resolver {
 public:
  Resolver(const ParameterGroup& workload, bool any_tuning) : workload_(workload), any_tuning_(any_tuning) {
    for (const auto* group : {&workload, &open_mpi_parameters()}) {
      for (const auto& spec : group->parameters) {
        if (!spec.default_value.empty()) values_[full_name(group->name, spec.name)] = spec.default_value;
      }
    }
  }

  void apply(std::string_view setting) {
    const std::size_t equals = setting.find('=');
    const std::string_view given = trim(setting.substr(0, equals));
    const auto value =
        equals == std::string_view::npos ? std::nullopt : std::optional(trim(setting.substr(equals + 1)));
    const std::size_t dot = given.find('.');
    const std::string prefix =
        dot == std::string_view::npos ? workload_.name : lower_case(given.substr(0, dot));
    const std::string name = lower_case(given.substr(dot + 1));

    for (const auto* group : all_groups()) {
      if (group->name != prefix) continue;
      const auto spec =
          std::ranges::find(group->parameters, name, [](const auto& p) { return lower_case(p.name); });
      if (spec != group->parameters.end()) return set(*group, *spec, value);
      const bool takes_any = any_tuning_ && !group->ignored.empty();
      if (!is_option_name(name) || !(takes_any || is_ignored_name(*group, name))) break;
      tuning_[std::string(given.substr(dot + 1))] = value.value_or("");
      return unused_.push_back(printable(given));
    }
    refuse_unknown_parameter(given, full_name(prefix, name));
  }

  ResolvedParameters finish() {
    require_consistency(workload_.name, values_);
    ResolvedParameters result{
        .values = std::move(values_), .tuning = std::move(tuning_), .given = std::move(given_)};
    for (const auto& spec : workload_.parameters) {
      const std::string name = full_name(workload_.name, spec.name);
      if (spec.help.starts_with("Has no effect") && result.values.at(name) == "true")
        result.notices.push_back(name + ": " + spec.help);
    }
    if (!unused_.empty()) {
      result.notices.push_back(fmt::format("{}: {}.", unused_tuning_notice, join(unused_, ", ")));
    }
    if (!foreign_.empty()) {
      result.notices.push_back(
          fmt::format("Ignored, since {} is running: {}.", workload_.name, join(foreign_, ", ")));
    }
    return result;
  }

 private:
  void set(const ParameterGroup& group, const ParameterSpec& spec, std::optional<std::string_view> value) {
    const std::string name = full_name(group.name, spec.name);
    std::string canonical = canonical_value(spec, name, value);
    if (&group == &workload_ || &group == &open_mpi_parameters()) {
      values_[name] = std::move(canonical);
      given_.push_back(name);
    } else {
      foreign_.push_back(name);
    }
  }

  const ParameterGroup& workload_;
  bool any_tuning_;
  Dictionary values_;
  Dictionary tuning_;
  std::vector<std::string> given_;
  std::vector<std::string> unused_;
  std::vector<std::string> foreign_;
};

}  // namespace

ResolvedParameters resolve_parameters(const ParameterGroup& workload, const std::vector<std::string>& texts,
                                      bool any_tuning) {
  Resolver resolver(workload, any_tuning);
  std::size_t count = 0;
  for (const auto& text : texts) {
    for (const auto setting : split(text, ';')) {
      if (trim(setting).empty()) continue;
      if (++count > max_parameter_settings) {
        throw_usage(fmt::format("more than the limit of {} parameters were given", max_parameter_settings));
      }
      resolver.apply(setting);
    }
  }
  return resolver.finish();
}

int cases_per_device(const std::string& workload, const Dictionary& values) {
  if (traits_of(workload).measures_transfers) return 0;
  if (!nvidia_program_in(values).empty()) return 1;
  return static_cast<int>(Parameters(workload, values).list(traits_of(workload).cases_parameter).size());
}

bool Parameters::has(std::string_view name) const { return values_.contains(full_name(group_, name)); }
const std::string& Parameters::text(std::string_view name) const {
  return values_.at(full_name(group_, name));
}
std::int64_t Parameters::integer(std::string_view name) const { return parse_integer(text(name)).value(); }
double Parameters::real(std::string_view name) const { return parse_real(text(name)).value(); }

std::vector<std::string> Parameters::list(std::string_view name) const {
  const auto items = words(text(name), ",");
  return {items.begin(), items.end()};
}

MemorySize Parameters::size(std::string_view name) const {
  const std::string& value = text(name);
  if (value.ends_with('%')) return {.percent = parse_real(value.substr(0, value.size() - 1)).value()};
  return {.bytes = static_cast<std::uint64_t>(integer(name))};
}

std::vector<std::string> parameter_settings(const Dictionary& values) {
  std::vector<std::string> settings;
  for (const auto& [name, value] : values) {
    if (!value.empty() && (value != "false" || name.starts_with("openmpi.")))
      settings.push_back(value == "true" ? name : name + "=" + value);
  }
  return settings;
}

}  // namespace mndiag::catalogue
