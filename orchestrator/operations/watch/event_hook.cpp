#include "orchestrator/operations/watch/event_hook.hpp"

#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "results/model/text.hpp"

namespace mndiag::watch {
namespace {

constexpr os::Seconds hook_patience(300);

}  // namespace

EventHook::~EventHook() {
  if (running_ != 0) kill(-running_, SIGKILL);
}

void EventHook::add(const WatchEvent& event) {
  if (!command_.empty()) waiting_.push_back(event);
  advance();
}

void EventHook::start(const WatchEvent& event) {
  // A file and not a pipe, so that a command that does not read it blocks nothing.
  const os::Descriptor input(os::checked(memfd_create("event", MFD_CLOEXEC), "memfd_create"));
  const std::string line = event_line(event);
  os::checked(static_cast<int>(pwrite(input.get(), line.data(), line.size(), 0)), "write");
  os::Command command{.arguments = {"/bin/sh", "-c", command_},
                      .input = input.get(),
                      .output = STDERR_FILENO,
                      .errors = STDERR_FILENO};
  command.environment["MNDIAG_EVENT"] = name_of(event.event);
  command.environment["MNDIAG_NODES"] = join(event.nodes, ",");
  command.environment["MNDIAG_JOB"] = event.job.value_or("");
  running_ = os::spawn(command);
  deadline_ = os::from_now(hook_patience);
}

bool EventHook::advance() {
  if (running_ != 0) {
    int result = 0;
    const bool has_ended = waitpid(running_, &result, WNOHANG) != 0;
    if (!has_ended && os::Clock::now() < deadline_) return true;
    const os::ExitStatus status = os::ExitStatus::from_wait(result);
    if (!status.success()) notify_("the --on-event command " + status.describe());
    if (!has_ended) {
      kill(-running_, SIGKILL);
      notify_(fmt::format("the --on-event command was killed after {:.0f} s", hook_patience.count()));
    }
    running_ = 0;
  }
  if (waiting_.empty()) return false;
  try {
    start(waiting_.front());
  } catch (const std::system_error& error) {
    notify_(fmt::format("the --on-event command could not be started: {}", error.what()));
  }
  waiting_.pop_front();
  return true;
}

}  // namespace mndiag::watch
