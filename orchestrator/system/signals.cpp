#include "orchestrator/system/signals.hpp"

#include <atomic>
#include <csignal>

namespace mndiag::os {
namespace {

std::atomic<int> first_interruption = 0;

void note_interruption(int signal) {
  int none = 0;
  first_interruption.compare_exchange_strong(none, signal);
}

}  // namespace

void catch_interruptions() {
  struct sigaction action {};
  sigaction(SIGHUP, nullptr, &action);
  const bool under_nohup = action.sa_handler == SIG_IGN;
  action = {};
  action.sa_handler = note_interruption;
  action.sa_flags = SA_RESTART;
  sigaction(SIGINT, &action, nullptr);
  sigaction(SIGTERM, &action, nullptr);
  if (!under_nohup) sigaction(SIGHUP, &action, nullptr);
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  std::signal(SIGCHLD, SIG_DFL);  // If it was ignored, no child's status could be had.
}

int interruption() { return first_interruption; }

}  // namespace mndiag::os
