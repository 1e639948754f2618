#pragma once

#include <array>
#include <vector>

#include "results/model/records.hpp"

namespace mndiag::run {

// How far each rank of one launch has come, according to its records.
class RollCall {
 public:
  enum Milestone : std::size_t {
    started,
    ready,
    completed,
    halted,
    answered,  // It has nothing more to say: it completed, was probed, or is gone.
    lost_context,
    gave_up_launching,
    milestone_count,
  };

  explicit RollCall(std::size_t ranks) : reached_(ranks) {}

  void note(const Record& record);

  [[nodiscard]] bool has(int rank, Milestone milestone) const { return reached_.at(rank).at(milestone); }
  [[nodiscard]] std::size_t count(Milestone milestone) const { return counts_.at(milestone); }
  [[nodiscard]] bool all(Milestone milestone) const { return count(milestone) == reached_.size(); }
  [[nodiscard]] int ranks() const { return static_cast<int>(reached_.size()); }

 private:
  void mark(int rank, Milestone milestone);

  std::vector<std::array<bool, milestone_count>> reached_;
  std::array<std::size_t, milestone_count> counts_{};
};

}  // namespace mndiag::run
