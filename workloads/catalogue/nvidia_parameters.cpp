#include "workloads/catalogue/nvidia_parameters.hpp"

#include <algorithm>

#include "results/model/text.hpp"
#include "workloads/catalogue/parameters.hpp"

namespace mndiag::catalogue {
namespace {

const std::string mnubergemm_prefix = "mnubergemm.";
const std::string program_key = "nvidia.program";

}  // namespace

Dictionary parameters_for_nvidia_program(Dictionary values, const Dictionary& tuning,
                                         const std::string& path) {
  // Those of DCGM 4.6. The catalogue has the same time_to_run, freq and duty.
  Dictionary settings{
      {"workload", "GC"},     {"max_workload", "65536"}, {"dynamic_adj", ""}, {"MM_type", "ST_ST_SSS"},
      {"MM_sm_count", "144"}, {"MM_M_per_sm", "32"},     {"MM_N", "0"},       {"MM_max_workload", "65536"},
      {"CE_type", "H"},       {"CE_size", "200000"}};
  for (const auto& [name, value] : tuning) {
    const auto known = std::ranges::find(settings, lower_case(name),
                                         [](const auto& setting) { return lower_case(setting.first); });
    settings[known != settings.end() ? known->first : name] = value;
  }
  for (const auto& [name, value] : settings) values[mnubergemm_prefix + name] = value;
  values.erase(mnubergemm_prefix + "activities");
  values[program_key] = path;
  return values;
}

std::string nvidia_program_in(const Dictionary& values) {
  return values.contains(program_key) ? values.at(program_key) : "";
}

std::vector<std::string> nvidia_command(const Dictionary& values, int ranks) {
  Dictionary settings = values;
  if (ranks % 2 != 0) settings[mnubergemm_prefix + "NET_link_order"] = "snake";  // Pairs would leave one out.
  std::vector<std::string> command{nvidia_program_in(values)};
  for (const auto& [name, value] : settings) {
    if (!name.starts_with(mnubergemm_prefix)) continue;
    command.push_back("--" + name.substr(mnubergemm_prefix.size()));
    if (!value.empty()) command.push_back(value);
  }
  return command;
}

bool asks_for_own_mnubergemm(const Dictionary& values) {
  const Parameters given("mnubergemm", values);
  const Parameters defaults("mnubergemm", resolve_parameters(find_workload("mnubergemm"), {}).values);
  return given.has("gemm_size") || given.text("activities") != defaults.text("activities");
}

}  // namespace mndiag::catalogue
