#include "orchestrator/system/parent_death.hpp"

#include <fcntl.h>

#include <csignal>

namespace mndiag::os {

// The folder's users are dying too, and may still be writing at the first try.
Janitor::Janitor(const std::filesystem::path& folder)
    : shell_({.arguments = {"/bin/sh", "-c", R"(read -r _; rm -rf -- "$0" || { sleep 1; rm -rf -- "$0"; })",
                            folder},
              .input = leash_.second.get(),
              .dies_with_parent = false}) {}

pid_t spawn_on_lifeline(Command command, Descriptor& lifeline) {
  auto [ours, theirs] = socket_pair();
  command.input = theirs.get();
  command.dies_with_parent = false;  // It must hold its end until ours has closed.
  const pid_t child = spawn(command);
  fcntl(theirs.get(), F_SETOWN, -child);
  fcntl(theirs.get(), F_SETSIG, SIGKILL);
  fcntl(theirs.get(), F_SETFL, O_ASYNC);
  lifeline = std::move(ours);
  return child;
}

}  // namespace mndiag::os
