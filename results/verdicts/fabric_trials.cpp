#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "results/model/text.hpp"
#include "results/topology/cable_checks.hpp"
#include "results/topology/hosts.hpp"
#include "results/verdicts/fabric_faults.hpp"

namespace mndiag::verdicts {
namespace {

// A rank keeps to the same adapters, and a transfer that failed does not say which.
std::vector<std::vector<std::string>> adapters_used(const Plan& plan,
                                                    const std::vector<SentTransfer>& transfers) {
  std::vector<std::vector<std::string>> used(first_ranks_of(plan).back());
  for (const auto& [from, sent] : transfers) {
    for (const auto& [rank, names] :
         {std::pair(from, sent->from_adapter), std::pair(sent->figure.peer, sent->to_adapter)}) {
      for (const auto name : rank >= 0 && rank < std::ssize(used) ? words(names.text(), "+") : words("")) {
        if (std::ranges::count(used[rank], name) == 0) used[rank].emplace_back(name);
      }
    }
  }
  return used;
}

}  // namespace

FabricTrials fabric_trials_of(const Plan& plan, const std::vector<SentTransfer>& transfers) {
  // TCP between busy processors wanders widely.
  FabricTrials result{.adapters = topology::adapters_by_rank(plan, adapters_used(plan, transfers)),
                      .least_loss = plan.backend == Backend::cpu ? 0.35 : 0};
  const std::vector<const DeviceInfo*> devices = devices_of(plan);
  const topology::Graph graph(plan.topology);
  std::map<std::tuple<int, int, int>, std::size_t> numbers;
  std::map<std::tuple<std::string_view, std::string_view, std::uint64_t>, int> kinds;
  for (const SentTransfer& sent : transfers) {
    const record::Transferred& record = *sent.record;
    const int one = std::min(sent.from, record.figure.peer);
    const int other = std::max(sent.from, record.figure.peer);
    const bool failed = record.outcome == TransferOutcome::hang || record.outcome == TransferOutcome::error;
    if ((!failed && record.outcome != TransferOutcome::verified) || one < 0 || other >= std::ssize(devices) ||
        result.adapters[one].empty() || result.adapters[other].empty() ||
        graph.meeting_level(graph.leaf_of(result.adapters[one][0]),
                            graph.leaf_of(result.adapters[other][0])) == 0)
      continue;
    const auto [entry, is_new] = numbers.try_emplace({record.round, one, other}, result.trials.size());
    if (is_new) {
      const auto [first, second] = std::minmax(devices[one]->model, devices[other]->model);
      const int kind = kinds.try_emplace({first, second, record.figure.bytes}, kinds.size()).first->second;
      result.trials.push_back({result.adapters[one], result.adapters[other], record.round, kind, false,
                               std::nullopt, record.retest});
      result.sources.emplace_back();
    }
    localisation::FabricTrial& trial = result.trials[entry->second];
    trial.failed |= failed;
    if (!failed) trial.rate = std::min(trial.rate.value_or(record.figure.value), record.figure.value);
    result.sources[entry->second].push_back(sent);
  }
  return result;
}

std::vector<Waiver> fabric_waivers(const RunRecords& evidence) {
  constexpr std::size_t most_named = 4;
  std::vector<SentTransfer> transfers;
  for (const auto& subject : evidence.subjects()) {
    for (const auto* transfer : subject.all<record::Transferred>())
      transfers.push_back({subject.rank, transfer});
  }
  const topology::Graph graph(evidence.plan().topology);
  topology::Paths paths(graph);
  const std::vector<int> cables =
      localisation::cables_not_crossed(paths, fabric_trials_of(evidence.plan(), transfers).trials);
  if (cables.empty() || transfers.empty()) return {};
  std::vector<std::string> names;
  for (std::size_t at = 0; at < std::min(cables.size(), most_named); ++at)
    names.push_back(topology::cable_name(graph, cables[at]));
  return {{"fabric", fmt::format("no transfer crossed {} of the map: {}{}", count_of(cables.size(), "cable"),
                                 join(names, "; "), cables.size() > most_named ? "; and more" : "")}};
}

}  // namespace mndiag::verdicts
