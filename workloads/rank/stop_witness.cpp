#include "workloads/rank/stop_witness.hpp"

#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <thread>

namespace mndiag::workload {

// A stop ends sigwaitinfo() with EINTR, as signal(7) documents, and nothing else does while all signals are
// blocked. The SIGCONT that ended the stop is then still pending, and says who sent it.
void witness_stops(std::function<void()> tell) {
  sigset_t continuation;
  sigemptyset(&continuation);
  sigaddset(&continuation, SIGCONT);
  pthread_sigmask(SIG_BLOCK, &continuation, nullptr);
  std::thread([continuation, launcher = getppid(), tell = std::move(tell)] {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, nullptr);
    for (siginfo_t info{};;) {
      const bool was_stopped = sigwaitinfo(&continuation, &info) < 0 && errno == EINTR;
      const timespec at_once{};
      if (was_stopped && sigtimedwait(&continuation, &info, &at_once) == SIGCONT && info.si_pid == launcher)
        tell();
    }
  }).detach();
}

}  // namespace mndiag::workload
