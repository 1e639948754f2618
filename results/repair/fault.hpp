// What repair knows of a host's fault, and the ladder of actions against it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "results/model/finding.hpp"
#include "results/model/vocabulary.hpp"
#include "results/model/wall_clock.hpp"

namespace mndiag::repair {

// What a policy's [automatic] table calls the parts.
MNDIAG_ENUM(FaultSource, gpu, host, fabric)

FaultSource source_of(FaultPart part);

inline std::string remedy_word(Remedy remedy) { return std::string(name_of(remedy)); }
// One of repair's actions, in any letter case, and with '_' or '-'.
std::optional<Remedy> action_named(std::string_view name);

// What a policy decides by.
struct FaultKind {
  FaultSource source = FaultSource::host;
  std::optional<int> xid;
  std::optional<FaultCode> code;  // Absent in what the first release stored.
  MNDIAG_FIELDS(source, xid, code)

  bool operator==(const FaultKind&) const = default;
};

// The findings against one host in one piece of evidence, as repair sees them.
struct HostFault {
  std::string host;
  std::string evidence;        // The same whenever the same event is read.
  std::optional<double> time;  // In seconds since 1970, like all times here.
  std::string message;
  std::string refusal;           // Why nothing may be done on this evidence. Empty if something may.
  std::vector<FaultKind> kinds;  // The first is the one that calls for `remedy`.
  Remedy remedy = Remedy::none;
  bool may_be_software = false;
  bool is_slowness = false;
  std::vector<std::string> gpus;  // nvidia-smi's ids, or PCI addresses.
  std::string device;             // An adapter or a switch.
  std::string service;
  std::string workload;  // That found it; empty for a job.
  Backend backend = Backend::cuda;
  int device_count = 0;  // How many the host had then, if that is known.
  std::size_t hosts_in_evidence = 0;
  std::vector<SpeedLimit> limits;  // What it was too slow for, in `workload` with `parameters`.
  Dictionary parameters;
  std::vector<std::string> ports;  // That must be up again.
  int nvlinks_expected = 0;
  std::string inspection;  // What a person must do before the host returns to service.
  MNDIAG_FIELDS(nvlinks_expected, inspection, limits, parameters, ports, host, evidence, time, message,
                refusal, kinds, remedy, may_be_software, is_slowness, gpus, device, service, workload,
                backend, device_count, hosts_in_evidence)

  [[nodiscard]] FaultKind kind() const { return kinds.empty() ? FaultKind{} : kinds.front(); }
  [[nodiscard]] bool concerns(FaultSource source) const;
  // Unless it is refused for another reason.
  void leave_to_a_person(const std::string& next_step);
  // Whether it shows only in traffic, so that the host cannot be tested alone.
  [[nodiscard]] bool needs_traffic() const;
  // Whether a run on CPUs says nothing about it.
  [[nodiscard]] bool needs_gpu_test() const;
  // Takes in a fault of the same host that is no heavier, so that one repair and one diagnostic cover both.
  void absorb(const HostFault& other);
};

// Whether a run's parameter changes its figures, rather than its length or its launch.
inline bool sets_the_load(std::string_view parameter) {
  return !parameter.ends_with("time_to_run") && !parameter.starts_with("openmpi.") &&
         !parameter.starts_with("nvidia.");
}

// The step up from one that did not help. There is none above `replace`.
Remedy next_remedy(Remedy tried, FaultSource source);

}  // namespace mndiag::repair
