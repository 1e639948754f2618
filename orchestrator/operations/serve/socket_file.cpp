#include "orchestrator/operations/serve/socket_file.hpp"

#include <fmt/format.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <cstring>

#include "results/model/failure.hpp"
#include "results/model/text.hpp"

namespace mndiag::serve {
namespace {

os::Descriptor socket_at(const std::string& path, int (*bind_or_connect)(int, const sockaddr*, socklen_t)) {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.size() >= sizeof address.sun_path) {
    throw_usage(fmt::format("the socket's path {} is past the limit of {} bytes", quote(path),
                            sizeof address.sun_path - 1),
                "Choose a shorter path.");
  }
  path.copy(address.sun_path, path.size());
  os::Descriptor socket(
      os::checked(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), "socket"));
  if (bind_or_connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0)
    return socket;
  const int error = errno;
  socket.close();
  errno = error;
  return {};
}

}  // namespace

os::Descriptor connect_to_socket_file(const std::string& path) { return socket_at(path, connect); }

SocketFile::SocketFile(const std::string& path) : path_(path) {
  const auto refuse = [&](std::string_view cause) {
    throw_usage(fmt::format("cannot listen on {}: {}", quote(path), cause),
                "Choose another path with --socket.");
  };
  std::error_code absent;
  if (const auto existing = symlink_status(path_, absent); exists(existing)) {
    if (!is_socket(existing)) refuse("something that is not a socket is there");
    if (connect_to_socket_file(path) || errno != ECONNREFUSED) refuse("another service is listening there");
    remove(path_, absent);
  }
  const mode_t mask = umask(0022);
  create_directories(path_.parent_path(), absent);
  umask(0111);  // Unlike chmod afterwards, this cannot be led to another file.
  listener_ = socket_at(path, bind);
  umask(mask);
  if (!listener_ || listen(listener_.get(), SOMAXCONN) != 0) refuse(std::strerror(errno));
}

SocketFile::~SocketFile() { unlink(path_.c_str()); }

}  // namespace mndiag::serve
