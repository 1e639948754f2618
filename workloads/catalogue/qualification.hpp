// What `mndiag qualify` runs at each level.
#pragma once

#include "workloads/catalogue/parameters.hpp"

namespace mndiag::catalogue {

// It stands where a workload's name would, in a request and in a result.
inline constexpr const char* qualification = "qualify";

// The label that names a run's stage.
inline constexpr const char* stage_label = "qualify_stage";

// Whom a stage involves.
enum class Extent {
  device,     // Each by itself.
  nvlink,     // Those of a host, or of an NVLink domain.
  adapters,   // Those of two hosts.
  fabric,     // Those of all the hosts, by the network's map.
  whole_job,  // All of a group, where one bad part spoils the figures of the rest.
};

constexpr bool crosses_network(Extent extent) {
  return extent == Extent::adapters || extent == Extent::fabric;
}

struct QualificationStage {
  std::string name;
  Extent extent = Extent::device;
  std::string workload;
  Dictionary parameters;
  double planned_seconds = 0;  // For hosts of eight GPUs, with start-up.
};

const ParameterGroup& qualification_parameters();

// Gives the level, and those of the stages' parameters that the texts set. A name without a workload is for
// each stage that has it. Throws a usage failure.
ResolvedParameters resolve_qualification(const std::vector<std::string>& texts);

// Takes the values of that.
std::vector<QualificationStage> stages_of(const Dictionary& values, bool has_map = false);

}  // namespace mndiag::catalogue
