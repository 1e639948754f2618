#include "orchestrator/operations/sweep/group_comparison.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "results/model/host_list.hpp"
#include "results/model/ranges.hpp"
#include "results/storage/key_figures.hpp"
#include "results/verdicts/slow_devices.hpp"

namespace mndiag {

void GroupComparison::add(const Report& report) {
  if (report.status != Status::Pass ||
      std::ranges::count(report.findings, FindingKind::slow, &Finding::kind) > 0)
    return;
  for (const auto& [series, conditions] : key_figures(report)) {
    by_conditions_.try_emplace(conditions, Figures{series.quantity})
        .first->second.of_groups.push_back({series.distribution().p50, groups_.size()});
  }
  Finding& group = groups_.emplace_back(Finding{.kind = FindingKind::slow,
                                                .severity = Severity::warning,
                                                .scope = Scope::ambiguous,
                                                .topic = Topic::speed});
  for (const auto& host : report.hosts) {
    group.hosts.push_back(host.name);
    for (const auto& device : host.devices) group.devices.push_back(device_name(host.name, device.info.id));
  }
}

std::vector<Finding> GroupComparison::slow_groups(Backend backend) const {
  std::map<std::size_t, std::pair<double, std::string>> worst;
  for (auto [conditions, figures] : by_conditions_) {
    auto& [quantity, of_groups] = figures;
    std::ranges::sort(of_groups, {},
                      [&](const Figure& figure) { return figures.quantity.speed(figure.median, 1); });
    const double typical = of_groups[of_groups.size() / 2].median;
    for (const auto& [median, group] : of_groups) {
      const double speed = quantity.speed(median, typical);
      if (speed >= least_share_of_peers(backend) || (worst.contains(group) && worst[group].first <= speed))
        continue;
      worst[group] = {speed,
                      fmt::format("{} runs at {:.0f}% of the other groups' speed ({:.4g} against {:.4g} {})",
                                  describe(quantity), 100 * speed, median, typical, quantity.unit)};
    }
  }
  std::vector<Finding> findings;
  for (const auto& [group, figure] : worst) {
    Finding& finding = findings.emplace_back(groups_[group]);
    const std::string names = fold_host_names(finding.hosts);
    finding.message = fmt::format("{}: {}", names, figure.second);
    finding.next_step =
        fmt::format("Run 'mndiag triage' on {}, and check the switch, power and cooling they share.", names);
  }
  return findings;
}

}  // namespace mndiag
