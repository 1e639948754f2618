#include "results/verdicts/slow_devices.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <tuple>

namespace mndiag::verdicts {

std::set<int> judge_device_rates(const RunRecords& evidence, Ledger& ledger) {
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

  std::set<int> slow;
  for (auto& [kind, rates] : alike) {
    const auto& [testcase, unit, shape, model] = kind;
    std::sort(rates.begin(), rates.end());
    // Most may be slow, as when a rack's cooling fails. Among CPUs the fastest are merely lucky.
    const double typical =
        rates[evidence.plan().backend == Backend::cuda ? 3 * rates.size() / 4 : rates.size() / 2].value;
    for (const auto& [value, rank] : rates) {
      if (value >= threshold * typical) break;
      Finding finding =
          finding_of(FaultCode::slow_compute,
                     fmt::format("{} runs at {:.0f}% of its peers' rate ({:.4g} against {:.4g} {})", testcase,
                                 100 * value / typical, value, typical, unit));
      finding.limit = {.testcase = testcase,
                       .unit = unit,
                       .value = rate_to_regain(value, typical, evidence.plan().backend)};
      const auto* health = evidence[rank].last<record::Health>();
      if (health != nullptr && !health->slowdowns.empty()) finding.remedy = Remedy::inspect;
      ledger.enter({rank}, std::move(finding));
      slow.insert(rank);
    }
  }
  return slow;
}

}  // namespace mndiag::verdicts
