#include "orchestrator/operations/serve/http_process.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "results/model/failure.hpp"
#include "results/model/json.hpp"

namespace mndiag::serve {
namespace {

struct HttpNews {
  std::string address;
  std::optional<Failure> failure;
  MNDIAG_FIELDS(address, failure)
};

[[noreturn]] void run_http_child(const attribution::HttpServiceOptions& options,
                                 const os::Descriptor& parent) {
  const auto tell = [&](const HttpNews& news) {
    const std::string line = encode(news) + "\n";
    send(parent.get(), line.data(), line.size(), MSG_NOSIGNAL);
  };
  try {
    attribution::HttpService service(options);
    // A parent-death signal would not outlast the change of user.
    std::thread([&] {
      for (pollfd closed{parent.get(), POLLIN, 0}; poll(&closed, 1, -1) <= 0;) {
      }
      kill(getpid(), SIGTERM);
    }).detach();
    tell({service.address()});
    service.serve();
  } catch (const CannotProceed& error) {
    tell({.failure = error.failure()});
  } catch (const std::exception& error) {
    tell({.failure = failure_from({{Stage::launch, "", error.what(), "Start the service again."}})});
  }
  _exit(EXIT_SUCCESS);
}

}  // namespace

HttpProcess::HttpProcess(const attribution::HttpServiceOptions& options) {
  auto [ours, theirs] = os::socket_pair();
  child_ = os::checked(fork(), "fork");
  if (child_ == 0) {
    ours.close();
    run_http_child(options, theirs);
  }
  theirs.close();
  link_ = std::move(ours);
  hear_from_child();
}

HttpProcess::~HttpProcess() {
  link_.close();
  for (const auto deadline = os::from_now(os::Seconds(10)); waitpid(child_, nullptr, WNOHANG) == 0;) {
    if (os::Clock::now() > deadline) kill(child_, SIGKILL);
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
}

void HttpProcess::require_running() {
  if (pollfd news{link_.get(), POLLIN, 0}; poll(&news, 1, 0) > 0) hear_from_child();
}

void HttpProcess::hear_from_child() {
  std::string line;
  for (char next = 0; read(link_.get(), &next, 1) == 1 && next != '\n';) line += next;
  if (line.empty()) throw CannotProceed(Stage::launch, "the HTTP service ended", "Start the service again.");
  const auto news = decode<HttpNews>(line);
  if (news.failure) throw CannotProceed(*news.failure);
  address_ = news.address;
}

}  // namespace mndiag::serve
