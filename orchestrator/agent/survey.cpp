#include "orchestrator/agent/survey.hpp"

#include <fmt/format.h>

#include <future>

#include "orchestrator/agent/gpu_driver.hpp"
#include "orchestrator/agent/job_gpus.hpp"
#include "orchestrator/agent/reservation.hpp"
#include "orchestrator/system/machine.hpp"
#include "orchestrator/system/process_tree.hpp"
#include "orchestrator/transport/addresses.hpp"
#include "orchestrator/transport/remote_command.hpp"
#include "results/model/json.hpp"
#include "results/model/text.hpp"

namespace mndiag {
namespace {

std::string cpu_model() {
  const std::string cpuinfo = read_small_file("/proc/cpuinfo");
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

int count_active_rdma_ports() {
  int count = 0;
  std::error_code absent;
  for (const auto& adapter : std::filesystem::directory_iterator(sysfs_root() / "class/infiniband", absent)) {
    for (const auto& port : std::filesystem::directory_iterator(adapter.path() / "ports", absent)) {
      if (read_small_file(port.path() / "state").ends_with(": ACTIVE")) ++count;
    }
  }
  return count;
}

// Running it shows that its libraries load, too.
void check_workload(const message::Survey& survey, Inventory& inventory) {
  const Command command = workload_command(survey, {"--version"});
  inventory.workload_path = command.arguments.front();
  try {
    const Captured result = run_and_capture(command, std::chrono::seconds(40));
    const std::size_t start = result.output.find("{\"version\"");
    if (result.status && result.status->success() && start != std::string::npos) {
      inventory.workload =
          decode<WorkloadBuild>(split(std::string_view(result.output).substr(start), '\n').front());
    } else {
      inventory.workload_error = fmt::format(
          "the workload {}: {}", result.status ? result.status->describe() : "did not start in time",
          last_words_of(result.output));
    }
  } catch (const std::runtime_error& error) {
    inventory.workload_error = error.what();
  }
}

}  // namespace

std::filesystem::path sysfs_root() {
  const auto mounted = std::filesystem::path("/") / environment_variable("MNDIAG_HOST_ROOT") / "sys";
  std::error_code absent;
  return exists(mounted, absent) ? mounted : "/sys";
}

Command workload_command(const message::Survey& survey, const std::vector<std::string>& arguments) {
  Command command{.arguments = {own_prefix() / workload_program(survey.backend)}};
  command.arguments.insert(command.arguments.end(), arguments.begin(), arguments.end());
  for (const auto& [name, value] : survey.environment) command.environment[name] = value;
  return command;
}

std::string cpu_uuid(int id) {
  return fmt::format("CPU-{:08x}-{}", static_cast<std::uint32_t>(std::hash<std::string>()(host_name())), id);
}

GpuProcess with_owner(GpuProcess process) {
  if (const auto uid = owner_of_process(process.pid)) process.user = user_name(*uid);
  if (process.name.empty()) process.name = inspect_process(process.pid).value_or(ProcessInfo{}).name;
  return process;
}

Inventory take_inventory(const message::Survey& survey) {
  Inventory inventory{.machine = machine_identity(),
                      .hostname = host_name(),
                      .active_rdma_ports = count_active_rdma_ports(),
                      .addresses = own_addresses(),
                      .login_address = own_login_address()};
  const auto workload_checked =
      std::async(std::launch::async, check_workload, std::cref(survey), std::ref(inventory));
  if (survey.backend == Backend::cuda) {
    read_gpus(inventory);
    keep_job_gpus(inventory, gpus_of_own_job(), addresses_of_all_gpus());
  }
  if (survey.backend == Backend::cpu) read_cpus(inventory, survey.cpu_devices);
  for (auto& device : inventory.devices) {
    if (!device.uuid.empty()) device.reserved_by = reservation_holder(device.uuid);
    for (auto& process : device.processes) process = with_owner(process);
  }
  workload_checked.wait();
  return inventory;
}

}  // namespace mndiag
