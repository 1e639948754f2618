#include "results/verdicts/digests.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "results/model/text.hpp"

namespace mndiag::verdicts {
namespace {

using RanksByValue = std::map<std::uint64_t, Ranks>;

// A digest covers all the rounds before it, so a device that has differed once is left out from then on.
void find_dissenters(const std::map<std::uint64_t, RanksByValue>& by_rounds, std::set<int>& outvoted,
                     std::set<int>& tied) {
  for (auto [rounds, by_value] : by_rounds) {
    std::size_t total = 0;
    for (auto& [value, ranks] : by_value) {
      std::erase_if(ranks, [&](int rank) { return outvoted.contains(rank) || tied.contains(rank); });
      total += ranks.size();
    }
    const bool has_majority =
        std::ranges::any_of(by_value, [&](const auto& side) { return 2 * side.second.size() > total; });
    for (const auto& [value, ranks] : by_value) {
      if (2 * ranks.size() <= total) (has_majority ? outvoted : tied).insert(ranks.begin(), ranks.end());
    }
  }
}

}  // namespace

std::vector<std::string> compare_digests(const RunRecords& evidence, Ledger& ledger) {
  // By test case, model, arithmetic and driver, which compiles the kernels for a GPU that is newer than they
  // are.
  std::map<std::array<std::string, 4>, std::map<std::uint64_t, RanksByValue>> alike;
  for (const auto& subject : evidence.subjects()) {
    if (ledger.has_failed(subject.rank)) continue;
    for (const auto* digest : subject.all<record::Digest>()) {
      alike[{digest->testcase, subject.info->model, digest->arithmetic,
             subject.host->inventory.driver_version}][digest->rounds][digest->value]
          .push_back(subject.rank);
    }
  }

  std::map<int, std::vector<std::string>> cases_of_outvoted;
  std::map<std::set<int>, std::vector<std::string>> cases_of_tied;
  bool has_loner = false;
  for (const auto& [kind, by_rounds] : alike) {
    const RanksByValue& first = by_rounds.begin()->second;
    has_loner |= first.size() == 1 && first.begin()->second.size() == 1;
    std::set<int> outvoted;
    std::set<int> tied;
    find_dissenters(by_rounds, outvoted, tied);
    for (const int rank : outvoted) cases_of_outvoted[rank].push_back(kind.front());
    if (!tied.empty()) cases_of_tied[tied].push_back(kind.front());
  }
  for (const auto& [rank, cases] : cases_of_outvoted) {
    ledger.enter(
        {rank},
        finding_of(FaultCode::wrong_data,
                   fmt::format("wrong data in {}: its results differ from those that most others of its "
                               "model give for the same inputs",
                               join(cases, ", "))));
  }
  for (const auto& [ranks, cases] : cases_of_tied) {
    if (std::ranges::any_of(ranks, [&](int rank) { return ledger.has_failed(rank); })) continue;
    ledger.enter(
        {ranks.begin(), ranks.end()},
        finding_of(
            FaultCode::wrong_data,
            fmt::format(
                "wrong data in {}: the same inputs gave them different results, and none has a majority",
                join(cases, ", ")),
            Scope::ambiguous,
            "Run compute again with the same compute.seed, beside more devices of this model."));
  }
  if (!has_loner) return {};
  return {
      "A device had no other of its model and driver in its run, so its rounded products could not be "
      "compared bit for bit."};
}

}  // namespace mndiag::verdicts
