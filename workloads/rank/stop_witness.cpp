#include "workloads/rank/stop_witness.hpp"

#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <ctime>
#include <thread>

namespace mndiag::workload {

namespace {

std::atomic<bool> is_telling = false;  // From before the SIGCONT is taken.

bool continuation_is_pending() {
  sigset_t pending;
  return sigpending(&pending) == 0 && sigismember(&pending, SIGCONT) == 1;
}

}  // namespace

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
      is_telling = sigwaitinfo(&continuation, &info) < 0 && errno == EINTR;
      const timespec at_once{};
      if (is_telling && sigtimedwait(&continuation, &info, &at_once) == SIGCONT && info.si_pid == launcher)
        tell();
      is_telling = false;
    }
  }).detach();
}

void await_stop_witness() {
  constexpr timespec millisecond{0, 1'000'000};
  for (int naps = 0; naps < 1000 && (continuation_is_pending() || is_telling); ++naps)
    nanosleep(&millisecond, nullptr);
}

}  // namespace mndiag::workload
