// Unix sockets in the file system.
#pragma once

#include <filesystem>

#include "orchestrator/system/descriptor.hpp"

namespace mndiag::serve {

// Empty if that fails, with errno set. Throws a usage failure for a path that is too long.
os::Descriptor connect_to_socket_file(const std::string& path);

// A listening socket that anyone who may enter its folder can connect to. Destroying it removes the file.
class SocketFile {
 public:
  // Replaces a socket that nobody listens on, and nothing else. Throws a usage failure.
  explicit SocketFile(const std::string& path);
  SocketFile(const SocketFile&) = delete;
  SocketFile& operator=(const SocketFile&) = delete;
  ~SocketFile();

  [[nodiscard]] const os::Descriptor& listener() const { return listener_; }

 private:
  std::filesystem::path path_;
  os::Descriptor listener_;
};

}  // namespace mndiag::serve
