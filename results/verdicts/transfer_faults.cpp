#include "results/verdicts/transfer_faults.hpp"

#include <algorithm>

#include "results/verdicts/causes.hpp"
#include "results/verdicts/fabric_faults.hpp"
#include "results/verdicts/laggards.hpp"

namespace mndiag::verdicts {
namespace {

// What involves a device that has already failed, or that someone else is using, needs no other cause.
bool is_set_aside(const RunRecords& evidence, const Ledger& ledger, int rank, bool had_wrong_data = false) {
  return evidence.is_rank(rank) &&
         ((had_wrong_data ? ledger.has_failed(rank) : ledger.is_blamed(rank)) || ledger.is_excused(rank));
}

void enter_lag(const RunRecords& evidence, const localisation::Cause& cause, std::span<const PairRate> rates,
               Ledger& ledger, Outliers& outliers) {
  std::vector<std::size_t> trials = cause.trials;
  std::ranges::sort(trials, {},
                    [&](std::size_t trial) { return rates[trial].figure->value / rates[trial].typical; });
  const PairRate& example = rates[trials[trials.size() / 2]];
  const bool is_group = cause.candidates.front().scope == Scope::rack;
  const bool can_be_traced =
      std::ranges::any_of(trials, [&](std::size_t trial) { return rates[trial].can_be_traced; });
  enter_slow_cause(evidence, cause, example.from, *example.figure, is_group || can_be_traced, ledger);
  for (const std::size_t trial : trials) outliers.insert(rates[trial].figure);
}

// A group that is slow only toward the rest would look like as many slow hosts, so it is named first, and the
// transfers that cross its boundary are taken out.
void judge_slow_groups(const RunRecords& evidence, std::vector<SentTransfer>& transfers, Ledger& ledger,
                       Outliers& outliers) {
  const auto rates = grade_transfers(evidence.plan(), transfers);
  for (const auto& cause : causes_of_lag(evidence.plan(), rates)) {
    if (!cause.is_group) continue;
    enter_lag(evidence, cause, rates, ledger, outliers);
    std::erase_if(transfers, [&](const SentTransfer& sent) {
      return sent.record->outcome == TransferOutcome::verified &&
             localisation::crosses(cause.candidates.front(), sent.from, sent.record->figure.peer);
    });
  }
}

// The first measurement of median rate, among those of one test case.
const SentTransfer& example_of(const localisation::Cause& cause, const TransferTrials& trials) {
  std::vector<std::size_t> alike = cause.trials;
  const int group = trials.trials[alike.front()].group;
  std::erase_if(alike, [&](std::size_t trial) { return trials.trials[trial].group != group; });
  std::ranges::sort(alike, {}, [&](std::size_t trial) { return trials.trials[trial].rate; });
  return trials.sources[alike[alike.size() / 2]];
}

void judge_other_laggards(const RunRecords& evidence, std::vector<PairRate> rates, const std::set<int>& named,
                          Ledger& ledger, Outliers& outliers) {
  std::erase_if(rates, [&](const PairRate& rate) {
    return outliers.contains(rate.figure) || named.contains(rate.from) || named.contains(rate.figure->peer);
  });
  for (const auto& cause : causes_of_lag(evidence.plan(), rates))
    enter_lag(evidence, cause, rates, ledger, outliers);
}

// Wrong data is the doing of an end, since the network checks what it carries.
void judge_what_failed(const RunRecords& evidence, const std::vector<SentTransfer>& transfers,
                       Ledger& ledger) {
  TransferTrials trials = trials_of(evidence.plan(), transfers);
  for (auto& trial : trials.trials) trial.rate.reset();
  for (const auto& cause : localisation::localise(places_of(evidence.plan()), trials.trials))
    enter_failed_cause(evidence, cause, trials, ledger);
}

}  // namespace

void judge_transfers(const RunRecords& evidence, Ledger& ledger, Outliers& outliers) {
  std::vector<SentTransfer> transfers;
  for (const auto& subject : evidence.subjects()) {
    for (const auto* transfer : subject.all<record::Transferred>()) {
      const bool was_wrong = transfer->outcome == TransferOutcome::wrong_data;
      if (!is_set_aside(evidence, ledger, subject.rank, was_wrong) &&
          !is_set_aside(evidence, ledger, transfer->figure.peer, was_wrong))
        transfers.push_back({subject.rank, transfer});
    }
  }
  if (!evidence.plan().topology.empty()) {
    judge_fabric(evidence, transfers, ledger, outliers);
    return judge_what_failed(evidence, transfers, ledger);
  }
  judge_slow_groups(evidence, transfers, ledger, outliers);
  const TransferTrials trials = trials_of(evidence.plan(), transfers);
  std::set<int> named;
  for (const auto& cause :
       localisation::localise_with_retests(places_of(evidence.plan()), trials.trials, trials.first_retest)) {
    if (cause.slow) {
      const SentTransfer& example = example_of(cause, trials);
      enter_slow_cause(evidence, cause, example.from, example.record->figure, true, ledger);
    } else {
      enter_failed_cause(evidence, cause, trials, ledger);
    }
    for (const std::size_t trial : cause.trials) outliers.insert(&trials.sources[trial].record->figure);
    const localisation::Part& part = cause.candidates.front();
    if (cause.candidates.size() == 1 && part.scope <= Scope::host)
      named.insert(part.ranks.begin(), part.ranks.end());
  }
  judge_other_laggards(evidence, grade_transfers(evidence.plan(), transfers), named, ledger, outliers);
}

void judge_pair_figures(const RunRecords& evidence, const std::set<int>& slow_devices, Ledger& ledger,
                        Outliers& outliers) {
  // A transfer workload's other figures sum up several pairs, and their peer only stands for a rack or a
  // round.
  if (evidence.plan().counts_transfers()) return;
  std::vector<PairRate> rates;
  for (const auto& subject : evidence.subjects()) {
    for (const auto* figure : subject.all<record::Figure>()) {
      if (!is_set_aside(evidence, ledger, subject.rank) && !is_set_aside(evidence, ledger, figure->peer))
        rates.push_back({subject.rank, figure});
    }
  }
  judge_other_laggards(evidence, grade_figures(evidence.plan(), std::move(rates)), slow_devices, ledger,
                       outliers);
}

std::vector<std::string> unfinished_transfers(const RunRecords& evidence, const Ledger& ledger) {
  struct Count {
    std::int64_t recorded = 0;
    std::int64_t verified = 0;
    std::int64_t unexplained = 0;
  };
  std::vector<Count> counts(evidence.subjects().size());
  for (const auto& subject : evidence.subjects()) {
    for (const auto* transfer : subject.all<record::Transferred>()) {
      const int to = transfer->figure.peer;
      const bool verified = transfer->outcome == TransferOutcome::verified;
      for (const auto& [end, other] : {std::pair(subject.rank, to), std::pair(to, subject.rank)}) {
        if (!evidence.is_rank(end)) continue;
        ++counts[end].recorded;
        counts[end].verified += verified ? 1 : 0;
        counts[end].unexplained += verified || (evidence.is_rank(other) && ledger.is_blamed(other)) ? 0 : 1;
      }
    }
  }
  std::vector<std::string> reasons;
  for (const auto& subject : evidence.subjects()) {
    const Count& count = counts[subject.rank];
    const auto* planned = subject.last<record::Planned>();
    if (planned != nullptr && planned->ends == 0) {
      reasons.emplace_back("all its work was waived");
    } else if (planned == nullptr || count.recorded < planned->ends || count.unexplained > 0 ||
               count.verified == 0) {
      reasons.emplace_back("not all its transfers were measured");
    } else {
      reasons.emplace_back();
    }
  }
  return reasons;
}

}  // namespace mndiag::verdicts
