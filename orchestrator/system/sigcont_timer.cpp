#include "orchestrator/system/sigcont_timer.hpp"

#include <csignal>

namespace mndiag::os {

SigcontTimer::SigcontTimer() {
  sigevent event{};
  event.sigev_notify = SIGEV_SIGNAL;
  event.sigev_signo = SIGCONT;
  exists_ = timer_create(CLOCK_MONOTONIC, &event, &timer_) == 0;
}

SigcontTimer::~SigcontTimer() {
  if (exists_) timer_delete(timer_);
}

void SigcontTimer::set(Clock::time_point time) {
  constexpr long billion = 1'000'000'000;
  const auto nanoseconds = std::chrono::nanoseconds(time.time_since_epoch()).count();
  const itimerspec when{.it_interval = {1, 0}, .it_value = {nanoseconds / billion, nanoseconds % billion}};
  if (exists_) timer_settime(timer_, TIMER_ABSTIME, &when, nullptr);
}

}  // namespace mndiag::os
