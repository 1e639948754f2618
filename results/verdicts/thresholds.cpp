#include "results/verdicts/thresholds.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "results/verdicts/transfer_trials.hpp"

namespace mndiag {
namespace {

double minimum_for(const Criteria& criteria, const record::Figure& figure) {
  if (figure.unit != "GB/s") return 0;
  // One for the path itself overrides one for all paths.
  for (const auto path : {std::optional(figure.path), std::optional<Path>()}) {
    const auto found = std::ranges::find(criteria.min_bandwidths, path, &MinBandwidth::path);
    if (found != criteria.min_bandwidths.end()) return found->gb_per_s;
  }
  return 0;
}

Finding too_slow(const Criteria& criteria, const record::Figure& lowest, Scope scope) {
  return {
      .kind = FindingKind::slow,
      .scope = scope,
      .message = fmt::format("{} reaches {:.4g} GB/s over {}, below the minimum of {}", lowest.testcase,
                             lowest.value, name_of(lowest.path), minimum_for(criteria, lowest)),
      .next_step = scope == Scope::ambiguous
                       ? "Check what these have in common, or whether --min-bandwidth suits this hardware."
                       : "Check the links and network adapters of the part named.",
      .topic = Topic::speed};
}

void judge_transfer_minimums(const Evidence& evidence, Ledger& ledger) {
  const Criteria& criteria = evidence.plan().criteria;
  std::vector<SentTransfer> transfers;
  for (const auto& subject : evidence.subjects()) {
    for (const auto* transfer : subject.all<record::Transferred>()) {
      const int to = transfer->figure.peer;
      const bool judged = transfer->alone && transfer->outcome == TransferOutcome::verified &&
                          minimum_for(criteria, transfer->figure) > 0;
      if (judged && evidence.is_rank(to) && !ledger.is_blamed(subject.rank) && !ledger.is_blamed(to))
        transfers.push_back({subject.rank, transfer});
    }
  }
  TransferTrials trials = trials_of(evidence.plan(), std::move(transfers));
  const auto figure = [&](std::size_t trial) -> const record::Figure& {
    return trials.sources[trial].record->figure;
  };
  std::vector<std::size_t> below;
  for (std::size_t i = 0; i < trials.trials.size(); ++i) {
    trials.trials[i].failed = figure(i).value < minimum_for(criteria, figure(i));
    trials.trials[i].rate.reset();
    if (trials.trials[i].failed) below.push_back(i);
  }
  const auto lowest_of = [&](const std::vector<std::size_t>& some) -> const record::Figure& {
    return figure(
        *std::ranges::min_element(some, {}, [&](std::size_t trial) { return figure(trial).value; }));
  };

  // When most are too slow, the few that are not single nobody out.
  if (3 * below.size() > 2 * trials.trials.size()) {
    std::set<int> ends;
    for (const std::size_t trial : below) ends.insert({trials.trials[trial].from, trials.trials[trial].to});
    return ledger.suspect({ends.begin(), ends.end()}, too_slow(criteria, lowest_of(below), Scope::ambiguous));
  }
  for (const auto& cause : localise(places_of(evidence.plan()), trials.trials)) {
    const Part& part = cause.candidates.front();
    Finding finding = too_slow(criteria, lowest_of(cause.trials),
                               cause.candidates.size() == 1 ? part.scope : Scope::ambiguous);
    if (cause.candidates.size() == 1) finding.direction = part.direction;
    std::set<int> named;
    for (const auto& candidate : cause.candidates)
      named.insert(candidate.ranks.begin(), candidate.ranks.end());
    ledger.by_scope({named.begin(), named.end()}, std::move(finding));
  }
}

// Many devices have a hand in these figures, so no single one is blamed.
void judge_shared_minimums(const Evidence& evidence, Ledger& ledger) {
  const Criteria& criteria = evidence.plan().criteria;
  std::map<std::string, std::pair<const record::Figure*, std::set<int>>> below;
  for (const auto& subject : evidence.subjects()) {
    std::map<std::string, const record::Figure*> best;  // Of a sweep over sizes, the peak counts.
    for (const auto* figure : subject.all<record::Figure>()) {
      if (figure->statistic != "median" && figure->statistic != "busbw") continue;
      const record::Figure*& kept = best[figure->testcase];
      if (kept == nullptr || figure->value > kept->value) kept = figure;
    }
    for (const auto& [testcase, figure] : best) {
      if (figure->value >= minimum_for(criteria, *figure)) continue;
      auto& [lowest, ranks] = below[testcase];
      if (lowest == nullptr || figure->value < lowest->value) lowest = figure;
      ranks.insert({subject.rank, evidence.is_rank(figure->peer) ? figure->peer : subject.rank});
    }
  }
  for (const auto& [testcase, found] : below) {
    const bool whole_job = found.first->statistic == "busbw";
    ledger.suspect(whole_job ? evidence.everyone() : Ranks(found.second.begin(), found.second.end()),
                   too_slow(criteria, *found.first, Scope::ambiguous));
  }
}

}  // namespace

void judge_min_bandwidth(const Evidence& evidence, Ledger& ledger) {
  if (evidence.plan().criteria.min_bandwidths.empty()) return;
  judge_transfer_minimums(evidence, ledger);
  judge_shared_minimums(evidence, ledger);
}

}  // namespace mndiag
