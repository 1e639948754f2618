#include "results/verdicts/thresholds.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "results/verdicts/fabric_faults.hpp"
#include "results/verdicts/transfer_trials.hpp"

namespace mndiag::verdicts {
namespace {

double minimum_for(const Criteria& criteria, const record::Figure& figure) {
  if (figure.unit != "GB/s") return 0;
  return criteria.least_gb_per_s(figure.path);
}

bool is_judged_alone(const record::Transferred& transfer) {
  return transfer.alone && transfer.outcome == TransferOutcome::verified;
}

bool is_shared_rate(const record::Figure& figure) {
  return figure.statistic == "median" || figure.statistic == "busbw";
}

Finding too_slow(const Criteria& criteria, const record::Figure& lowest, Scope scope) {
  const double minimum = minimum_for(criteria, lowest);
  Finding finding = finding_on_path(FaultCode::slow_transfer,
                                    fmt::format("{} reaches {:.4g} GB/s over {}, below the minimum of {}",
                                                lowest.testcase, lowest.value, name_of(lowest.path), minimum),
                                    lowest.path, scope);
  finding.severity = Severity::error;
  finding.limit = {lowest.testcase, lowest.path, lowest.unit, minimum, finding.part == FaultPart::network};
  if (scope == Scope::ambiguous)
    finding.next_step = "Check what these have in common, or whether --min-bandwidth suits this hardware.";
  return finding;
}

void judge_transfer_minimums(const RunRecords& evidence, Ledger& ledger) {
  const Criteria& criteria = evidence.plan().criteria;
  std::vector<SentTransfer> transfers;
  for (const auto& subject : evidence.subjects()) {
    for (const auto* transfer : subject.all<record::Transferred>()) {
      const int to = transfer->figure.peer;
      const bool judged = is_judged_alone(*transfer) && minimum_for(criteria, transfer->figure) > 0;
      if (judged && evidence.is_rank(to) && !ledger.is_blamed(subject.rank) && !ledger.is_blamed(to))
        transfers.push_back({subject.rank, transfer});
    }
  }
  if (!evidence.plan().topology.empty()) {
    return judge_fabric_minimums(
        evidence, transfers,
        [&](const record::Figure& figure) { return figure.value < minimum_for(criteria, figure); },
        [&](const record::Figure& lowest) { return too_slow(criteria, lowest, Scope::ambiguous); }, ledger);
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
    return ledger.enter({ends.begin(), ends.end()}, too_slow(criteria, lowest_of(below), Scope::ambiguous));
  }
  for (const auto& cause : localisation::localise(places_of(evidence.plan()), trials.trials)) {
    const localisation::Part& part = cause.candidates.front();
    Finding finding = too_slow(criteria, lowest_of(cause.trials),
                               cause.candidates.size() == 1 ? part.scope : Scope::ambiguous);
    if (cause.candidates.size() == 1) finding.direction = part.direction;
    std::set<int> named;
    for (const auto& candidate : cause.candidates)
      named.insert(candidate.ranks.begin(), candidate.ranks.end());
    ledger.enter({named.begin(), named.end()}, std::move(finding));
  }
}

// Many devices have a hand in these figures, so no single one is blamed.
void judge_shared_minimums(const RunRecords& evidence, Ledger& ledger) {
  const Criteria& criteria = evidence.plan().criteria;
  std::map<std::string, std::pair<const record::Figure*, std::set<int>>> below;
  for (const auto& subject : evidence.subjects()) {
    std::map<std::string, const record::Figure*> best;  // Of a sweep over sizes, the peak counts.
    for (const auto* figure : subject.all<record::Figure>()) {
      if (!is_shared_rate(*figure)) continue;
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
    ledger.enter(whole_job ? evidence.everyone() : Ranks(found.second.begin(), found.second.end()),
                 too_slow(criteria, *found.first, Scope::ambiguous));
  }
}

void report_unused_minimums(const RunRecords& evidence, Ledger& ledger) {
  const Criteria& criteria = evidence.plan().criteria;
  std::set<std::optional<Path>> settled;
  const auto note_use = [&](const record::Figure& figure) {
    if (minimum_for(criteria, figure) > 0) settled.insert(criteria.minimum_for(figure.path)->path);
  };
  for (const auto& subject : evidence.subjects()) {
    if (!subject.has<record::Completed>()) return;  // It might have matched later.
    for (const auto* transfer : subject.all<record::Transferred>()) {
      if (is_judged_alone(*transfer)) note_use(transfer->figure);
    }
    for (const auto* figure : subject.all<record::Figure>()) {
      if (is_shared_rate(*figure)) note_use(*figure);
    }
  }
  for (const auto& [path, gb_per_s] : criteria.min_bandwidths) {
    if (!settled.insert(path).second) continue;
    ledger.enter({}, finding_of(FaultCode::threshold_unused,
                                fmt::format("--min-bandwidth {}{}{} matched no measurement",
                                            path ? name_of(*path) : "", path ? "=" : "", gb_per_s),
                                Scope::ambiguous));
  }
}

}  // namespace

void judge_min_bandwidth(const RunRecords& evidence, Ledger& ledger) {
  if (evidence.plan().criteria.min_bandwidths.empty() || evidence.subjects().empty()) return;
  judge_transfer_minimums(evidence, ledger);
  judge_shared_minimums(evidence, ledger);
  report_unused_minimums(evidence, ledger);
}

}  // namespace mndiag::verdicts
