#include "orchestrator/run/meetings.hpp"

#include <algorithm>

namespace mndiag::run {

std::vector<Outcome> Meetings::arrive(Arrival arrival) {
  const std::size_t quorum = arrival.quorum > 0 ? static_cast<std::size_t>(arrival.quorum) : working_ranks_;
  std::int64_t lowest = arrival.vote;
  const int rank = arrival.rank;
  present_[rank] = std::move(arrival);
  if (present_.size() < quorum) return {};

  for (const auto& each : present_) lowest = std::min(lowest, each.second.vote);
  std::vector<Outcome> outcomes;
  for (const auto& each : present_) {
    Outcome& outcome = outcomes.emplace_back(Outcome{.rank = each.first, .lowest_vote = lowest});
    for (const int wanted : each.second.wanted) {
      const auto found = present_.find(wanted);
      outcome.offers.push_back(found != present_.end() ? found->second.offer : "");
    }
  }
  present_.clear();
  return outcomes;
}

}  // namespace mndiag::run
