#include "results/verdicts/judge.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "results/model/xid.hpp"
#include "results/verdicts/condition.hpp"
#include "results/verdicts/direct_faults.hpp"
#include "results/verdicts/inferred_faults.hpp"
#include "results/verdicts/nvidia_log.hpp"
#include "results/verdicts/observations.hpp"
#include "results/verdicts/prerequisites.hpp"
#include "results/verdicts/slow_devices.hpp"
#include "results/verdicts/thresholds.hpp"
#include "results/verdicts/transfer_faults.hpp"
#include "results/verdicts/wrong_data.hpp"

namespace mndiag {
namespace {

// The records of each launch, which follow each other. A rank's death or error means something only beside
// what the others did in the same launch.
std::vector<std::span<const Record>> launches_of(std::span<const Record> records) {
  std::vector<std::span<const Record>> launches;
  do {
    const auto end = std::ranges::find_if(
        records, [&](const Record& record) { return record.launch != records.front().launch; });
    launches.emplace_back(records.begin(), end);
    records = {end, records.end()};
  } while (!records.empty());
  return launches;
}

// Returns whether it found any.
bool blame_without_comparing_transfers(const Plan& plan, std::span<const Record> records, Ledger& ledger) {
  bool found = false;
  for (const auto launch : launches_of(records)) {
    const Evidence evidence(plan, launch);
    const bool direct = blame_direct_faults(evidence, ledger);
    found |= direct || (plan.counts_transfers() && blame_failed_fresh_probes(evidence, ledger));
  }
  return found;
}

bool has_errors(const Ledger& ledger) {
  return std::ranges::count(ledger.findings(), Severity::error, &Finding::severity) > 0;
}

// Empty for a device that has earned a Pass.
std::vector<std::string> reasons_not_to_pass(const Evidence& evidence, const Evidence& last_launch,
                                             const Ledger& ledger) {
  std::string cut_short = "the run ended before it had finished its work";
  const Ranks occupied =
      evidence.where([&](const Subject& subject) { return ledger.is_excused(subject.rank); });
  if (!occupied.empty())
    cut_short = fmt::format("cut short by a foreign process on {}", evidence.describe(occupied));
  const Ranks blamed = ledger.blamed();
  if (!blamed.empty()) cut_short = fmt::format("cut short by the failure of {}", evidence.describe(blamed));

  const Plan& plan = evidence.plan();
  auto reasons = plan.counts_transfers() ? unfinished_transfers(evidence, ledger)
                                         : std::vector<std::string>(evidence.subjects().size());
  for (const auto& subject : last_launch.subjects()) {
    const auto* completed = subject.first<record::Completed>();
    const bool did_its_cases = completed != nullptr && completed->cases == plan.cases_per_device &&
                               (plan.counts_transfers() || completed->verified_results > 0);
    std::string& reason = reasons[subject.rank];
    if (!did_its_cases || subject.has<record::Mismatch>() || subject.has<record::Error>() ||
        (!reason.empty() && !blamed.empty())) {
      reason = cut_short;
    }
  }
  return reasons;
}

std::vector<HostReport> host_reports(const Evidence& evidence, const Ledger& ledger,
                                     const std::vector<std::string>& reasons) {
  std::vector<HostReport> hosts;
  for (const auto& host : evidence.plan().hosts) {
    hosts.push_back({host.name, Status::Pass, false, host.inventory.workload.version,
                     host.inventory.driver_version, host.rack});
  }
  for (const auto& subject : evidence.subjects()) {
    const Ledger::Entry& entry = ledger.entry(subject.rank);
    DeviceReport device{*subject.info, entry.status, entry.suspect, entry.reason};
    if (!device.status) {
      device.reason = reasons[subject.rank];
      device.status = device.reason.empty() ? Status::Pass : Status::Skip;
    }
    HostReport& host = hosts[subject.host_number];
    host.status = worst(*host.status, *device.status);
    host.suspect |= device.suspect;
    if (const auto* ready = subject.first<record::Ready>()) host.libraries = ready->libraries;
    host.devices.push_back(std::move(device));
  }
  return hosts;
}

}  // namespace

Report judge(const Plan& plan, std::span<const Record> records) {
  const Evidence evidence(plan, records);
  const auto launches = launches_of(records);
  Ledger ledger(evidence);
  excuse_occupied_devices(evidence, ledger);
  bool explained = blame_without_comparing_transfers(plan, records, ledger);
  const NvidiaLog nvidia_log(evidence);
  explained |= nvidia_log.judge(ledger, explained);
  const auto outliers = judge_transfers(evidence, ledger);
  explained |= has_errors(ledger);
  explained |= trace_wrong_data(evidence, ledger);
  judge_condition(evidence, ledger);
  for (const auto launch : launches) {
    if (!explained) infer_fault(Evidence(plan, launch), ledger);
  }
  judge_prerequisites(evidence, ledger);
  judge_device_rates(evidence, ledger);
  judge_min_bandwidth(evidence, ledger);

  auto reasons = reasons_not_to_pass(evidence, Evidence(plan, launches.back()), ledger);
  nvidia_log.withhold_passes(reasons);
  Report report{.status = evidence.subjects().empty() ? Status::Skip : Status::Pass,
                .findings = ledger.findings(),
                .hosts = host_reports(evidence, ledger, reasons)};
  add_observations(evidence, outliers, report);
  nvidia_log.add_rates(report);
  std::ranges::stable_sort(report.findings, {}, &Finding::severity);
  for (const auto& host : report.hosts) report.status = worst(*report.status, *host.status);
  if (has_errors(ledger)) report.status = Status::Fail;
  return report;
}

bool is_fault(const Observation& observed) {
  using namespace record;
  return std::visit(
      Overloaded{
          [](const Mismatch& mismatch) { return mismatch.local; },  // The ranks trace the others first.
          [](const Xid& xid) { return xid_weight(xid.code) == XidWeight::device; },
          [](const Health& health) { return !health.lost.empty() || health.uncorrected_ecc_errors > 0; },
          []<class T>(const T&) {
            return std::disjunction_v<std::is_same<T, Error>, std::is_same<T, Stall>, std::is_same<T, Halted>,
                                      std::is_same<T, Ended>, std::is_same<T, Silent>,
                                      std::is_same<T, HostLost>, std::is_same<T, LauncherLost>>;
          },
      },
      observed);
}

bool cause_is_known(const Plan& plan, std::span<const Record> records) {
  const Evidence evidence(plan, launches_of(records).back());
  Ledger ledger(evidence);
  excuse_occupied_devices(evidence, ledger);
  return blame_direct_faults(evidence, ledger);
}

std::vector<int> ranks_unfit_to_go_on(const Plan& plan, std::span<const Record> records) {
  const Evidence evidence(plan, records);
  Ledger ledger(evidence);
  excuse_occupied_devices(evidence, ledger);
  blame_without_comparing_transfers(plan, records, ledger);
  return evidence.where(
      [&](const Subject& subject) { return ledger.entry(subject.rank).status.has_value(); });
}

}  // namespace mndiag
