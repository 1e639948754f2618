#include "results/rendering/old_findings.hpp"

#include "results/model/text.hpp"
#include "results/model/xid.hpp"
#include "workloads/catalogue/catalogue.hpp"

namespace mndiag::rendering {
namespace {

// These are that release's fixed words, for faults that its other members do not tell apart.
std::optional<FaultCode> code_in_words(const Finding& old) {
  static const std::vector<std::pair<std::string_view, FaultCode>> phrases{
      {"the driver lost it", FaultCode::gpu_lost},
      {"cannot be reached: ", FaultCode::gpu_lost},
      {"could not be remapped", FaultCode::row_remap_failed},
      {"waiting to be remapped", FaultCode::row_remap_pending},
      {"uncorrectable ECC", FaultCode::ecc_uncorrectable},
      {"the driver says that it needs", FaultCode::recovery_needed},
      {"NVLinks are up", FaultCode::nvlink_down},
      {"NVLinks up", FaultCode::nvlink_down},
      {"went down during the run", FaultCode::nvlink_down},
      {"degraded bandwidth", FaultCode::fabric_unhealthy},
      {"hardware thermal", FaultCode::thermal_slowdown},
      {"software thermal", FaultCode::software_slowdown},
      {"clocks were slowed", FaultCode::power_brake},
      {"the PCIe link of", FaultCode::pcie_degraded},
      {", and is up on ", FaultCode::port_down},
      {"disappeared during the triage", FaultCode::device_missing},
      {"the nearest active adapter", FaultCode::device_missing},
      {"when the memory is a GPU's", FaultCode::gpudirect_slow},
      {" rose by ", FaultCode::port_errors},
      {"Gb/s, against", FaultCode::port_slow},
      {"not registered with the NVLink fabric", FaultCode::fabric_not_ready},
      {"in another NVLink domain", FaultCode::fabric_split},
      {"a lesser path", FaultCode::wrong_path},
      {"no verdict on the devices", FaultCode::launcher_lost},
      {"the workload failed on", FaultCode::workload_error}};
  for (const auto& [words, code] : phrases) {
    if (contains(old.message, words)) return code;
  }
  return std::nullopt;
}

FaultCode code_by_class(const Finding& old, bool between_devices) {
  switch (old.kind) {
    case FindingKind::corruption: return FaultCode::wrong_data;
    case FindingKind::crash: return FaultCode::crash;
    case FindingKind::hang: return FaultCode::hang;
    case FindingKind::unreachable: return FaultCode::unreachable;
    case FindingKind::slow: return between_devices ? FaultCode::slow_transfer : FaultCode::slow_compute;
    case FindingKind::prerequisite:
      return old.topic == Topic::fabric ? FaultCode::imex_unavailable
             : old.topic == Topic::nccl ? FaultCode::socket_fallback
                                        : FaultCode::not_set_up;
    case FindingKind::error: break;
  }
  if (old.topic == Topic::xid) return FaultCode::gpu_lost;
  if (old.topic == Topic::ecc) return FaultCode::ecc_corrected;
  if (old.topic == Topic::nvlink && old.severity == Severity::warning) return FaultCode::nvlink_errors;
  return between_devices ? FaultCode::transfer_failed : FaultCode::device_error;
}

void supply_code(Finding& old, const RunInfo& run) {
  const bool is_about_data = old.kind == FindingKind::slow || old.kind == FindingKind::corruption;
  const bool between_devices =
      old.direction || old.topic == Topic::nvlink || old.topic == Topic::nccl ||
      (is_about_data && catalogue::traits_of(run.workload).timing != catalogue::Timing::duration);
  Finding known = finding_of(code_in_words(old).value_or(code_by_class(old, between_devices)), "", old.scope);
  if (between_devices && !row_of(known.code).remedy)
    known.part = old.topic == Topic::nvlink ? FaultPart::nvlink : FaultPart::network;
  if (old.xid && run.backend == Backend::cuda) known = finding_of_xid(*old.xid);
  known = locate(std::move(known), {}, run.backend);
  old.code = old.kind == FindingKind::corruption ? FaultCode::wrong_data : known.code;
  old.part = known.part;
  // Without the port's name, a repair could not be proved.
  const bool is_of_a_port = known.code == FaultCode::port_down || contains(old.message, ": on rail ");
  old.remedy = is_of_a_port ? Remedy::inspect : known.remedy;
}

}  // namespace

std::vector<Finding> findings_from_json(const Json& findings, const RunInfo& run) {
  std::vector<Finding> all;
  read_json_value(findings, all);
  for (std::size_t i = 0; i < all.size(); ++i) {
    if (!findings[i].contains("code")) supply_code(all[i], run);
  }
  return all;
}

}  // namespace mndiag::rendering
