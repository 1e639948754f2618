#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "orchestrator/operations/doctor/checks.hpp"
#include "results/model/hardware.hpp"
#include "results/model/text.hpp"
#include "version.hpp"

namespace mndiag::doctor {
namespace {

constexpr const char* recover_gpu =
    "Look for the cause with 'sudo dmesg | grep NVRM'. A GPU that has fallen off the bus needs: sudo reboot";

Check driver_error(const Inventory& inventory) {
  if (inventory.driver_fault == DriverFault::version_mismatch)
    return failed(inventory.driver_error,
                  "The driver was updated while its old module stayed loaded: sudo reboot");
  return failed(inventory.driver_error.empty() ? "the driver lists no GPU" : inventory.driver_error,
                "Load the driver: sudo modprobe nvidia. If there is none: sudo apt install nvidia-open. For "
                "hosts without GPUs, give --backend cpu.");
}

// The drivers within each NVLink domain, and under the empty name those of all hosts.
std::map<std::string, checks::Tally> tally_drivers(const Checkup& found) {
  std::map<std::string, checks::Tally> tallies;
  for (const auto& host : found.hosts) {
    if (!host.inventory) continue;
    std::set<std::string> domains{""};
    for (const auto& device : host.inventory->devices) domains.insert(device.fabric_domain);
    for (const auto& domain : domains) tallies[domain].add(host.inventory->driver_version, host.choice.name);
  }
  return tallies;
}

bool is_chosen(const Examined& host, const DeviceInfo& device) {
  return host.choice.devices.empty() || std::ranges::count(host.choice.devices, device.id) > 0;
}

// The inventories, without what other checks report.
std::vector<checks::SurveyedHost> inventories_to_assess(const Checkup& found) {
  std::vector<checks::SurveyedHost> surveyed;
  for (const auto& host : found.hosts) {
    if (!host.inventory || host.inventory->devices.empty()) continue;
    Inventory& inventory =
        surveyed.emplace_back(checks::SurveyedHost{host.choice, *host.inventory}).inventory;
    inventory.workload = {.version = version};
    inventory.workload_error.clear();
    inventory.driver_version.clear();
  }
  return surveyed;
}

// A run refuses a device that is taken, but that passes by itself.
Check judge_problems(const std::vector<const Problem*>& problems) {
  std::vector<std::string> messages;
  for (const auto* problem : problems) messages.push_back(problem->message);
  const auto lasting = std::ranges::find(problems, Stage::inventory, &Problem::stage);
  if (lasting == problems.end()) return warned(join(messages, "; "), problems.front()->next_step);
  const FaultCode code = (*lasting)->code.value_or(FaultCode::device_missing);
  return coded(code, failed(join(messages, "; "), code == FaultCode::mig_enabled ? "sudo nvidia-smi -mig 0"
                                                  : code == FaultCode::gpu_lost  ? recover_gpu
                                                                                 : (*lasting)->next_step));
}

bool has_a_check_of_its_own(FaultCode code) {
  return code == FaultCode::gpu_lost || code == FaultCode::recovery_needed ||
         code == FaultCode::fabric_not_ready;
}

// The errors come first.
Check view_of(const std::vector<Finding>& findings) {
  std::vector<std::string> messages;
  std::ranges::transform(findings, std::back_inserter(messages), &Finding::message);
  const auto outcome = findings.front().severity == Severity::error ? failed : warned;
  return coded(findings.front().code,
               outcome(join(messages, "; "), join(next_steps_of(findings, Backend::cuda), " ")));
}

Check judge_recovery(const Examined& host, Check otherwise) {
  for (const auto& device : host.inventory->devices) {
    if (!is_chosen(host, device) || device.recovery_action.empty()) continue;
    return coded(
        FaultCode::recovery_needed,
        failed(fmt::format("the driver says that GPU {} needs {}", device.id, device.recovery_action),
               device.recovery == Remedy::reboot
                   ? "sudo reboot"
                   : fmt::format("When it is idle: sudo nvidia-smi --gpu-reset -i {}", device.id)));
  }
  return otherwise;
}

}  // namespace

Results driver(const Checkup& found) {
  const auto tallies = tally_drivers(found);
  const auto check = [&](const Examined& host) {
    if (host.problem) return skipped("mndiag is not running there");
    if (!host.inventory) return failed("the driver did not answer in time", recover_gpu);
    const Inventory& inventory = *host.inventory;
    if (inventory.devices.empty()) return driver_error(inventory);
    const std::string& release = inventory.driver_version;
    if (inventory.driver_cuda_major != 0 && inventory.driver_cuda_major < inventory.workload.cuda_major) {
      return failed(fmt::format("{} supports CUDA {}, and this mndiag was built with CUDA {}", release,
                                inventory.driver_cuda_major, inventory.workload.cuda_major),
                    "Update the driver: sudo apt install nvidia-open && sudo reboot");
    }
    const auto differs = [&](auto outcome, const checks::Tally::Group& rival, const char* where) {
      return coded(
          FaultCode::hosts_differ,
          outcome(fmt::format("{}, against {}{}", release, rival.text(), where),
                  fmt::format(
                      "Install one version everywhere: sudo apt install 'nvidia-open={}-*' && sudo reboot",
                      rival.value)));
    };
    for (const auto& device : inventory.devices) {
      const checks::Tally::Group* rival = tallies.at(device.fabric_domain).rival_of(release);
      if (!device.fabric_domain.empty() && rival != nullptr && !found.request.run.expect.allow_mixed)
        return differs(failed, *rival, " in its NVLink domain");
    }
    const checks::Tally::Group* rival = tallies.at("").rival_of(release);
    return rival == nullptr ? passed(release) : differs(warned, *rival, "");
  };
  Results results;
  std::ranges::transform(found.hosts, std::back_inserter(results), check);
  return results;
}

Results pci(const Checkup& found) {
  return for_each_host(found, [](const Examined& host) {
    Dictionary unlisted = host.setup->pci_gpus;
    if (unlisted.empty()) return skipped("sysfs shows no NVIDIA GPU to compare with");
    if (host.inventory->devices.empty())
      return skipped(
          fmt::format("PCI has {}, and the driver does not work", count_of(unlisted.size(), "GPU")));
    std::vector<std::string> faults;
    std::size_t listed = 0;
    for (const auto& device : host.inventory->devices) {
      if (!device.unreadable.empty()) continue;
      ++listed;
      const std::string address = sysfs_pci_address(device.pci_bus_id);
      if (unlisted.erase(address) == 0)
        faults.push_back(fmt::format("GPU {} ({}) is not on the bus", device.id, address));
    }
    // Those are given to virtual machines on purpose.
    const auto passed_through =
        std::erase_if(unlisted, [](const auto& gpu) { return gpu.second.starts_with("vfio"); });
    for (const auto& [address, driver] : unlisted)
      faults.push_back(fmt::format("NVML lacks {} (driver: {})", address, driver.empty() ? "none" : driver));
    const std::string counts = fmt::format(
        "PCI has {} and NVML {}", count_of(host.setup->pci_gpus.size() - passed_through, "GPU"), listed);
    if (faults.empty()) return passed(counts);
    const bool left_out = host.choice.has_own_list && listed < host.setup->pci_gpus.size();
    const Check check =
        (left_out ? warned : failed)(fmt::format("{}: {}", counts, join(faults, "; ")), recover_gpu);
    // One that is merely not listed may be hidden from this login, and no reboot would help.
    return std::ranges::any_of(host.inventory->devices, &DeviceInfo::is_lost)
               ? coded(FaultCode::gpu_lost, check)
               : check;
  });
}

Results gpu_health(const Checkup& found) {
  std::map<std::string, std::vector<Finding>> findings;
  for (const auto& finding : found.health.findings) {
    if (!has_a_check_of_its_own(finding.code)) findings[finding.hosts.front()].push_back(finding);
  }
  return for_each_host(found, [&](const Examined& host) {
    if (host.inventory->devices.empty()) return skipped("the driver does not work");
    const auto own = findings.find(host.choice.name);
    return own == findings.end() ? passed("the driver shows no defect in memory, clocks or links")
                                 : view_of(own->second);
  });
}

Results inventory(const Checkup& found) {
  const checks::Expectations& expect = found.request.run.expect;
  const checks::Fitness fitness = checks::assess_fitness(inventories_to_assess(found), expect);
  std::map<std::string, std::vector<const Problem*>> problems;
  for (const auto& problem : fitness.problems) problems[problem.host].push_back(&problem);
  return for_each_host(found, [&](const Examined& host) {
    const auto count = std::ranges::count_if(host.inventory->devices,
                                             [&](const auto& device) { return is_chosen(host, device); });
    if (host.inventory->devices.empty()) return skipped("the driver does not work");
    const auto own = problems.find(host.choice.name);
    if (own == problems.end())
      return judge_recovery(host, passed(count_of(count, device_noun(expect.backend)) + " free"));
    const Check check = judge_problems(own->second);
    return check.warning ? judge_recovery(host, check) : check;
  });
}

}  // namespace mndiag::doctor
