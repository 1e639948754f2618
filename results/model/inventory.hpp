// What a host has. An empty or absent value means that the driver could not say, never that all is well.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "results/model/faults.hpp"
#include "results/model/hardware.hpp"
#include "results/model/vocabulary.hpp"

namespace mndiag {

struct GpuProcess {
  int pid = 0;
  std::string name;
  std::string user;
  MNDIAG_FIELDS(pid, name, user)
};

MNDIAG_ENUM(FabricState, none, not_ready, ready)

// Why the driver cannot be used, or cannot reach a device.
MNDIAG_ENUM(DriverFault, none,
            absent,  // There is no driver, or it is not loaded.
            no_permission, version_mismatch,
            lost,  // The GPU is off the bus, or needs a reset before it answers.
            other)

struct DeviceInfo {
  int id = 0;
  std::string uuid;
  std::string model;
  std::string serial;
  std::string pci_bus_id;
  std::string pci_device_id;
  std::string firmware;
  std::string unreadable;  // Why the driver lists the device but cannot reach it.
  bool mig = false;

  FabricState fabric_state = FabricState::none;
  std::string fabric_domain;     // Devices with the same one reach each other over NVLink, across hosts.
  bool fabric_degraded = false;  // Only in stored runs, which lack fabric_troubles.
  std::string chassis;
  std::optional<int> active_nvlinks;
  std::vector<int> nvlink_peers;  // Ids on the same host.

  std::optional<bool> ecc_enabled;
  std::optional<std::uint64_t> uncorrected_ecc_errors;  // Since the driver was loaded.
  bool row_remap_pending = false;
  bool row_remap_failed = false;
  std::string recovery_action;  // What the driver says must be done before the device is fit for use.

  std::vector<GpuProcess> processes;
  std::string reserved_by;  // Describes the run that holds it.

  DriverFault fault = DriverFault::none;  // What `unreadable` describes.
  Remedy recovery = Remedy::none;         // What `recovery_action` comes to.
  std::uint64_t corrected_ecc_errors = 0;
  CounterValues nvlink_errors;  // Each counter on the link where it is highest.
  std::vector<Slowdown> slowdowns;
  std::optional<int> temperature;
  std::optional<PcieLink> pcie;  // Its maxima are what the card, the slot and the host allow.
  std::vector<FabricTrouble> fabric_troubles;
  bool passed_through = false;  // To a virtual machine.
  // By the UUID of each sibling that only PCIe joins it to, NVML's level of their common ancestor. Higher is
  // further.
  std::map<std::string, int> pcie_distances;
  std::vector<std::string> adapters;  // The nearest of the RDMA ports that NCCL may use.
  std::string slot;                   // Where a technician finds it, as "module 3" or "PCI slot 12".
  std::string part_number;
  std::uint64_t memory_bytes = 0;
  double power_limit_watts = 0;
  MNDIAG_FIELDS(id, uuid, model, serial, pci_bus_id, pci_device_id, firmware, unreadable, mig, fabric_state,
                fabric_domain, fabric_degraded, chassis, active_nvlinks, nvlink_peers, ecc_enabled,
                uncorrected_ecc_errors, row_remap_pending, row_remap_failed, recovery_action, processes,
                reserved_by, fault, recovery, corrected_ecc_errors, nvlink_errors, slowdowns, temperature,
                pcie, fabric_troubles, passed_through, pcie_distances, adapters, slot, part_number,
                memory_bytes, power_limit_watts)

  [[nodiscard]] bool is_lost() const { return fault == DriverFault::lost; }
};

// What the workload program answers to --version.
struct WorkloadBuild {
  std::string version;
  int mpi_major = 0;
  int cuda_major = 0;
  MNDIAG_FIELDS(version, mpi_major, cuda_major)
};

// An IPv4 address of an interface that is up, other than loopback.
struct NetworkAddress {
  std::string interface;
  std::string address;
  int prefix_length = 32;
  MNDIAG_FIELDS(interface, address, prefix_length)
};

// The names by which a network's map may know an RDMA port.
struct PortNames {
  std::string port;  // As mlx5_0:1.
  std::string guid;
  std::string interface;
  MNDIAG_FIELDS(port, guid, interface)
};

// What the workload program lacks, if it cannot start.
MNDIAG_ENUM(WorkloadLack, unknown, program, mpi, nvidia_libraries)

struct Inventory {
  std::string machine;  // Equal for two names of one machine.
  std::string hostname;
  std::string driver_version;
  int driver_cuda_major = 0;
  std::string driver_error;               // Why there are no devices.
  std::vector<std::string> active_ports;  // Of RDMA adapters, as mlx5_0:1.
  std::vector<NetworkAddress> addresses;
  std::string login_address;  // The host's own end of the SSH connection, if there is one.
  std::vector<DeviceInfo> devices;
  std::string workload_path;
  std::string workload_error;  // Why the workload program cannot start.
  WorkloadBuild workload;
  DriverFault driver_fault = DriverFault::none;
  WorkloadLack workload_lacks = WorkloadLack::unknown;
  Dictionary nccl_settings;  // NCCL's and UCX's, as a rank would have them.
  std::vector<PortNames> port_names;
  MNDIAG_FIELDS(machine, hostname, driver_version, driver_cuda_major, driver_error, active_ports, addresses,
                login_address, devices, workload_path, workload_error, workload, driver_fault, workload_lacks,
                nccl_settings, port_names)

  // Empty if it is not set.
  [[nodiscard]] std::string nccl_setting(const std::string& name) const {
    return nccl_settings.contains(name) ? nccl_settings.at(name) : "";
  }
};

// Whether a compute process does not count as a user of its GPU: it is one of NVIDIA's daemons, or is in
// `names`.
bool is_ignored(const GpuProcess& process, const std::vector<std::string>& names);
// "python (pid 12, user ops)".
std::string describe(const GpuProcess& process);

}  // namespace mndiag
