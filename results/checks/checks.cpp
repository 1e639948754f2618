#include "results/checks/checks.hpp"

#include "results/model/host_list.hpp"
#include "results/model/text.hpp"

namespace mndiag::checks {
namespace {

void check_each_gpu(HostSpan hosts, CheckResults& results) {
  std::size_t count = 0;
  for (const auto* host : job_hosts(hosts)) {
    if (!host->inventory.driver_error.empty())
      results.gaps.push_back({host->name, "without a driver, the GPUs cannot be read"});
    for (const auto* gpu : host->gpus()) {
      for (auto& finding : check_gpu(*gpu, host->load_on(*gpu))) results.add(*host, *gpu, std::move(finding));
      if (gpu->unreadable.empty()) ++count;
      if (!gpu->unreadable.empty() && !gpu->is_lost())
        results.gaps.push_back({host->name, "a GPU cannot be read: " + gpu->unreadable});
    }
  }
  if (count > 0) results.checked.push_back("the memory and clocks of " + count_of(count, "GPU"));
}

}  // namespace

void CheckResults::add(const HostFacts& host, const DeviceInfo& gpu, Finding finding) {
  if (finding.remedy == Remedy::reset_gpu && gpu.recovery == Remedy::reboot) {
    finding.remedy = Remedy::reboot;
    finding.next_step = "Drain and reboot the host, as the driver asks.";
  }
  findings.push_back(locate(std::move(finding), {device_name(host.name, gpu.id)}, Backend::cuda));
}

CheckResults check_hosts(HostSpan hosts) {
  CheckResults results;
  for (const auto check :
       {check_each_gpu, check_nvlinks, check_peer_access, check_fabric_membership, check_pcie_links})
    check(hosts, results);
  return results;
}

}  // namespace mndiag::checks
