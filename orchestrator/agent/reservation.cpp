#include "orchestrator/agent/reservation.hpp"

#include <fmt/format.h>
#include <poll.h>
#include <sys/socket.h>

#include "orchestrator/system/local_socket.hpp"
#include "orchestrator/system/machine.hpp"
#include "results/model/text.hpp"

namespace mndiag::agent {
namespace {

std::string reservation_name(const std::string& uuid) { return "mndiag/device/" + uuid; }

}  // namespace

std::unique_ptr<Reservation> Reservation::take(os::EventLoop& loop, const std::string& uuid,
                                               std::string run_id) {
  os::Descriptor listener = os::listen_on(reservation_name(uuid));
  return listener ? std::make_unique<Reservation>(loop, std::move(listener), std::move(run_id)) : nullptr;
}

Reservation::Reservation(os::EventLoop& loop, os::Descriptor listener, std::string run_id)
    : listener_(std::move(listener)),
      watcher_(loop, listener_.get(), os::EventLoop::Interest::read, [this, run_id = std::move(run_id)] {
        if (const os::Descriptor asker = os::accept_from(listener_))
          send(asker.get(), run_id.data(), run_id.size(), MSG_NOSIGNAL);
      }) {}

std::optional<transport::Holder> find_holder(const std::string& uuid) {
  const os::Descriptor socket = os::connect_to(reservation_name(uuid));
  if (!socket) return errno == EAGAIN ? std::optional(transport::Holder{}) : std::nullopt;
  const os::Peer holder = os::peer_of(socket);
  std::string run_id(64, '\0');
  pollfd readable{socket.get(), POLLIN, 0};
  poll(&readable, 1, 200);
  run_id.resize(
      static_cast<std::size_t>(std::max<ssize_t>(recv(socket.get(), run_id.data(), run_id.size(), 0), 0)));
  return transport::Holder{printable(run_id), os::user_name(holder.uid), holder.uid, holder.pid};
}

std::string reservation_holder(const std::string& uuid) {
  const auto holder = find_holder(uuid);
  if (!holder || holder->user.empty()) return holder ? "another run" : "";
  return fmt::format("{} of user {} (pid {})", holder->run.empty() ? "a run" : "run " + holder->run,
                     holder->user, holder->pid);
}

std::set<std::string> reserved_uuids() { return os::socket_names_after(reservation_name("")); }

}  // namespace mndiag::agent
