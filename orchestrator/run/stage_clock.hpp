#pragma once

#include <vector>

#include "orchestrator/system/descriptor.hpp"
#include "results/model/report.hpp"

namespace mndiag::run {

// Shares out a run's time among its stages.
class StageClock {
 public:
  // Ends the stage before it. A stage may be entered again.
  void enter(const std::string& stage);
  void stop();
  // In the order in which they were first entered, to the millisecond.
  [[nodiscard]] std::vector<StageTime> times() const;

 private:
  std::vector<StageTime> times_;
  std::optional<std::size_t> current_;
  os::Clock::time_point entered_;
};

}  // namespace mndiag::run
