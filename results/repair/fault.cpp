#include "results/repair/fault.hpp"

#include <algorithm>
#include <chrono>

#include "results/model/text.hpp"

namespace mndiag::repair {

FaultSource source_of(FaultPart part) {
  if (part == FaultPart::gpu || part == FaultPart::pcie) return FaultSource::gpu;
  return part == FaultPart::nvlink || part == FaultPart::network ? FaultSource::fabric : FaultSource::host;
}

std::optional<Remedy> action_named(std::string_view name) {
  const auto remedy = named<Remedy>(lower_case(trim(name)));
  return remedy && !needs_a_person(*remedy) ? remedy : std::nullopt;
}

void HostFault::leave_to_a_person(const std::string& next_step) {
  if (!refusal.empty()) return;
  inspection = next_step.empty() ? message : next_step;
  refusal = "no command cures this. " + inspection;
}

bool HostFault::needs_traffic() const {
  return std::ranges::any_of(kinds, [](const FaultKind& kind) {
    return kind.source == FaultSource::fabric && (!kind.code || row_of(*kind.code).sign != FaultSign::state);
  });
}

bool HostFault::concerns(FaultSource source) const {
  return std::ranges::count(kinds, source, &FaultKind::source) > 0;
}

bool HostFault::needs_gpu_test() const {
  return concerns(FaultSource::gpu) || !gpus.empty() ||
         std::ranges::any_of(kinds, [](const FaultKind& kind) { return kind.xid.has_value(); });
}

void HostFault::absorb(const HostFault& other) {
  // One diagnostic can repeat only one workload.
  if ((other.needs_traffic() && !needs_traffic()) ||
      (other.is_slowness && !is_slowness && !needs_traffic())) {
    if (std::tie(workload, parameters) != std::tie(other.workload, other.parameters)) limits.clear();
    workload = other.workload;
    parameters = other.parameters;
  }
  const bool has_all_limits = !(is_slowness && limits.empty()) &&
                              (!other.is_slowness || (!other.limits.empty() && workload == other.workload &&
                                                      parameters == other.parameters));
  limits.insert(limits.end(), other.limits.begin(), other.limits.end());
  if (!has_all_limits) limits.clear();
  const auto add_new = [](auto& kept, const auto& more) {
    for (const auto& element : more) {
      if (std::ranges::count(kept, element) == 0) kept.push_back(element);
    }
  };
  add_new(kinds, other.kinds);
  add_new(ports, other.ports);
  nvlinks_expected = std::max(nvlinks_expected, other.nvlinks_expected);
  if (inspection.empty()) inspection = other.inspection;
  // A reset of the GPUs that are named would miss one that is not.
  const auto misses_gpu = [](const HostFault& one) {
    return one.remedy == Remedy::reset_gpu && one.gpus.empty();
  };
  if (remedy == Remedy::reset_gpu && (misses_gpu(*this) || misses_gpu(other))) {
    gpus.clear();
  } else {
    add_new(gpus, other.gpus);
  }
  is_slowness |= other.is_slowness;
  if (other.backend != Backend::cuda) return;
  device_count = std::max(backend == Backend::cuda ? device_count : 0, other.device_count);
  backend = Backend::cuda;
}

Remedy next_remedy(Remedy tried, FaultSource source) {
  if (tried >= Remedy::reboot) return Remedy::replace;
  if (tried > Remedy::restart_job || source == FaultSource::host) return Remedy::reboot;
  return source == FaultSource::gpu ? Remedy::reset_gpu : Remedy::reset_link;
}

}  // namespace mndiag::repair
