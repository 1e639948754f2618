#include "orchestrator/agent/answers/local_time.hpp"
#include "orchestrator/agent/survey.hpp"
#include "orchestrator/agent/sysfs.hpp"
#include "results/model/host_facts.hpp"
#include "results/model/json.hpp"

namespace mndiag::agent {

std::string hardware_answer(std::string_view question) {
  HostHardware hardware{.time = local_time_text(), .pci_devices = read_pci_devices(sysfs_root())};
  if (!decode<HardwareQuestion>(question).pci_only) {
    hardware.rdma_ports = read_rdma_ports(sysfs_root());
    hardware.network_ports = read_network_ports(sysfs_root());
  }
  return encode(hardware);
}

}  // namespace mndiag::agent
