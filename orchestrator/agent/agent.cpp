#include "orchestrator/agent/agent.hpp"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <thread>

#include "orchestrator/agent/worker.hpp"
#include "orchestrator/system/parent_death.hpp"
#include "orchestrator/system/process_tree.hpp"
#include "orchestrator/system/sigcont_timer.hpp"
#include "orchestrator/system/signals.hpp"

namespace mndiag::agent {
namespace {

constexpr auto grace = std::chrono::milliseconds(500);  // The worker's own cleanup comes first.

void become_subreaper() { os::checked(prctl(PR_SET_CHILD_SUBREAPER, 1), "prctl"); }

// Returns when the worker has ended, or is overdue.
void follow_leases(const os::Descriptor& worker, os::Clock::time_point lease_end,
                   os::SigcontTimer& sigcont_timer) {
  for (;;) {
    sigcont_timer.set(lease_end + grace);
    pollfd readable{worker.get(), POLLIN, 0};
    const double seconds_left =
        std::clamp(os::Seconds(lease_end + grace - os::Clock::now()).count(), 0.0, 3600.0);
    const int ready = poll(&readable, 1, static_cast<int>(seconds_left * 1000) + 1);
    if (ready == 0 && os::Clock::now() < lease_end) continue;
    if (ready < 0 && errno == EINTR && os::interruption() == 0) continue;
    if (ready <= 0 || read(worker.get(), &lease_end, sizeof lease_end) != sizeof lease_end) return;
  }
}

void kill_everything() {
  for (const auto deadline = os::from_now(os::Seconds(10));
       !os::kill_descendants().empty() && os::Clock::now() < deadline;) {
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  while (waitpid(-1, nullptr, WNOHANG) > 0) {
  }
}

}  // namespace

int run_agent(os::Seconds first_lease) {
  const auto lease_end = os::from_now(first_lease);
  os::SigcontTimer sigcont_timer;
  sigcont_timer.set(lease_end + grace);
  std::signal(SIGHUP, SIG_IGN);  // A closing connection shows as the end of the input.
  os::catch_interruptions();
  become_subreaper();
  const os::ScratchFolder scratch(true);
  auto [to_worker, to_guardian] = os::socket_pair();
  if (os::checked(fork(), "fork") == 0) {
    to_worker.close();
    become_subreaper();
    run_worker(std::move(to_guardian), scratch, first_lease);
  }
  to_guardian.close();
  const os::Janitor janitor(scratch.path());
  follow_leases(to_worker, lease_end, sigcont_timer);
  kill_everything();
  scratch.remove();
  std::quick_exit(EXIT_SUCCESS);  // The janitor has been killed and reaped with the rest.
}

}  // namespace mndiag::agent
