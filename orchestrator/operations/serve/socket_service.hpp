#pragma once

#include <map>
#include <optional>

#include "orchestrator/operations/serve/socket_file.hpp"
#include "orchestrator/system/event_loop.hpp"

namespace mndiag::serve {

// The head as a service. It reads nothing from a caller: each gets a process of its own, as the user that the
// kernel names.
class SocketService {
 public:
  using Log = std::function<void(const std::string&)>;

  // Listens at once. Throws a usage failure.
  SocketService(os::EventLoop& loop, const std::string& path, std::size_t max_callers, Log log);
  SocketService(const SocketService&) = delete;
  SocketService& operator=(const SocketService&) = delete;
  // Interrupts the callers' operations, and waits for them to clean up.
  ~SocketService();

  void reap();

 private:
  void admit();

  std::size_t max_callers_;
  Log log_;
  std::map<pid_t, uid_t> heads_;
  std::optional<SocketFile> socket_;
  std::optional<os::EventLoop::Watcher> watcher_;
};

}  // namespace mndiag::serve
