#include "orchestrator/agent/survey.hpp"

#include <fmt/format.h>

#include <future>
#include <map>

#include "orchestrator/agent/gpu_driver.hpp"
#include "orchestrator/agent/job_gpus.hpp"
#include "orchestrator/agent/nccl_settings.hpp"
#include "orchestrator/agent/reservation.hpp"
#include "orchestrator/agent/sysfs.hpp"
#include "orchestrator/system/machine.hpp"
#include "orchestrator/system/process_tree.hpp"
#include "orchestrator/transport/addresses.hpp"
#include "orchestrator/transport/remote_command.hpp"
#include "results/model/host_facts.hpp"
#include "results/model/json.hpp"
#include "results/model/text.hpp"

namespace mndiag::agent {
namespace {

std::string cpu_model() {
  const std::string cpuinfo = os::read_small_file("/proc/cpuinfo");
  for (const auto line : split(cpuinfo, '\n')) {
    if (line.starts_with("model name")) return std::string(trim(line.substr(line.find(':') + 1)));
  }
  return "CPU";
}

void read_cpus(Inventory& inventory, const std::vector<int>& ids) {
  const std::string model = cpu_model();
  for (const int id : ids.empty() ? std::vector{0} : ids) {
    inventory.devices.push_back({.id = id, .uuid = cpu_uuid(id), .model = model});
  }
}

std::vector<std::string> names_of_ports(const std::vector<const RdmaPort*>& ports) {
  std::vector<std::string> names;
  for (const auto* port : ports) names.push_back(port->name());
  return names;
}

void place_gpus(const HostHardware& hardware, Inventory& inventory) {
  for (auto& gpu : inventory.devices) {
    if (const std::string slot = read_pci_slot(sysfs_root(), sysfs_pci_address(gpu.pci_bus_id));
        !slot.empty())
      gpu.slot = fmt::format("PCI slot {}{}{}", slot, gpu.slot.empty() ? "" : ", ", gpu.slot);
    // NVML gives the card's lanes, of which a slot may have fewer.
    const PciDevice* device = hardware.pci_device(gpu.pci_bus_id);
    if (gpu.pcie && device != nullptr) gpu.pcie = device->within_its_slot(*gpu.pcie);

    std::map<Distance, std::vector<const RdmaPort*>> by_distance;
    for (const auto* port : hardware.active_rails())
      by_distance[distance_between(hardware, gpu.pci_bus_id, *port)].push_back(port);
    if (!by_distance.empty()) gpu.adapters = names_of_ports(by_distance.begin()->second);
  }
}

// From what the dynamic loader said.
WorkloadLack lack_shown_by(std::string_view output) {
  for (const char* library : {"libnccl", "libcublas", "libcudart"}) {
    if (contains(output, library)) return WorkloadLack::nvidia_libraries;
  }
  return contains(output, "libmpi") ? WorkloadLack::mpi : WorkloadLack::unknown;
}

// Running it shows that its libraries load, too.
void check_workload(const transport::message::Survey& survey, Inventory& inventory) {
  const os::Command command = workload_command(survey, {"--version"});
  inventory.workload_path = command.arguments.front();
  try {
    const os::Captured result = os::run_and_capture(command, std::chrono::seconds(40));
    const std::size_t start = result.output.find("{\"version\"");
    if (result.status && result.status->success() && start != std::string::npos) {
      inventory.workload =
          decode<WorkloadBuild>(split(std::string_view(result.output).substr(start), '\n').front());
    } else {
      inventory.workload_error = fmt::format(
          "the workload {}: {}", result.status ? result.status->describe() : "did not start in time",
          transport::last_words_of(result.output));
      inventory.workload_lacks = lack_shown_by(result.output);
    }
  } catch (const std::runtime_error& error) {
    inventory.workload_error = error.what();
    if (std::error_code unreadable; !std::filesystem::exists(inventory.workload_path, unreadable))
      inventory.workload_lacks = WorkloadLack::program;
  }
}

}  // namespace

std::filesystem::path sysfs_root() {
  const auto mounted = std::filesystem::path("/") / os::environment_variable("MNDIAG_HOST_ROOT") / "sys";
  std::error_code absent;
  return exists(mounted, absent) ? mounted : "/sys";
}

os::Command workload_command(const transport::message::Survey& survey,
                             const std::vector<std::string>& arguments) {
  os::Command command{.arguments = {os::own_prefix() / transport::workload_program(survey.backend)}};
  command.arguments.insert(command.arguments.end(), arguments.begin(), arguments.end());
  for (const auto& [name, value] : survey.environment) command.environment[name] = value;
  return command;
}

std::string cpu_uuid(int id) {
  return fmt::format("CPU-{:08x}-{}", static_cast<std::uint32_t>(std::hash<std::string>()(os::host_name())),
                     id);
}

GpuProcess with_owner(GpuProcess process) {
  if (const auto uid = os::owner_of_process(process.pid)) process.user = os::user_name(*uid);
  if (process.name.empty()) process.name = os::inspect_process(process.pid).value_or(os::ProcessInfo{}).name;
  return process;
}

Inventory take_inventory(const transport::message::Survey& survey) {
  HostHardware hardware{.rdma_ports = read_rdma_ports(sysfs_root())};
  Inventory inventory{.machine = os::machine_identity(),
                      .hostname = os::host_name(),
                      .active_ports = names_of_ports(hardware.active_ports()),
                      .addresses = transport::own_addresses(),
                      .login_address = transport::own_login_address(),
                      .nccl_settings = login_nccl_settings(survey.environment)};
  for (const auto& port : hardware.rdma_ports)
    inventory.port_names.push_back({port.name(), port.guid, port.interface});
  const auto workload_checked =
      std::async(std::launch::async, check_workload, std::cref(survey), std::ref(inventory));
  if (survey.backend == Backend::cuda) {
    read_gpus(inventory);
    keep_job_gpus(inventory, gpus_of_own_job(), addresses_of_all_gpus());
    hardware.pci_devices = read_pci_devices(sysfs_root());
    choose_rails(inventory.nccl_setting("NCCL_IB_HCA"), hardware.rdma_ports);
    place_gpus(hardware, inventory);
  }
  if (survey.backend == Backend::cpu) read_cpus(inventory, survey.cpu_devices);
  for (auto& device : inventory.devices) {
    if (!device.uuid.empty()) device.reserved_by = reservation_holder(device.uuid);
    for (auto& process : device.processes) process = with_owner(process);
  }
  workload_checked.wait();
  return inventory;
}

}  // namespace mndiag::agent
