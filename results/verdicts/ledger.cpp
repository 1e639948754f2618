#include "results/verdicts/ledger.hpp"

#include <fmt/format.h>

namespace mndiag {

void Ledger::blame(const Ranks& ranks, Finding finding) {
  for (const int rank : ranks) {
    if (!is_blamed(rank)) entries_.at(rank) = {.status = Status::Fail, .reason = finding.message};
  }
  note(ranks, std::move(finding));
}

void Ledger::suspect(const Ranks& ranks, Finding finding) {
  for (const int rank : ranks) {
    Entry& entry = entries_.at(rank);
    if (!is_blamed(rank) && !entry.suspect)
      entry = {Status::Skip, true, entry.excused, "suspect: " + finding.message};
  }
  note(ranks, std::move(finding));
}

void Ledger::by_scope(const Ranks& ranks, Finding finding) {
  const bool traced = finding.scope == Scope::device || finding.scope == Scope::host;
  (this->*(traced ? &Ledger::blame : &Ledger::suspect))(ranks, std::move(finding));
}

void Ledger::note(const Ranks& ranks, Finding finding) {
  for (const auto& on_host : evidence_.by_host(ranks)) {
    finding.hosts.push_back(evidence_[on_host.front()].host->name);
    for (const int rank : on_host) finding.devices.push_back(evidence_.name(rank));
  }
  if (!ranks.empty()) {
    const bool whole_host = finding.scope == Scope::host && finding.hosts.size() == 1;
    finding.message = fmt::format("{}: {}", whole_host ? finding.hosts.front() : evidence_.describe(ranks),
                                  finding.message);
  }
  findings_.push_back(std::move(finding));
}

void Ledger::warn(const Ranks& ranks, Finding finding) {
  finding.severity = Severity::warning;
  note(ranks, std::move(finding));
}

void Ledger::excuse(int rank, std::string reason) {
  if (!entries_.at(rank).status) entries_.at(rank) = {Status::Skip, false, true, std::move(reason)};
}

Ranks Ledger::blamed() const {
  return evidence_.where([&](const Subject& subject) { return is_blamed(subject.rank); });
}

}  // namespace mndiag
