#include "results/verdicts/slow_devices.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <tuple>

namespace mndiag {

void judge_device_rates(const Evidence& evidence, Ledger& ledger) {
  const double threshold = least_share_of_peers(evidence.plan().backend);

  struct Rate {
    double value;
    int rank;
    auto operator<=>(const Rate&) const = default;
  };
  std::map<std::tuple<std::string, std::string, std::string, std::string>, std::vector<Rate>> alike;
  for (const auto& subject : evidence.subjects()) {
    if (ledger.is_excused(subject.rank)) continue;
    for (const auto* figure : subject.all<record::Figure>()) {
      if (figure->shape.empty()) continue;
      alike[{figure->testcase, figure->unit, figure->shape, subject.info->model}].push_back(
          {figure->value, subject.rank});
    }
  }

  for (auto& [kind, rates] : alike) {
    std::sort(rates.begin(), rates.end());
    const double typical = rates[rates.size() / 2].value;
    for (const auto& [value, rank] : rates) {
      if (value >= threshold * typical) break;
      (ledger.*(evidence.plan().criteria.fail_slow ? &Ledger::blame : &Ledger::warn))(
          {rank}, {.kind = FindingKind::slow,
                   .message = fmt::format("{} runs at {:.0f}% of its peers' rate ({:.4g} against {:.4g} {})",
                                          std::get<0>(kind), 100 * value / typical, value, typical,
                                          std::get<1>(kind)),
                   .next_step = fmt::format("Check the clocks, power limit and cooling of {}.",
                                            evidence[rank].host->name),
                   .topic = Topic::speed});
    }
  }
}

}  // namespace mndiag
