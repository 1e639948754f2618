#pragma once

#include <map>
#include <vector>

#include "results/model/rank_messages.hpp"

namespace mndiag::run {

// Holds the ranks' meetings, one after another. See Arrival.
class Meetings {
 public:
  explicit Meetings(std::size_t working_ranks) : working_ranks_(working_ranks) {}

  // Returns each participant's outcome once the last has arrived, and nothing before that.
  std::vector<Outcome> arrive(Arrival arrival);

 private:
  std::size_t working_ranks_;
  std::map<int, Arrival> present_;
};

}  // namespace mndiag::run
