#include "results/checks/fitness.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "results/checks/tally.hpp"
#include "results/model/ranges.hpp"
#include "results/model/text.hpp"
#include "version.hpp"

namespace mndiag::checks {
namespace {

class Assessment {
 public:
  explicit Assessment(const Expectations& expectations) : expect_(expectations) {}

  void add(const SurveyedHost& surveyed) {
    const auto& [choice, inventory] = surveyed;
    PlannedHost& host = fitness_.hosts.emplace_back(PlannedHost{choice.name, inventory});
    const auto is_left_out = [&devices = choice.devices](const DeviceInfo& device) {
      return !devices.empty() && !std::ranges::binary_search(devices, device.id);
    };
    std::ranges::copy_if(inventory.devices, std::back_inserter(host.other_devices), is_left_out);
    std::erase_if(host.inventory.devices, is_left_out);
    if (is_second_name(host) || !has_devices(surveyed)) return;
    check_software(host);
    for (const auto& device : host.inventory.devices) check_device(host.name, device);
    if (expect_.backend == Backend::cuda) note_traits(host);
    if (!choice.has_own_list) check_count(host);
  }

  Fitness finish() {
    if (!expect_.allow_mixed) {
      require_alike(counts_, "GPU count");
      require_alike(models_, "GPU model");
      for (const auto& domain : drivers_by_domain_)
        require_alike(domain.second, "driver within its NVLink domain");
    }
    if (drivers_.groups().size() > 1) {
      std::vector<std::string> parts;
      for (const auto& [driver, group] : drivers_.groups()) parts.push_back(group.text());
      fitness_.notices.push_back(fmt::format("The drivers differ: {}.", join(parts, "; ")));
    }
    return std::move(fitness_);
  }

 private:
  void refuse(Stage stage, const std::string& host, std::string message, std::string next_step,
              std::optional<FaultCode> code = {}) {
    fitness_.problems.push_back({stage, host, std::move(message), std::move(next_step), code});
  }

  bool is_second_name(const PlannedHost& host) {
    const auto [first, is_new] = names_by_machine_.try_emplace(host.inventory.machine, host.name);
    if (is_new) return false;
    for (const auto& name : {first->second, host.name}) {
      refuse(Stage::inventory, name,
             fmt::format("one machine under two names, {} and {}", first->second, host.name),
             "List each machine once.");
    }
    return true;
  }

  bool has_devices(const SurveyedHost& surveyed) {
    const auto& [choice, inventory] = surveyed;
    if (inventory.devices.empty()) {
      refuse(Stage::inventory, choice.name,
             inventory.driver_error.empty() ? "the driver lists no GPU" : inventory.driver_error,
             "Check with nvidia-smi that the NVIDIA driver is installed and sees the GPUs. To test the hosts "
             "and their "
             "network without GPUs, give --backend cpu.",
             inventory.driver_fault == DriverFault::no_permission ? FaultCode::not_set_up
                                                                  : FaultCode::driver_unusable);
      return false;
    }
    std::vector<int> present;
    for (const auto& device : inventory.devices) present.push_back(device.id);
    std::vector<int> missing;
    std::ranges::set_difference(choice.devices, present, std::back_inserter(missing));
    if (!missing.empty()) {
      refuse(Stage::inventory, choice.name,
             fmt::format("there is no GPU {}; the driver lists {}", fold_device_ids(missing),
                         fold_device_ids(present)),
             "Correct the host list, or look in lspci and dmesg for the missing GPU.");
    }
    return true;
  }

  void check_software(const PlannedHost& host) {
    const Inventory& inventory = host.inventory;
    const std::string install =
        "Install the same mndiag on every host, or say where it is with --remote-prefix.";
    if (!inventory.workload_error.empty()) {
      refuse(Stage::executable, host.name, inventory.workload_error, install);
    } else if (inventory.workload.version != version) {
      refuse(Stage::executable, host.name,
             fmt::format("the workload is version {}, not {}", quote(inventory.workload.version), version),
             install);
    } else if (inventory.driver_cuda_major != 0 &&
               inventory.driver_cuda_major < inventory.workload.cuda_major) {
      refuse(
          Stage::inventory, host.name,
          fmt::format("driver {} supports CUDA {}, and this mndiag was built with CUDA {}",
                      inventory.driver_version, inventory.driver_cuda_major, inventory.workload.cuda_major),
          "Update the driver, or build mndiag with an older toolkit.");
    }
  }

