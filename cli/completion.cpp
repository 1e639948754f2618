#include "cli/completion.hpp"

#include <algorithm>

#include "cli/command.hpp"
#include "results/model/text.hpp"
#include "workloads/catalogue/catalogue.hpp"

namespace mndiag::cli {
namespace {

std::vector<std::string> parameter_names() {
  std::vector<catalogue::ParameterGroup> groups = catalogue::workloads();
  groups.push_back(catalogue::open_mpi_parameters());
  std::vector<std::string> names;
  for (const auto& group : groups) {
    for (const auto& parameter : group.parameters) names.push_back(group.name + "." + parameter.name + "=");
  }
  return names;
}

std::vector<std::string> values_of(const Option& option) {
  static const std::map<std::string, std::vector<std::string>> by_name{
      {"backend", {"cuda", "cpu"}},
      {"require-path", {"nvlink", "rdma"}},
      {"group-by", {"domain", "rack"}},
      {"format", {"table", "json", "junit", "prometheus", "csv", "html"}},
      {"output", {"table=", "json=", "junit=", "prometheus=", "csv=", "html="}},
      {"drill", {"crash:", "hang:", "corrupt:", "slow:"}},
      {"hostList", {":host"}},
      {"hostEngineAddress", {":host"}},
      {"parameters", parameter_names()}};
  if (option.type == "FILE") return {":file"};
  if (option.type == "DIR") return {":folder"};
  if (const auto found = by_name.find(option.long_name()); found != by_name.end()) return found->second;
  std::vector<std::string> names;
  for (const auto& workload : catalogue::workloads()) {
    if (option.long_name() == "run") names.push_back(workload.name);
  }
  return names;
}

std::vector<std::string> candidates_for(const std::vector<std::string>& typed) {
  std::vector<std::string> names;
  if (typed.size() == 1 && !typed.back().starts_with('-')) {
    for (const auto& entry : commands()) names.push_back(entry.name);
    return names;
  }
  const auto named = std::ranges::find(commands(), typed.front(), &CommandEntry::name);
  const auto options =
      options_by_command().at((named == commands().end() ? commands().front() : *named).name);
  const std::string_view previous = typed.size() > 1 ? typed[typed.size() - 2] : std::string_view();
  for (const auto& option : options) {
    if (option.is_positional() && !typed.back().starts_with('-')) names = {":file"};
    if (option.is_positional() || option.kind == Option::Kind::flag) continue;
    if (std::ranges::count(split(option.names, ','), previous) > 0) return values_of(option);
  }
  if (!names.empty()) return names;
  names = {"--help"};
  for (const auto& option : options) {
    if (!option.is_positional()) names.push_back("--" + option.long_name());
  }
  return names;
}

}  // namespace

std::string completions(const std::vector<std::string>& typed) {
  if (typed.empty()) return completions({""});
  std::string text;
  for (const auto& candidate : candidates_for(typed)) {
    if (candidate.starts_with(':') || lower_case(candidate).starts_with(lower_case(typed.back())))
      text += candidate + "\n";
  }
  return text;
}

}  // namespace mndiag::cli
