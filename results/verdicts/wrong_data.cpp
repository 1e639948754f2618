#include "results/verdicts/wrong_data.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

namespace mndiag::verdicts {
namespace {

// For each rank, its partners and whether the data between them was right.
using PairResults = std::map<int, std::map<int, bool>>;

PairResults pair_results(const RunRecords& evidence, const std::string& activity) {
  PairResults results;
  for (const auto& subject : evidence.subjects()) {
    for (const auto* check : subject.all<record::PairCheck>()) {
      if (check->activity != activity || !evidence.is_rank(check->peer)) continue;
      results[subject.rank].try_emplace(check->peer, true).first->second &= check->correct;
      results[check->peer].try_emplace(subject.rank, true).first->second &= check->correct;
    }
  }
  return results;
}

// It went wrong with each of several partners, and each of those went right with someone else.
bool is_common_factor(const PairResults& results, int rank) {
  const auto& partners = results.at(rank);
  return partners.size() >= 2 && std::ranges::all_of(partners, [&](const auto& partner) {
           return !partner.second && std::ranges::any_of(results.at(partner.first),
                                                         [](const auto& other) { return other.second; });
         });
}

// Returns whether any pair went wrong.
bool explain_pairs(const RunRecords& evidence, Ledger& ledger, const std::string& activity) {
  const PairResults results = pair_results(evidence, activity);
  bool any_wrong = false;
  for (const auto& [rank, partners] : results) {
    if (ledger.has_failed(rank) || !is_common_factor(results, rank)) continue;
    ledger.enter(
        {rank},
        finding_of(FaultCode::wrong_data,
                   fmt::format("wrong data in {} with each of {} partners, which had none with others",
                               activity, partners.size())));
  }
  std::set<int> ends;
  for (const auto& [rank, partners] : results) {
    for (const auto& [partner, correct] : partners) {
      any_wrong |= !correct;
      if (!correct && !ledger.has_failed(rank) && !ledger.has_failed(partner)) ends.insert(rank);
    }
  }
  if (!ends.empty()) {
    ledger.enter(
        {ends.begin(), ends.end()},
        finding_of(
            FaultCode::wrong_data,
            fmt::format("wrong data in {} between these; either end or the link may be the cause", activity),
            Scope::ambiguous));
  }
  return any_wrong;
}

}  // namespace

bool trace_wrong_data(const RunRecords& evidence, Ledger& ledger) {
  std::map<std::string, std::set<int>> witnesses;
  for (const auto& subject : evidence.subjects()) {
    for (const auto* mismatch : subject.all<record::Mismatch>()) {
      if (!mismatch->local) witnesses[mismatch->activity].insert(subject.rank);
    }
  }
  // A device that is known to corrupt data explains the wrong data of those it shared with.
  const bool explained = std::ranges::any_of(ledger.findings(), [](const Finding& finding) {
    return finding.severity == Severity::error && finding.kind != FindingKind::prerequisite;
  });
  bool traced = false;
  for (const auto& entry : witnesses) traced |= explain_pairs(evidence, ledger, entry.first);
  for (const auto& [activity, ranks] : witnesses) {
    if (traced || explained) break;
    // With two ranks, the one that did not see it is the only other place it can have come from.
    const Ranks suspects =
        evidence.subjects().size() == 2 ? evidence.everyone() : Ranks(ranks.begin(), ranks.end());
    ledger.enter(suspects, finding_of(FaultCode::wrong_data,
                                      fmt::format("wrong data in {}, which could not be traced to one device",
                                                  activity),
                                      Scope::ambiguous));
  }
  return !witnesses.empty();
}

}  // namespace mndiag::verdicts
