#include "orchestrator/system/descriptor.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <string>
#include <system_error>

namespace mndiag::os {

int checked(int result, std::string_view call) {
  if (result == -1) throw std::system_error(errno, std::generic_category(), std::string(call));
  return result;
}

Descriptor& Descriptor::operator=(Descriptor&& other) noexcept {
  if (this != &other) {
    close();
    number_ = std::exchange(other.number_, -1);
  }
  return *this;
}

void Descriptor::close() {
  if (number_ >= 0) ::close(std::exchange(number_, -1));
}

void Descriptor::make_non_blocking() const {
  checked(fcntl(number_, F_SETFL, checked(fcntl(number_, F_GETFL), "fcntl") | O_NONBLOCK), "fcntl");
}

std::pair<Descriptor, Descriptor> socket_pair() {
  std::array<int, 2> ends{};
  checked(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), "socketpair");
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

Descriptor duplicate(int number) { return Descriptor(checked(fcntl(number, F_DUPFD_CLOEXEC, 3), "dup")); }

void raise_descriptor_limit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  // No further than the most hosts need: mpirun closes every possible descriptor for each host that it
  // starts.
  limit.rlim_cur = std::max(limit.rlim_cur, std::min<rlim_t>(limit.rlim_max, 70'000));
  setrlimit(RLIMIT_NOFILE, &limit);
}

std::size_t descriptors_left() {
  rlimit limit{};
  std::error_code none_left;
  const auto open =
      static_cast<rlim_t>(std::distance(std::filesystem::directory_iterator("/proc/self/fd", none_left), {}));
  return none_left || getrlimit(RLIMIT_NOFILE, &limit) != 0 || open > limit.rlim_cur ? 0
                                                                                     : limit.rlim_cur - open;
}

void close_other_descriptors_on_exec() {
  constexpr unsigned close_range_call = 436;
  constexpr unsigned close_on_exec = 4;
  syscall(close_range_call, 3U, ~0U, close_on_exec);
}

void fill_standard_descriptors() {
  for (int number = 0; number <= STDERR_FILENO; ++number) {
    // Read-only, so that writing to a closed output still fails.
    if (fcntl(number, F_GETFD) == -1) open("/dev/null", O_RDONLY);
  }
}

}  // namespace mndiag::os
