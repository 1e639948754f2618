// The one table of faults, which every command reports from. Its rows are in fault_table.inc.
#pragma once

#include "results/model/fields.hpp"

namespace mndiag {

MNDIAG_ENUM(Severity, error, warning)
// What is to be mended. `software` is also a host's set-up.
MNDIAG_ENUM(FaultPart, gpu, nvlink, pcie, network, host, software)
// Repair's actions, from the lightest to the heaviest, and then the two that only a person can do.
MNDIAG_SPELLED_ENUM(Remedy, '-', none, restart_job, restart_service, reset_link, isolate_port, reset_gpu,
                    reboot, replace, inspect, configure)

constexpr bool needs_a_person(Remedy remedy) { return remedy > Remedy::replace; }

// How a fault shows, and so how a repair is proved.
enum class FaultSign {
  state,  // It can be read from the host alone.
  event,  // It happens under load.
  speed,  // Only beside other figures.
};

// Coarser classes of a fault. The kind and the topic also select DCGM's error numbers.
MNDIAG_ENUM(FindingKind, crash, hang, corruption, slow, unreachable, prerequisite, error)
MNDIAG_ENUM(Topic, other, aborted, data, speed, latency, cuda, nccl, xid, ecc, nvlink, fabric, setup)

enum class FaultCode {
#define MNDIAG_FAULT(code, ...) code,
#include "results/model/fault_table.inc"
#undef MNDIAG_FAULT
};

constexpr char name_separator(FaultCode /*unused*/) { return '-'; }
constexpr std::string_view value_names(FaultCode /*unused*/) {
  return
#define MNDIAG_FAULT(code, ...) #code ","
#include "results/model/fault_table.inc"
#undef MNDIAG_FAULT
      ;
}

struct FaultRow {
  FaultCode code;
  FaultPart part;  // The usual one.
  Severity severity;
  std::optional<Remedy> remedy;  // Absent if it goes by the part, or by the Xid.
  FaultSign sign;
  FindingKind kind;
  Topic topic;
  std::string_view meaning;
  std::string_view next_step;  // Empty if it goes by the part, or by the Xid.
};

const std::vector<FaultRow>& fault_table();
inline const FaultRow& row_of(FaultCode code) { return fault_table().at(static_cast<std::size_t>(code)); }

// The row's remedy, or what it depends on.
std::string_view remedy_text(const FaultRow& row);

}  // namespace mndiag
