#include "results/verdicts/slow_devices.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

namespace mndiag::verdicts {
namespace {

struct DeviceRate {
  int rank;
  const record::Figure* figure;
  double typical = 0;

  [[nodiscard]] double share() const { return figure->value / typical; }
};

// Each device's rates that fall short, by the part that they point to.
std::map<std::pair<int, Path>, std::vector<DeviceRate>> slow_rates(const RunRecords& evidence,
                                                                   const Ledger& ledger) {
  const Backend backend = evidence.plan().backend;
  std::map<std::array<std::string, 4>, std::vector<DeviceRate>> alike;
  for (const auto& subject : evidence.subjects()) {
    if (ledger.is_excused(subject.rank)) continue;
    for (const auto* figure : subject.all<record::Figure>()) {
      if (!figure->shape.empty())
        alike[{figure->testcase, figure->unit, figure->shape, subject.info->model}].push_back(
            {subject.rank, figure});
    }
  }

  std::map<std::pair<int, Path>, std::vector<DeviceRate>> slow;
  for (auto& [kind, rates] : alike) {
    std::ranges::sort(rates, {}, [](const DeviceRate& rate) { return rate.figure->value; });
    // Most may be slow, as when a rack's cooling fails. Among CPUs the fastest are merely lucky.
    const double typical =
        rates[backend == Backend::cuda ? 3 * rates.size() / 4 : rates.size() / 2].figure->value;
    for (auto& rate : rates) {
      rate.typical = typical;
      if (rate.share() < least_share_of_peers(backend, rate.figure->path))
        slow[{rate.rank, rate.figure->path}].push_back(rate);
    }
  }
  return slow;
}

}  // namespace

std::set<int> judge_device_rates(const RunRecords& evidence, Ledger& ledger, Outliers& outliers) {
  std::set<int> slow;
  for (const auto& [part, rates] : slow_rates(evidence, ledger)) {
    const DeviceRate slowest = std::ranges::min(rates, {}, &DeviceRate::share);
    const record::Figure& figure = *slowest.figure;
    Finding finding = slowness_of_device(
        fmt::format(
            "{} runs at {:.0f}% of its peers' rate ({:.4g} against {:.4g} {}){}", figure.testcase,
            100 * slowest.share(), figure.value, slowest.typical, figure.unit,
            rates.size() > 1 ? fmt::format("; it is the slowest of {} such figures", rates.size()) : ""),
        figure.path);
    finding.limit = {figure.testcase, figure.path, figure.unit,
                     rate_to_regain(figure.value, slowest.typical, evidence.plan().backend)};
    const auto* health = evidence[slowest.rank].last<record::Health>();
    if (health != nullptr && !health->slowdowns.empty()) finding.remedy = Remedy::inspect;
    ledger.enter({slowest.rank}, std::move(finding));
    slow.insert(slowest.rank);
    for (const auto& rate : rates) outliers.insert(rate.figure);
  }
  return slow;
}

}  // namespace mndiag::verdicts
