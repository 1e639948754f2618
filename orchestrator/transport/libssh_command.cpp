#include "orchestrator/transport/libssh_command.hpp"

#include <fmt/format.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <atomic>
#include <mutex>
#include <thread>

#include "orchestrator/transport/ssh_login.hpp"

namespace mndiag::transport {
namespace {

// What the thread, which nobody waits for, shares with the command.
struct SshOutcome {
  std::atomic<bool> logged_in = false;
  std::mutex mutex;
  Problem problem = unreachable("the connection closed");
};

class Relay {
 public:
  Relay(ssh_session session, int socket)
      : session_(session), socket_(socket), channel_(ssh_channel_new(session)) {}

  Problem run(const std::string& command) {
    if (channel_ == nullptr || ssh_channel_open_session(channel_) != SSH_OK ||
        ssh_channel_request_exec(channel_, command.c_str()) != SSH_OK) {
      return login_refused(fmt::format("no command may be run: {}", ssh_get_error(session_)));
    }
    // Each turn drains libssh's buffers before it sleeps, since any call may have read into them.
    while (pass_on_output() && ssh_is_connected(session_) != 0 && ssh_channel_is_eof(channel_) == 0) {
      const auto wanted = static_cast<short>(
          POLLIN | ((ssh_get_poll_flags(session_) & SSH_WRITE_PENDING) != 0 ? POLLOUT : 0));
      std::array<pollfd, 2> ready{{{ssh_get_fd(session_), wanted, 0}, {socket_, POLLIN, 0}}};
      poll(ready.data(), ready.size(), 1000);
      if (ready[1].revents != 0 && !pass_on_input()) break;
    }
    if (ssh_channel_is_eof(channel_) == 0) return unreachable("the connection closed");
    return not_started(errors_.empty() ? "it ended without a word" : last_words_of(errors_));
  }

 private:
  bool pass_on_input() {
    const ssize_t count = recv(socket_, chunk_.data(), chunk_.size(), 0);
    const auto size = static_cast<std::uint32_t>(count);
    return count > 0 && ssh_channel_write(channel_, chunk_.data(), size) == count;
  }

  bool pass_on_output() {
    constexpr std::size_t max_errors = 4096;
    for (bool more = true; more;) {
      const int errors = ssh_channel_read_nonblocking(channel_, chunk_.data(), chunk_size, 1);
      if (errors > 0) errors_.append(chunk_.data(), static_cast<std::size_t>(errors));
      if (errors_.size() > max_errors) errors_.erase(0, errors_.size() - max_errors);
      const int output = ssh_channel_read_nonblocking(channel_, chunk_.data(), chunk_size, 0);
      if (output == SSH_ERROR) return false;
      if (output > 0 &&
          send(socket_, chunk_.data(), static_cast<std::size_t>(output), MSG_NOSIGNAL) != output)
        return false;
      more = errors > 0 || output > 0;
      // An agent that talks without pause must still get its lease renewed.
      pollfd input{socket_, POLLIN, 0};
      if (more && poll(&input, 1, 0) > 0 && !pass_on_input()) return false;
    }
    return true;
  }

  static constexpr std::uint32_t chunk_size = 16384;

  ssh_session session_;
  int socket_;
  ssh_channel channel_;  // The session frees it.
  std::array<char, chunk_size> chunk_{};
  std::string errors_;
};

class LibsshCommand final : public RemoteCommand {
 public:
  LibsshCommand(const std::string& host, const std::string& command, os::Clock::time_point deadline) {
    auto [ours, theirs] = os::socket_pair();
    socket_ = std::move(ours);
    std::thread([=, outcome = outcome_, socket = std::move(theirs)] {
      Problem problem;
      try {
        const SshSession session = log_in(host, deadline);
        outcome->logged_in = true;
        problem = Relay(session.get(), socket.get()).run(command);
        // Closing the socket outright also works when the host has stopped answering.
        ssh_silent_disconnect(session.get());
      } catch (const CannotProceed& error) {
        problem = error.failure().problems.at(0);
      }
      const std::scoped_lock lock(outcome->mutex);
      outcome->problem = std::move(problem);
    }).detach();
  }

  Problem why_ended() override {
    const std::scoped_lock lock(outcome_->mutex);
    return outcome_->problem;
  }

  [[nodiscard]] bool logged_in() const override { return outcome_->logged_in; }

 private:
  std::shared_ptr<SshOutcome> outcome_ = std::make_shared<SshOutcome>();
};

}  // namespace

std::unique_ptr<RemoteCommand> start_over_libssh(const std::string& host, const std::string& command,
                                                 os::Clock::time_point deadline) {
  return std::make_unique<LibsshCommand>(host, command, deadline);
}

}  // namespace mndiag::transport
