// Each workload and parameter is declared once, here. Validation, `mndiag list`, the workloads and the man
// pages all read these declarations.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "results/model/fields.hpp"

namespace mndiag::catalogue {

MNDIAG_ENUM(ParameterType, integer, real, flag, choice,
            list,  // Of choices.
            size,  // Bytes, as 512M, or a percentage.
            text)

// What a number counts. It may be given in other units of the same kind.
enum class Unit { none, seconds, bytes, mebibytes };

struct ParameterSpec {
  std::string name;
  ParameterType type = ParameterType::integer;
  std::string default_value;  // Empty: unset, or chosen at run time as the help says.
  std::string help;
  double minimum = 0;
  double maximum = 0;
  Unit unit = Unit::none;
  std::vector<std::string> choices;
  std::vector<std::string> unsupported;  // Choices of DCGM's that are refused by name.

  // A flag that is on by default, and so takes a value.
  [[nodiscard]] bool is_switch() const { return type == ParameterType::flag && default_value == "true"; }
};

// What time_to_run means to a workload.
enum class Timing {
  deadline,  // It ends once its work is done.
  repeats,   // It repeats its cases for about that long.
  duration,  // It loads the devices for just that long, or until its first fault.
};

// What the rest of mndiag needs to know about a workload, so that nothing compares its name.
struct WorkloadTraits {
  Timing timing = Timing::deadline;
  bool measures_transfers = false;  // The coordinator directs it, pair by pair.
  bool uses_racks = false;
  bool uses_map = false;  // Its rounds and its findings go by the network's map.
  // For the first pass, the faults that it meets and the retests, which may all go past time_to_run.
  double overtime_seconds = 0;
  bool has_nvidia_program = false;   // NVIDIA's own can run in its place.
  std::string_view cases_parameter;  // Otherwise this list has the cases that each device must complete.
  bool is_local = false;             // Each device works by itself, so a host needs no network and no peer.
  bool loads_evenly = false;  // Every device has the same work throughout, so their sensors can be compared.
  bool reports_ecc = false;
  bool reports_pcie = false;
};

// The parameters under one prefix: a workload's, or Open MPI's.
struct ParameterGroup {
  std::string name;
  std::string summary;
  std::vector<ParameterSpec> parameters;
  // DCGM's names that are accepted with a notice. One that ends in '*' is a prefix.
  std::vector<std::string> ignored;
  WorkloadTraits traits;
};

// What the ranks of `mndiag doctor` run. Users cannot ask for it.
inline constexpr std::string_view mpi_trial_workload = "mpi-trial";

const std::vector<ParameterGroup>& workloads();
const ParameterGroup& open_mpi_parameters();

// In any letter case. Throws a usage failure that suggests the nearest name.
const ParameterGroup& find_workload(std::string_view name);

// In any letter case. Empty traits for a name that is not a workload's.
WorkloadTraits traits_of(std::string_view workload);

// "1 to 100" or "a, b or c"; empty for a flag.
std::string allowed_values(const ParameterSpec& parameter);

}  // namespace mndiag::catalogue
