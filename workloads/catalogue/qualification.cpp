#include "workloads/catalogue/qualification.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "results/model/failure.hpp"
#include "results/model/text.hpp"

namespace mndiag::catalogue {
namespace {

struct StageRow {
  const char* name;
  Extent extent;
  const char* workload;
  // By level.
  std::array<const char*, 3> settings;
  std::array<double, 3> seconds;  // Besides a time_to_run that is a duration.
};

constexpr std::array stage_rows{
    StageRow{"memory",
             Extent::device,
             "memory",
             {"time_to_run=1", "time_to_run=90", "time_to_run=1800"},
             {3, 3, 3}},
    StageRow{"compute",
             Extent::device,
             "compute",
             {"time_to_run=2", "time_to_run=150", "time_to_run=3600"},
             {4, 4, 4}},
    StageRow{"host-copies",
             Extent::device,
             "hostcopy",
             {"time_to_run=1", "time_to_run=30", "time_to_run=300"},
             {4, 4, 4}},
    StageRow{"nvlink-pairs",
             Extent::nvlink,
             "mnnvbandwidth",
             {"testcase=multinode_device_to_device_memcpy_write_ce;testSamples=1",
              "testcase=multinode_device_to_device_memcpy_write_ce,multinode_device_to_device_memcpy_read_sm;"
              "targetNumPairs=288",
              "testcase=multinode_device_to_device_memcpy_write_ce,multinode_device_to_device_memcpy_read_sm;"
              "targetNumPairs=-1"},
             {5, 20, 20}},
    StageRow{"fabric",
             Extent::fabric,
             "fabric",
             {"time_to_run=1", "time_to_run=60", "time_to_run=900"},
             {40, 70, 910}},
    StageRow{"adapters",
             Extent::adapters,
             "mnnvbandwidth",
             {"testcase=each_adapter;testSamples=1", "testcase=each_adapter",
              "testcase=each_adapter;testSamples=30"},
             {60, 100, 400}},
    StageRow{"collectives",
             Extent::whole_job,
             "nccl",
             {"collectives=all_reduce;step_factor=1024;iterations=5", "step_factor=16", "iterations=1000"},
             {4, 40, 600}},
    StageRow{"mixed-load",
             Extent::whole_job,
             "mnubergemm",
             {"time_to_run=1", "time_to_run=150", "time_to_run=3600"},
             {5, 9, 9}},
};

bool has_parameter(const ParameterGroup& group, const std::string& name) {
  return std::ranges::count(group.parameters, name,
                            [](const ParameterSpec& spec) { return lower_case(spec.name); }) > 0;
}

// One time_to_run for all must not cut short the stages for which it is a deadline.
std::vector<const ParameterGroup*> groups_taking(std::string_view setting) {
  const std::string given = lower_case(trim(setting.substr(0, setting.find('='))));
  const std::size_t dot = given.find('.');
  std::vector<const ParameterGroup*> groups;
  if (given == "level" || given.starts_with("qualify.") || given.starts_with("openmpi."))
    return {&qualification_parameters()};
  for (const auto& row : stage_rows) {
    const ParameterGroup& group = find_workload(row.workload);
    const bool takes = dot != std::string::npos ? group.name == given.substr(0, dot)
                       : given == "time_to_run" ? group.traits.timing == Timing::duration
                                                : has_parameter(group, given) && row.extent != Extent::fabric;
    if (takes) groups.push_back(&group);
  }
  if (groups.empty())
    groups.push_back(&qualification_parameters());  // Which refuses it, or notes that it is ignored.
  return groups;
}

}  // namespace

const ParameterGroup& qualification_parameters() {
  static const ParameterGroup group{.name = qualification,
                                    .parameters = {{.name = "level",
                                                    .type = ParameterType::choice,
                                                    .default_value = "standard",
                                                    .choices = {"quick", "standard", "burn-in"}}}};
  return group;
}

ResolvedParameters resolve_qualification(const std::vector<std::string>& texts) {
  std::map<const ParameterGroup*, std::vector<std::string>> settings;
  for (const auto& text : texts) {
    for (const auto setting : words(text, ";")) {
      for (const auto* group : groups_taking(setting)) settings[group].emplace_back(setting);
    }
  }
  ResolvedParameters all =
      resolve_parameters(qualification_parameters(), settings[&qualification_parameters()]);
  settings.erase(&qualification_parameters());
  for (const auto& [group, own] : settings) {
    ResolvedParameters resolved = resolve_parameters(*group, own);
    for (const auto& name : resolved.given) all.values[name] = resolved.values.at(name);
    all.notices.insert(all.notices.end(), resolved.notices.begin(), resolved.notices.end());
  }
  for (const char* name : {"testcase", "testcasePrefixes", "gpuPairs"}) {
    if (Parameters("mnnvbandwidth", all.values).has(name))
      throw_usage(fmt::format("qualify chooses its own transfers, so mnnvbandwidth.{} cannot be given", name),
                  "See 'man mndiag-qualify'.");
  }
  return all;
}

std::vector<QualificationStage> stages_of(const Dictionary& values, bool has_map) {
  const auto& levels = qualification_parameters().parameters.front().choices;
  const auto level =
      std::ranges::find(levels, Parameters(qualification, values).text("level")) - levels.begin();
  std::vector<QualificationStage> stages;
  for (const auto& row : stage_rows) {
    if (row.extent == Extent::fabric && !has_map) continue;
    const ParameterGroup& group = find_workload(row.workload);
    Dictionary parameters = resolve_parameters(group, {row.settings.at(level)}).values;
    for (const auto& [name, value] : values) {
      if (name.starts_with(group.name + ".") || name.starts_with("openmpi.")) parameters[name] = value;
    }
    const double load =
        group.traits.timing == Timing::duration ? Parameters(group.name, parameters).real("time_to_run") : 0;
    stages.push_back({row.name, row.extent, group.name, std::move(parameters), row.seconds.at(level) + load});
  }
  return stages;
}

}  // namespace mndiag::catalogue
