#include <algorithm>

#include "orchestrator/agent/gpu_driver.hpp"
#include "orchestrator/agent/reservation.hpp"
#include "orchestrator/agent/survey.hpp"
#include "results/model/json.hpp"
#include "results/model/text.hpp"

namespace mndiag::agent {
namespace {

transport::HeldDevice use_of_device(Backend backend, const DeviceInfo& info) {
  transport::HeldDevice device{
      .backend = backend, .id = info.id, .uuid = info.uuid, .holder = find_holder(info.uuid)};
  for (const auto& listed : info.processes) {
    if (const GpuProcess process = with_owner(listed); !is_ignored(process, {}))
      device.processes.push_back(process);
  }
  if (!device.processes.empty()) device.state = transport::DeviceUse::busy;
  if (!info.unreadable.empty()) device.state = transport::DeviceUse::unreadable;
  if (device.holder) device.state = transport::DeviceUse::reserved;
  return device;
}

}  // namespace

std::string holders_answer(std::string_view text) {
  const auto question = decode<transport::HoldersQuestion>(text);
  const auto is_wanted = [&](int id) {
    return question.devices.empty() || std::ranges::count(question.devices, id) > 0;
  };
  Inventory inventory;
  if (question.backend == Backend::cuda) read_gpus(inventory);
  transport::HeldDevices answer{.driver_error = inventory.driver_error};
  for (const auto& gpu : inventory.devices) {
    if (is_wanted(gpu.id)) answer.devices.push_back(use_of_device(Backend::cuda, gpu));
  }

  std::set<int> cpus;
  if (question.backend == Backend::cpu) cpus = {question.devices.begin(), question.devices.end()};
  if (question.backend == Backend::cpu && cpus.empty()) cpus = {0};
  for (const auto& uuid : reserved_uuids()) {
    const int id = static_cast<int>(parse_integer(split(uuid, '-').back()).value_or(0));
    if (uuid == cpu_uuid(id) && is_wanted(id)) cpus.insert(id);
  }
  for (const int id : cpus)
    answer.devices.push_back(use_of_device(Backend::cpu, {.id = id, .uuid = cpu_uuid(id)}));
  return encode(answer);
}

}  // namespace mndiag::agent
