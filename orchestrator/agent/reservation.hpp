#pragma once

#include <optional>
#include <set>
#include <string>

#include "orchestrator/system/event_loop.hpp"
#include "orchestrator/transport/device_holders.hpp"

namespace mndiag::agent {

// A device is reserved by listening on a socket that is named after it. The kernel lets one process at a time
// do that, whoever's it is, and frees the name when the process ends.
class Reservation {
 public:
  // Null if the device is taken. Whoever connects is told `run_id`.
  static std::unique_ptr<Reservation> take(os::EventLoop& loop, const std::string& uuid, std::string run_id);

  Reservation(os::EventLoop& loop, os::Descriptor listener, std::string run_id);

 private:
  os::Descriptor listener_;
  os::EventLoop::Watcher watcher_;
};

// Empty if the device is free. It may block for a moment.
std::optional<transport::Holder> find_holder(const std::string& uuid);
// The same as "run ID of user NAME (pid N)", or empty.
std::string reservation_holder(const std::string& uuid);

std::set<std::string> reserved_uuids();

}  // namespace mndiag::agent
