// The question of who holds a host's devices.
#pragma once

#include "results/model/inventory.hpp"

namespace mndiag::transport {

struct Holder {
  std::string run;  // Empty if its agent did not say in time.
  std::string user;
  unsigned uid = 0;
  int pid = 0;  // Of its agent.
  MNDIAG_FIELDS(run, user, uid, pid)
};

// `reserved` by a run, or `busy` with other compute processes.
MNDIAG_ENUM(DeviceUse, free, reserved, busy, unreadable)

struct HeldDevice {
  Backend backend = Backend::cuda;
  int id = 0;
  std::string uuid;
  DeviceUse state = DeviceUse::free;
  std::optional<Holder> holder;
  std::vector<GpuProcess> processes;
  MNDIAG_FIELDS(backend, id, uuid, state, holder, processes)
};

struct HeldDevices {
  std::vector<HeldDevice> devices;
  std::string driver_error;
  MNDIAG_FIELDS(devices, driver_error)
};

// The answer has the back end's devices, and any of the cpu back end's that are reserved.
struct HoldersQuestion {
  using Answer = HeldDevices;
  Backend backend = Backend::cuda;
  std::vector<int> devices;  // Empty for all.
  MNDIAG_MESSAGE(holders, backend, devices)
};

}  // namespace mndiag::transport
