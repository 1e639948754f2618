#include "orchestrator/operations/serve/socket_service.hpp"

#include <fmt/format.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <thread>

#include "orchestrator/operations/serve/head_session.hpp"
#include "orchestrator/operations/serve/served_head.hpp"
#include "orchestrator/system/local_socket.hpp"
#include "orchestrator/system/machine.hpp"

namespace mndiag::serve {

SocketService::SocketService(os::EventLoop& loop, const std::string& path, std::size_t max_callers, Log log)
    : max_callers_(max_callers), log_(std::move(log)) {
  os::own_program();  // Remembered now, while it names a file that no upgrade has replaced.
  watcher_.emplace(loop, socket_.emplace(path).listener().get(), os::EventLoop::Interest::read,
                   [this] { admit(); });
}

SocketService::~SocketService() {
  watcher_.reset();
  socket_.reset();
  for (const auto& [signal, patience] :
       {std::pair(SIGTERM, os::Seconds(40)), std::pair(SIGKILL, os::Seconds(2))}) {
    for (const auto& head : heads_) {
      kill(head.first, signal);
      kill(head.first, SIGCONT);
    }
    for (const auto deadline = os::from_now(patience); !heads_.empty() && os::Clock::now() < deadline; reap())
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
}

void SocketService::reap() {
  std::erase_if(heads_, [](const auto& head) { return waitpid(head.first, nullptr, WNOHANG) != 0; });
}

void SocketService::admit() {
  // Past the cap, each user may have a few more, for status and stop.
  constexpr std::ptrdiff_t spare_places = 2;
  os::Descriptor caller;
  try {
    caller = os::accept_from(socket_->listener());
    if (!caller) return;
    reap();
    const os::Peer peer = os::peer_of(caller);
    const auto own = std::ranges::count_if(heads_, [&](const auto& head) { return head.second == peer.uid; });
    const bool full = heads_.size() >= max_callers_;
    if (full && (own >= static_cast<std::ptrdiff_t>(max_callers_) + spare_places ||
                 heads_.size() >= 4 * max_callers_ + 16))
      throw std::runtime_error("it has too many callers");
    const pid_t head = start_served_head(
        caller,
        full ? os::Environment{{service_full_variable, std::to_string(max_callers_)}} : os::Environment{});
    heads_[head] = peer.uid;
    log_(fmt::format("process {} serves uid {} (pid {})", head, peer.uid, peer.pid));
  } catch (const std::runtime_error& error) {
    log_(fmt::format("a caller was turned away: {}", error.what()));
    turn_away(caller,
              {Stage::connection, "", fmt::format("the service turned the call away: {}", error.what()),
               "Try again later."});
  }
}

}  // namespace mndiag::serve
