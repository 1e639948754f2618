#include "results/verdicts/ledger.hpp"

namespace mndiag::verdicts {

void Ledger::enter(const Ranks& ranks, Finding finding) {
  const Severity by_default = finding.severity;
  finding = evidence_.plan().criteria.weighed(std::move(finding));
  const bool is_cause = by_default == Severity::error || finding.severity == Severity::error;
  has_cause_ |= is_cause;
  for (const int rank : ranks) {
    Entry& entry = entries_.at(rank);
    entry.blamed |= is_cause && finding.is_traced();
    if (finding.severity == Severity::warning || entry.status == Status::Fail) continue;
    if (finding.is_traced()) {
      entry = {.status = Status::Fail, .reason = finding.message, .blamed = true};
    } else if (!entry.suspect) {
      entry = {Status::Skip, true, entry.excused, "suspect: " + finding.message, entry.blamed};
    }
  }
  findings_.push_back(locate(std::move(finding), evidence_.names(ranks), evidence_.plan().backend));
}

void Ledger::warn(const Ranks& ranks, Finding finding) {
  finding.severity = Severity::warning;
  findings_.push_back(locate(std::move(finding), evidence_.names(ranks), evidence_.plan().backend));
}

void Ledger::excuse(int rank, std::string reason) {
  Entry& entry = entries_.at(rank);
  if (!entry.status) entry = {Status::Skip, false, true, std::move(reason), entry.blamed};
}

Ranks Ledger::blamed() const {
  return evidence_.where([&](const Subject& subject) { return is_blamed(subject.rank); });
}

}  // namespace mndiag::verdicts
