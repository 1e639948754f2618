#include "orchestrator/run/traffic/fabric_schedule.hpp"

#include <algorithm>
#include <map>

#include "results/topology/hosts.hpp"
#include "results/verdicts/fabric_faults.hpp"

namespace mndiag::traffic {
namespace {

// Turns pairs of adapters into pairs of ranks. Ranks that share an adapter take turns.
class Seating {
 public:
  // Ranks that have the same several adapters are spread over them, as NCCL does.
  explicit Seating(const std::vector<std::vector<int>>& adapters_by_rank) {
    std::map<std::vector<int>, std::size_t> sharers;
    for (int rank = 0; rank < std::ssize(adapters_by_rank); ++rank) {
      const std::vector<int>& own = adapters_by_rank[rank];
      if (own.empty()) continue;
      adapters.push_back(own[sharers[own]++ % own.size()]);
      ranks_[adapters.back()].push_back(rank);
      for (const int other : own) seats_.try_emplace(other, adapters.back());
      seats_[adapters.back()] = adapters.back();
    }
  }

  // The adapter that stands for this one in the rounds.
  [[nodiscard]] int seat_of(int adapter) const { return seats_.at(adapter); }

  // `repeated` has the ranks for pairs of adapters that must be the same as before.
  std::vector<ScheduledCase> cases_of(const std::vector<topology::FabricRound>& rounds,
                                      const std::map<topology::AdapterPair, catalogue::Flow>& repeated) {
    std::vector<ScheduledCase> cases;
    for (const auto& round : rounds) {
      catalogue::Round flows;
      for (const topology::AdapterPair pair : round.pairs) {
        const auto known = repeated.find(pair);
        const catalogue::Flow flow =
            known != repeated.end() ? known->second : catalogue::Flow{next_on(pair.one), next_on(pair.other)};
        flows.flows.insert(flows.flows.end(), {flow, {flow.to, flow.from}});
      }
      cases.push_back(
          {catalogue::fabric_cases().at(static_cast<std::size_t>(round.kind)), {std::move(flows)}});
    }
    return cases;
  }

  std::vector<int> adapters;  // One for each rank that has any.

 private:
  int next_on(int adapter) { return ranks_.at(adapter)[turns_[adapter]++ % ranks_.at(adapter).size()]; }

  std::map<int, std::vector<int>> ranks_;
  std::map<int, int> seats_;
  std::map<int, std::size_t> turns_;
};

}  // namespace

std::vector<ScheduledCase> schedule_fabric(const Plan& plan, bool keeps_to_rails) {
  const topology::Graph graph(plan.topology);
  topology::Paths paths(graph);
  Seating seating(topology::adapters_by_rank(plan, {}));
  return seating.cases_of(topology::plan_rounds(paths, {seating.adapters, keeps_to_rails}), {});
}

std::vector<ScheduledCase> schedule_fabric_retests(const Plan& plan, bool keeps_to_rails,
                                                   const std::vector<verdicts::SentTransfer>& transfers) {
  const topology::Graph graph(plan.topology);
  topology::Paths paths(graph);
  const verdicts::FabricTrials first = verdicts::fabric_trials_of(plan, transfers);
  Seating seating(first.adapters);
  // The ranks have used other adapters than was expected, so the rounds may have missed their uplinks.
  if (seating.adapters != Seating(topology::adapters_by_rank(plan, {})).adapters &&
      !localisation::cables_not_crossed(paths, first.trials).empty())
    return seating.cases_of(topology::plan_rounds(paths, {seating.adapters, keeps_to_rails}), {});
  topology::Doubts doubts = localisation::doubts_in_fabric(paths, first.trials, first.least_loss);

  const auto seated = [&](int one, int other) {
    return topology::AdapterPair{seating.seat_of(std::min(one, other)),
                                 seating.seat_of(std::max(one, other))};
  };
  for (auto& pair : doubts.odd_pairs) pair = seated(pair.one, pair.other);
  std::ranges::sort(doubts.odd_pairs);
  std::map<topology::AdapterPair, catalogue::Flow> repeated;
  std::map<topology::AdapterPair, double> slowest;
  for (std::size_t at = 0; at < first.trials.size(); ++at) {
    const localisation::FabricTrial& trial = first.trials[at];
    const topology::AdapterPair pair = seated(trial.one[0], trial.other[0]);
    if (!trial.rate || !std::ranges::binary_search(doubts.odd_pairs, pair) ||
        slowest.try_emplace(pair, *trial.rate).first->second < *trial.rate)
      continue;
    slowest[pair] = *trial.rate;
    repeated[pair] = {first.sources[at][0].from, first.sources[at][0].record->figure.peer};
  }
  return seating.cases_of(topology::plan_rounds_again(paths, {seating.adapters, keeps_to_rails}, doubts),
                          repeated);
}

}  // namespace mndiag::traffic
