#include "workloads/rank/stop_witness.hpp"

#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <chrono>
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
void witness_stops(std::function<void()> tell, std::function<void()> take_leave) {
  sigset_t continuation;
  sigemptyset(&continuation);
  sigaddset(&continuation, SIGCONT);
  pthread_sigmask(SIG_BLOCK, &continuation, nullptr);
  std::thread([continuation, launcher = getppid(), tell = std::move(tell),
               take_leave = std::move(take_leave)] {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, nullptr);
    for (siginfo_t info{};;) {
      int taken = sigwaitinfo(&continuation, &info);
      is_telling = taken < 0 && errno == EINTR;
      const timespec at_once{};
      if (is_telling) taken = sigtimedwait(&continuation, &info, &at_once);
      const bool is_from_launcher = taken == SIGCONT && info.si_pid == launcher;
      if (is_telling && is_from_launcher) tell();
      is_telling = false;
      if (!is_from_launcher) continue;
      // Until then, a rank that is killed is a second fault.
      std::this_thread::sleep_for(std::chrono::milliseconds(100));
      take_leave();
    }
  }).detach();
}

void await_stop_witness() {
  constexpr timespec millisecond{0, 1'000'000};
  for (int naps = 0; naps < 1000 && (continuation_is_pending() || is_telling); ++naps)
    nanosleep(&millisecond, nullptr);
}

}  // namespace mndiag::workload
