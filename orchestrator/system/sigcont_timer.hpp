#pragma once

#include <ctime>

#include "orchestrator/system/descriptor.hpp"

namespace mndiag::os {

// Has the kernel continue this process at a set time, should it be stopped then. A process that must clean up
// at a deadline can therefore not be kept from it by SIGSTOP or Ctrl-Z.
class SigcontTimer {
 public:
  SigcontTimer();
  SigcontTimer(const SigcontTimer&) = delete;
  SigcontTimer& operator=(const SigcontTimer&) = delete;
  ~SigcontTimer();

  // In place of any earlier time, and every second from then on.
  void set(Clock::time_point time);

 private:
  timer_t timer_{};
  bool exists_;  // A limit on pending signals can prevent it, which is no reason to give up.
};

}  // namespace mndiag::os
