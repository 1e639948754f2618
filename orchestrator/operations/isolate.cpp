#include "orchestrator/operations/isolate.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>

#include "orchestrator/run/diagnose.hpp"
#include "orchestrator/run/subset.hpp"
#include "orchestrator/system/signals.hpp"
#include "workloads/catalogue/parameters.hpp"

namespace mndiag::operations {
namespace {

class Isolator {
 public:
  Isolator(run::RunRequest request, const run::OnProgress& on_progress, const Report& report,
           os::Seconds time_to_fail)
      : request_(std::move(request)), on_progress_(on_progress), report_(report) {
    // Such a workload stops at its first fault, so the groups need not run much longer than that took.
    if (catalogue::traits_of(request_.workload).timing != catalogue::Timing::duration) return;
    const double asked = catalogue::Parameters(request_.workload, request_.parameters).real("time_to_run");
    request_.parameters[request_.workload + ".time_to_run"] =
        fmt::format("{:.0f}", std::min(asked, std::max(10.0, std::ceil(2 * time_to_fail.count()))));
  }

  verdicts::IsolationResult run() {
    result_.found = localisation::isolate_hosts(request_.hosts.size(),
                                                [this](const auto& groups) { return test(groups); });
    return std::move(result_);
  }

 private:
  std::vector<localisation::GroupResult> test(const std::vector<localisation::HostGroup>& groups) {
    if (on_progress_) on_progress_({fmt::format("isolating, round {}", ++round_)});
    std::vector<localisation::GroupResult> results(groups.size());
    run::RunPool pool(256);
    for (auto group = groups.begin(); !pool.empty() || (group != groups.end() && os::interruption() == 0);) {
      if (group != groups.end() && os::interruption() == 0 && pool.has_room()) {
        pool.start(request_for(*group++));
      } else if (!pool.empty()) {
        const auto [number, report] = pool.next();
        results[number] = result_of(report);
      }
    }
    if (os::interruption() != 0) throw CannotProceed(interruption_by(os::interruption()));
    result_.runs += groups.size();
    return results;
  }

  [[nodiscard]] run::RunRequest request_for(const localisation::HostGroup& group) const {
    std::vector<HostChoice> hosts;
    for (const std::size_t host : group) hosts.push_back(request_.hosts[host]);
    return run::subset_request(request_, std::move(hosts), "isolates", report_.run.id);
  }

  // A defect that is read from a host fails every group with it, and is not what is looked for. A small run
  // may also trace the fault by itself, and more finely than to a host.
  localisation::GroupResult result_of(const Report& report) {
    if (!report.status)
      return report_.failure && verdicts::is_stuck_in_start_up(report)
                 ? localisation::GroupResult::failed
                 : localisation::GroupResult::inconclusive;
    bool failed = false;
    for (const auto& finding : report.findings) {
      const bool was_known =
          finding.convicts() &&
          std::ranges::any_of(report_.findings, std::bind_front(&Finding::is_same_as, finding));
      if (finding.severity != Severity::error || was_known) continue;
      failed = true;
      if (finding.convicts() && finding.hosts.size() == 1 &&
          std::ranges::count(result_.named, finding.hosts, &Finding::hosts) == 0)
        result_.named.push_back(finding);
    }
    if (failed) return localisation::GroupResult::failed;
    return std::ranges::count(report.hosts, Status::Skip, &HostReport::status) > 0
               ? localisation::GroupResult::inconclusive
               : localisation::GroupResult::passed;
  }

  run::RunRequest request_;
  const run::OnProgress& on_progress_;
  const Report& report_;
  verdicts::IsolationResult result_;
  int round_ = 0;
};

}  // namespace

Report diagnose_and_isolate(const run::RunRequest& request, const run::OnProgress& on_progress) {
  const auto start = os::Clock::now();
  return run::diagnose(request, on_progress, [&](const Report& report) {
    return Isolator(request, on_progress, report, os::Clock::now() - start).run();
  });
}

}  // namespace mndiag::operations
