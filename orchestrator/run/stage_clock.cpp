#include "orchestrator/run/stage_clock.hpp"

#include <algorithm>
#include <cmath>

namespace mndiag::run {

void StageClock::enter(const std::string& stage) {
  stop();
  current_ = std::ranges::find(times_, stage, &StageTime::stage) - times_.begin();
  if (current_ == times_.size()) times_.push_back({stage});
  entered_ = os::Clock::now();
}

void StageClock::stop() {
  if (current_) times_[*current_].seconds += os::Seconds(os::Clock::now() - entered_).count();
  current_.reset();
}

std::vector<StageTime> StageClock::times() const {
  std::vector<StageTime> rounded = times_;
  for (auto& time : rounded) time.seconds = std::round(time.seconds * 1000) / 1000;
  return rounded;
}

}  // namespace mndiag::run
