#pragma once

#include <map>
#include <set>

#include "results/model/mnub_log.hpp"
#include "results/verdicts/ledger.hpp"

namespace mndiag::verdicts {

// What NVIDIA's mnubergemm said about each device, and how it ended. In other runs it is empty and does
// nothing.
class NvidiaLog {
 public:
  explicit NvidiaLog(const RunRecords& evidence);

  // `explained` says that a fault was found elsewhere, which accounts for its peers' errors. Returns whether
  // the log explains what went wrong.
  bool judge(Ledger& ledger, bool explained) const;
  // Gives a reason not to pass, by rank, to each device that never reported or that had an error.
  void withhold_passes(std::vector<std::string>& reasons) const;
  void add_rates(Report& report) const;

 private:
  using TextsByRank = std::map<int, std::vector<std::string>>;

  void read(int printer, const MnubMessage& message);
  [[nodiscard]] std::optional<int> rank_named_by(const MnubMessage& message, int printer) const;
  bool blame_own_errors(Ledger& ledger) const;
  bool judge_endings(Ledger& ledger, bool by_signal) const;
  bool suspect(Ledger& ledger, const TextsByRank& errors, std::string_view lead) const;

  const RunRecords& evidence_;
  std::vector<int> first_ranks_;
  std::multimap<std::string, std::size_t> hosts_by_name_;
  std::set<int> reported_;
  TextsByRank own_errors_;
  TextsByRank errors_about_peers_;
  TextsByRank unplaced_errors_;  // By the rank that printed them.
  std::vector<Measurement> rates_;
};

}  // namespace mndiag::verdicts
