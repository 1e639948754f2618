#include "orchestrator/transport/knocks.hpp"

#include <arpa/inet.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <thread>

#include "orchestrator/system/descriptor.hpp"

namespace mndiag::transport {
namespace {

constexpr std::uint16_t unused_port = 49'151;  // Reserved by IANA, and among those that Open MPI needs open.

struct Knock {
  std::size_t address;
  os::Descriptor socket;
  int error;  // EINPROGRESS until there is an answer, or none can come.

  bool is_settled() {
    pollfd ready{socket.get(), POLLOUT, 0};
    socklen_t size = sizeof error;
    if (error == EINPROGRESS && poll(&ready, 1, 0) > 0)
      getsockopt(socket.get(), SOL_SOCKET, SO_ERROR, &error, &size);
    return error != EINPROGRESS;
  }
};

}  // namespace

KnockQuestion::Answer knock(const KnockQuestion& question) {
  const auto deadline = os::from_now(os::Seconds(0.7));
  std::vector<Knock> knocks;
  for (std::size_t i = 0; i < question.addresses.size(); ++i) {
    sockaddr_in host{.sin_family = AF_INET, .sin_port = htons(unused_port)};
    if (inet_pton(AF_INET, question.addresses[i].c_str(), &host.sin_addr) != 1) continue;
    for (int count = 0; count < question.knocks; ++count) {
      os::Descriptor caller(
          os::checked(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), "socket"));
      const int error =
          connect(caller.get(), reinterpret_cast<sockaddr*>(&host), sizeof host) == 0 ? 0 : errno;
      knocks.push_back({i, std::move(caller), error});
    }
  }
  while (std::ranges::count_if(knocks, &Knock::is_settled) < std::ssize(knocks) &&
         os::Clock::now() < deadline)
    std::this_thread::sleep_for(std::chrono::milliseconds(10));

  KnockQuestion::Answer answer{std::vector<int>(question.addresses.size())};
  for (const auto& one : knocks)
    answer.answered[one.address] += one.error == 0 || one.error == ECONNREFUSED ? 1 : 0;
  return answer;
}

}  // namespace mndiag::transport
