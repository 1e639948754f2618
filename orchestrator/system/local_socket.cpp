#include "orchestrator/system/local_socket.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <fstream>

namespace mndiag::os {
namespace {

// Calls bind() or connect() on a new socket, and returns the socket if that succeeds.
Descriptor socket_for(const std::string& name, int (*call)(int, const sockaddr*, socklen_t)) {
  Descriptor socket(checked(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), "socket"));
  sockaddr_un address{.sun_family = AF_UNIX};
  const std::size_t length = name.copy(&address.sun_path[1], sizeof address.sun_path - 1);
  const auto size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + length);
  if (call(socket.get(), reinterpret_cast<const sockaddr*>(&address), size) == 0) return socket;
  const int error = errno;
  socket.close();
  errno = error;
  return {};
}

}  // namespace

Descriptor listen_on(const std::string& name) {
  Descriptor socket = socket_for(name, bind);
  if (socket || errno != EADDRINUSE)
    checked(socket ? listen(socket.get(), SOMAXCONN) : -1, "listening on " + name);
  return socket;
}

Descriptor connect_to(const std::string& name) { return socket_for(name, connect); }

Descriptor accept_from(const Descriptor& listener) {
  const int socket = accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK);
  if (socket < 0 && (errno == EMFILE || errno == ENFILE)) checked(socket, "accept");
  return Descriptor(socket);
}

Descriptor accept_own_user(const Descriptor& listener) {
  Descriptor socket = accept_from(listener);
  return socket && peer_of(socket).uid == geteuid() ? std::move(socket) : Descriptor();
}

std::set<std::string> socket_names_after(std::string_view prefix) {
  const std::string marker = " @" + std::string(prefix);
  std::set<std::string> names;
  std::ifstream table("/proc/net/unix");
  for (std::string line; std::getline(table, line);) {
    if (const std::size_t start = line.find(marker); start != std::string::npos)
      names.insert(line.substr(start + marker.size()));
  }
  return names;
}

Peer peer_of(const Descriptor& socket) {
  ucred credentials{};
  socklen_t size = sizeof credentials;
  checked(getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &credentials, &size), "SO_PEERCRED");
  return {credentials.pid, credentials.uid};
}

}  // namespace mndiag::os
