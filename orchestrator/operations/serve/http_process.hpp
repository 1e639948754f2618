#pragma once

#include <sys/types.h>

#include "orchestrator/operations/attribute/http_service.hpp"
#include "orchestrator/system/descriptor.hpp"

namespace mndiag::serve {

// The HTTP service in a child process, so that it can give up root while the socket's service keeps it. The
// child ends with this object, or with this process.
class HttpProcess {
 public:
  // Returns once it listens. The calling process must have no other thread. Throws CannotProceed.
  explicit HttpProcess(const attribution::HttpServiceOptions& options);
  HttpProcess(const HttpProcess&) = delete;
  HttpProcess& operator=(const HttpProcess&) = delete;
  ~HttpProcess();

  [[nodiscard]] const std::string& address() const { return address_; }
  // Throws CannotProceed if it has ended.
  void require_running();

 private:
  void hear_from_child();

  pid_t child_ = 0;
  os::Descriptor link_;
  std::string address_;
};

}  // namespace mndiag::serve