  void check_device(const std::string& host, const DeviceInfo& device) {
    const std::string name = fmt::format("{} {}", device_noun(expect_.backend), device.id);
    if (!device.unreadable.empty()) {
      const FaultCode code = device.is_lost() ? FaultCode::gpu_lost : FaultCode::driver_unusable;
      refuse(Stage::inventory, host, fmt::format("{} cannot be reached: {}", name, device.unreadable),
             std::string(row_of(code).next_step), code);
    } else if (device.mig) {
      refuse(Stage::inventory, host, fmt::format("{} is in MIG mode", name),
             std::string(row_of(FaultCode::mig_enabled).next_step), FaultCode::mig_enabled);
    } else if (!device.reserved_by.empty()) {
      fitness_.problems.push_back(reserved_device_problem(host, name, device.reserved_by));
    } else {
      for (const auto& process : device.processes) {
        if (is_ignored(process, expect_.ignored_processes)) continue;
        refuse(Stage::reservation, host, fmt::format("{} is in use by {}", name, describe(process)),
               "Wait for the process, leave the GPU out with host=IDS, or give --ignore-process NAME.");
      }
    }
  }

  void note_traits(const PlannedHost& host) {
    std::set<std::string> models;
    std::set<std::string> domains;
    for (const auto& device : host.inventory.devices) {
      if (!device.model.empty()) models.insert(device.model);
      if (!device.fabric_domain.empty()) domains.insert(device.fabric_domain);
    }
    models_.add(join({models.begin(), models.end()}, " and "), host.name);
    drivers_.add(host.inventory.driver_version, host.name);
    for (const auto& domain : domains)
      drivers_by_domain_[domain].add(host.inventory.driver_version, host.name);
  }

  void check_count(const PlannedHost& host) {
    const auto count = static_cast<int>(host.inventory.devices.size());
    if (!expect_.devices_per_host) {
      counts_.add(std::to_string(count), host.name);
    } else if (count != *expect_.devices_per_host) {
      refuse(Stage::inventory, host.name,
             fmt::format("has {}, where {} expected", count_of(count, device_noun(expect_.backend)),
                         fmt::format("{} {}", *expect_.devices_per_host,
                                     *expect_.devices_per_host == 1 ? "is" : "are")),
             "Look in lspci and dmesg for a missing GPU, or correct --expect-gpus.");
    }
  }

  // Names the hosts outside the largest group, or all of them if no group is the largest.
  void require_alike(const Tally& tally, std::string_view trait) {
    for (const auto& [value, group] : tally.groups()) {
      const Tally::Group* rival = tally.rival_of(value);
      if (rival == nullptr) continue;
      const std::string message = fmt::format("differs in {}: {}, against {}", trait, value, rival->text());
      for (const auto& host : group.hosts)
        refuse(Stage::inventory, host, message, "Repair or leave out the odd hosts, or give --allow-mixed.",
               FaultCode::hosts_differ);
    }
  }

  const Expectations& expect_;
  Fitness fitness_;
  std::map<std::string, std::string> names_by_machine_;
  Tally counts_;
  Tally models_;
  Tally drivers_;
  std::map<std::string, Tally> drivers_by_domain_;
};

}  // namespace

Fitness assess_fitness(const std::vector<SurveyedHost>& surveyed, const Expectations& expectations) {
  Assessment assessment(expectations);
  for (const auto& host : surveyed) assessment.add(host);
  return assessment.finish();
}

Problem reserved_device_problem(const std::string& host, std::string_view device, std::string_view holder) {
  return {Stage::reservation, host, fmt::format("{} is reserved by {}", device, holder),
          "Wait for that run to end, or stop it."};
}

}  // namespace mndiag::checks
