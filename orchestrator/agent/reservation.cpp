#include "orchestrator/agent/reservation.hpp"

#include <fmt/format.h>
#include <poll.h>
#include <sys/socket.h>

#include "orchestrator/system/local_socket.hpp"
#include "orchestrator/system/machine.hpp"
#include "results/model/text.hpp"

namespace mndiag {
namespace {

std::string reservation_name(const std::string& uuid) { return "mndiag/device/" + uuid; }

}  // namespace

std::unique_ptr<Reservation> Reservation::take(EventLoop& loop, const std::string& uuid, std::string run_id) {
  Descriptor listener = listen_on(reservation_name(uuid));
  return listener ? std::make_unique<Reservation>(loop, std::move(listener), std::move(run_id)) : nullptr;
}

Reservation::Reservation(EventLoop& loop, Descriptor listener, std::string run_id)
    : listener_(std::move(listener)),
      watcher_(loop, listener_.get(), EventLoop::Interest::read, [this, run_id = std::move(run_id)] {
        if (const Descriptor asker = accept_from(listener_))
          send(asker.get(), run_id.data(), run_id.size(), MSG_NOSIGNAL);
      }) {}

std::optional<Holder> find_holder(const std::string& uuid) {
  const Descriptor socket = connect_to(reservation_name(uuid));
  if (!socket) return errno == EAGAIN ? std::optional(Holder{}) : std::nullopt;
  const Peer holder = peer_of(socket);
  std::string run_id(64, '\0');
  pollfd readable{socket.get(), POLLIN, 0};
  poll(&readable, 1, 200);
  run_id.resize(
      static_cast<std::size_t>(std::max<ssize_t>(recv(socket.get(), run_id.data(), run_id.size(), 0), 0)));
  return Holder{printable(run_id), user_name(holder.uid), holder.uid, holder.pid};
}

std::string reservation_holder(const std::string& uuid) {
  const auto holder = find_holder(uuid);
  if (!holder || holder->user.empty()) return holder ? "another run" : "";
  return fmt::format("{} of user {} (pid {})", holder->run.empty() ? "a run" : "run " + holder->run,
                     holder->user, holder->pid);
}

std::set<std::string> reserved_uuids() { return socket_names_after(reservation_name("")); }

}  // namespace mndiag
