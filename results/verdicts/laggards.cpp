#include "results/verdicts/laggards.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "results/localisation/baseline.hpp"

namespace mndiag::verdicts {
namespace {

// TCP between busy processors wanders widely, and transfers that run together share links unevenly by design.
double least_share_of_typical(Backend backend, bool alone) {
  if (backend == Backend::cpu) return alone ? 0.15 : 0.03;
  return alone ? 0.7 : 0.35;
}

}  // namespace

std::vector<PairRate> grade_figures(const Plan& plan, std::vector<PairRate> rates) {
  const std::vector<localisation::Place> places = places_of(plan);
  const std::vector<const DeviceInfo*> devices = devices_of(plan);
  std::erase_if(rates, [&](const PairRate& rate) {
    const int to = rate.figure->peer;
    return to < 0 || to >= std::ssize(places) || to == rate.from || rate.figure->unit != "GB/s";
  });

  std::map<std::tuple<std::string_view, Path, std::uint64_t, PairKind, bool, bool>, std::vector<PairRate*>>
      groups;
  for (auto& rate : rates) {
    const record::Figure& figure = *rate.figure;
    const localisation::Place &from = places[rate.from], &to = places[figure.peer];
    groups[{figure.testcase, figure.path, figure.bytes,
            kind_of_pair(*devices[rate.from], *devices[figure.peer]), from.rack == to.rack,
            from.host == to.host && figure.path != Path::nvlink}]
        .push_back(&rate);
  }
  for (int number = 0; auto& [kind, members] : groups) {
    std::ranges::sort(members, std::greater(), [](const PairRate* rate) { return rate->figure->value; });
    const double typical = members[members.size() / 4]->figure->value;  // Most may be slow.
    for (auto* rate : members) {
      rate->group = number;
      rate->typical = typical;
      rate->lags = rate->figure->value < least_share_of_typical(plan.backend, rate->can_be_traced) * typical;
    }
    ++number;
  }
  return rates;
}

std::vector<PairRate> grade_transfers(const Plan& plan, std::span<const SentTransfer> transfers) {
  std::vector<PairRate> rates;
  std::map<std::pair<int, int>, double> best_retests;
  for (const auto& [from, transfer] : transfers) {
    if (transfer->outcome != TransferOutcome::verified) continue;
    if (!transfer->retest) {
      rates.push_back({from, &transfer->figure, transfer->alone});
      continue;
    }
    double& best = best_retests[{from, transfer->figure.peer}];
    best = std::max(best, transfer->figure.value);
  }
  rates = grade_figures(plan, std::move(rates));
  for (auto& rate : rates) {
    if (!rate.lags || !rate.can_be_traced) continue;
    const auto again = best_retests.find({rate.from, rate.figure->peer});
    rate.can_be_traced = again != best_retests.end();
    rate.lags =
        !rate.can_be_traced || again->second < least_share_of_typical(plan.backend, true) * rate.typical;
  }
  return rates;
}

std::vector<localisation::Retest> retests_of(const Plan& plan, const TransferTrials& trials) {
  constexpr std::size_t most_pairs = 64;     // More are no accident.
  constexpr std::size_t telling_group = 16;  // Nor are so many that all cross one boundary.
  constexpr int tries = 2;
  const std::vector<localisation::Place> places = places_of(plan);
  const auto rates = grade_transfers(plan, trials.sources);

  // What crosses a slow group's boundary would suggest a cause for each pair of hosts.
  std::vector<localisation::Trial> within = trials.trials;
  std::set<const record::Figure*> lagging;
  std::vector<localisation::Part> groups;
  for (const auto& cause : causes_of_lag(plan, rates)) {
    if (!cause.is_group || cause.trials.size() < telling_group) {
      for (const std::size_t trial : cause.trials) lagging.insert(rates[trial].figure);
    } else {
      groups.push_back(cause.candidates.front());
    }
    for (auto& trial : within) {
      if (cause.is_group && localisation::crosses(cause.candidates.front(), trial.from, trial.to))
        trial.rate.reset();
    }
  }
  std::vector<localisation::Retest> retests =
      localisation::plan_retests(places, within, localisation::localise(places, within));

  // Those would take long, and the judge leaves them out.
  std::erase_if(retests, [&](const localisation::Retest& retest) {
    return std::ranges::any_of(
        groups, [&](const auto& group) { return localisation::crosses(group, retest.from, retest.to); });
  });
  std::set<std::pair<int, int>> planned;
  for (const auto& retest : retests) planned.emplace(retest.from, retest.to);

  std::vector<localisation::Retest> more;
  for (std::size_t i = 0; i < trials.trials.size() && more.size() < most_pairs; ++i) {
    const localisation::Trial& trial = trials.trials[i];
    if (trial.rate && lagging.contains(&trials.sources[i].record->figure) &&
        planned.emplace(trial.from, trial.to).second)
      more.push_back({trial.from, trial.to, i});
  }
  for (int round = 0; round < tries; ++round) retests.insert(retests.end(), more.begin(), more.end());
  return retests;
}

std::vector<localisation::Cause> causes_of_lag(const Plan& plan, std::span<const PairRate> rates) {
  if (std::ranges::none_of(rates, &PairRate::lags)) return {};
  const std::vector<localisation::Place> places = places_of(plan);
  std::vector<localisation::Trial> trials;
  for (const auto& rate : rates) {
    const Path path = rate.figure->path;
    const bool over_network =
        places[rate.from].host != places[rate.figure->peer].host && path != Path::nvlink;
    trials.push_back({rate.from, rate.figure->peer, rate.group, rate.lags, std::nullopt, over_network});
  }
  std::vector<localisation::Cause> causes = localisation::localise(places, trials);
  for (auto& cause : causes) {
    std::vector<double> shares;
    for (const std::size_t trial : cause.trials)
      shares.push_back(rates[trial].figure->value / rates[trial].typical);
    cause.slow = true;
    cause.ratio = localisation::median(std::move(shares));
  }
  return causes;
}

}  // namespace mndiag::verdicts
