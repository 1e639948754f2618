#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <mutex>
#include <system_error>

#include "workloads/rank/last_words.hpp"
#include "workloads/rank/link.hpp"
#include "workloads/rank/stop_witness.hpp"

namespace mndiag::workload {
namespace {

void send_line(int socket, const FromRank& message) {
  const std::string line = encode_message(message) + "\n";
  for (std::size_t sent = 0; sent < line.size();) {
    const ssize_t count = ::send(socket, line.data() + sent, line.size() - sent, MSG_NOSIGNAL);
    if (count < 0 && errno != EINTR) _exit(EXIT_FAILURE);
    sent += static_cast<std::size_t>(std::max<ssize_t>(count, 0));
  }
}

int reach_agent(const std::string& socket_name) {
  sockaddr_un address{.sun_family = AF_UNIX};
  const std::size_t length = socket_name.copy(&address.sun_path[1], sizeof address.sun_path - 1);
  const int socket = ::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  ucred agent{};
  socklen_t size = sizeof agent;
  if (connect(socket, reinterpret_cast<sockaddr*>(&address),
              static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + length)) != 0 ||
      getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &agent, &size) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot reach this host's agent");
  }
  if (agent.uid != geteuid()) throw std::runtime_error("the agent's socket belongs to another user");
  return socket;
}

int introduce(const std::string& socket_name, Introduction introduction) {
  const int socket = reach_agent(socket_name);
  send_line(socket, introduction);
  return socket;
}

// Nothing is ever said on this connection, so its one event is the agent's end. The kernel then kills this
// process, even if it is stopped.
void die_with_agent(const std::string& socket_name) {
  const int lifeline = reach_agent(socket_name);
  fcntl(lifeline, F_SETOWN, getpid());
  fcntl(lifeline, F_SETSIG, SIGKILL);
  fcntl(lifeline, F_SETFL, O_ASYNC);
}

// The socket stays open until the process ends: that is how the agent learns of the end.
class AgentLink final : public Link {
 public:
  AgentLink(const std::string& socket_name, Introduction introduction)
      : socket_(introduce(socket_name, introduction)) {
    speak_last_words_to(socket_);
    die_with_agent(socket_name);
    const int log = introduce(socket_name, {introduction.rank, Purpose::log});
    dup2(log, STDOUT_FILENO);
    dup2(log, STDERR_FILENO);
    close(log);
    std::setvbuf(stdout, nullptr, _IOLBF, 0);

    const auto first = next_message(std::chrono::minutes(1));
    if (!first) throw std::runtime_error("the agent gave no assignment");
    assignment_ = std::get<Assignment>(*first);
    // In one call and without the lock, since the thread outlives this object.
    witness_stops([socket = socket_] { send_line(socket, Continued{}); },
                  [socket = socket_] { send_line(socket, LastWords{Ending::by_launcher}); });
  }

  [[nodiscard]] const Assignment& assignment() const override { return assignment_; }

  void send(const FromRank& message) override {
    const std::scoped_lock lock(sending_);
    send_line(socket_, message);
  }

  std::optional<ToRank> receive(std::chrono::milliseconds timeout) override { return next_message(timeout); }

 private:
  std::optional<ToRank> next_message(std::chrono::milliseconds timeout) {
    std::size_t end = 0;
    while ((end = received_.find('\n')) == std::string::npos) {
      pollfd readable{socket_, POLLIN, 0};
      if (poll(&readable, 1, static_cast<int>(timeout.count())) <= 0) return std::nullopt;
      std::array<char, 16384> chunk{};
      const ssize_t count = read(socket_, chunk.data(), chunk.size());
      if (count <= 0) _exit(EXIT_FAILURE);
      received_.append(chunk.data(), static_cast<std::size_t>(count));
    }
    ToRank message = decode_to_rank(std::string_view(received_).substr(0, end));
    received_.erase(0, end + 1);
    return message;
  }

  int socket_;
  std::mutex sending_;
  std::string received_;
  Assignment assignment_;
};

}  // namespace

std::unique_ptr<Link> connect_to_agent(const std::string& socket_name, Introduction introduction) {
  return std::make_unique<AgentLink>(socket_name, introduction);
}

}  // namespace mndiag::workload
