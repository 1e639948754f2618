#include "results/verdicts/judge.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "results/baselines/judgement.hpp"
#include "results/checks/checks.hpp"
#include "results/model/xid.hpp"
#include "results/verdicts/condition.hpp"
#include "results/verdicts/digests.hpp"
#include "results/verdicts/direct_faults.hpp"
#include "results/verdicts/fabric_faults.hpp"
#include "results/verdicts/floors.hpp"
#include "results/verdicts/inferred_faults.hpp"
#include "results/verdicts/nvidia_log.hpp"
#include "results/verdicts/observations.hpp"
#include "results/verdicts/paths.hpp"
#include "results/verdicts/sensors.hpp"
#include "results/verdicts/slow_devices.hpp"
#include "results/verdicts/thresholds.hpp"
#include "results/verdicts/transfer_faults.hpp"
#include "results/verdicts/wrong_data.hpp"
#include "workloads/catalogue/catalogue.hpp"

namespace mndiag::verdicts {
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

// The records without the trouble that separate rails explain. Empty if the rails were not found to be so.
std::vector<Record> without_trouble_across_rails(std::span<const Record> records) {
  const auto found = std::ranges::find_if(records, [](const Record& record) {
    return std::holds_alternative<record::RailsAreSeparate>(record.observed);
  });
  if (found == records.end()) return {};
  const std::vector<int>& launches = std::get<record::RailsAreSeparate>(found->observed).launches;
  const auto follows_from_it = Overloaded{
      [](const record::Error& error) { return error.source == ErrorSource::communication; },
      []<class T>(const T&) {
        using namespace record;
        return std::disjunction_v<std::is_same<T, Stall>, std::is_same<T, Halted>, std::is_same<T, Probe>,
                                  std::is_same<T, Ended>, std::is_same<T, LauncherLost>>;
      }};
  std::vector<Record> kept;
  std::ranges::copy_if(records, std::back_inserter(kept), [&](const Record& record) {
    return std::ranges::count(launches, record.launch) == 0 || !std::visit(follows_from_it, record.observed);
  });
  return kept;
}

// Returns whether it found any.
bool blame_without_comparing_transfers(const Plan& plan, std::span<const Record> records, Ledger& ledger) {
  bool found = false;
  for (const auto launch : launches_of(records)) {
    const RunRecords evidence(plan, launch);
    const bool direct = blame_direct_faults(evidence, ledger);
    found |= direct || (plan.counts_transfers() && blame_failed_fresh_probes(evidence, ledger));
  }
  return found;
}

// Empty for a device that has earned a Pass.
std::vector<std::string> reasons_not_to_pass(const RunRecords& evidence, const RunRecords& last_launch,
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
    const auto waived = plan.counts_transfers() ? 0 : std::ssize(subject.all<record::Waived>());
    const bool did_its_cases = completed != nullptr && completed->cases + waived == plan.cases_per_device &&
                               (plan.counts_transfers() || completed->verified_results > 0);
    std::string& reason = reasons[subject.rank];
    if (!did_its_cases || subject.has<record::Mismatch>() || subject.has<record::Error>() ||
        (!reason.empty() && !blamed.empty())) {
      reason = waived > 0 && waived == plan.cases_per_device ? "all its work was waived" : cut_short;
    }
  }
  return reasons;
}

std::vector<HostReport> host_reports(const RunRecords& evidence, const Ledger& ledger,
                                     const std::vector<std::string>& reasons) {
  std::vector<HostReport> hosts;
  for (const auto& host : evidence.plan().hosts) {
    hosts.push_back({host.name, Status::Pass, false, host.inventory.workload.version,
                     host.inventory.driver_version, host.rack});
    hosts.back().active_ports = host.inventory.active_ports;
    if (evidence.plan().backend == Backend::cuda)
      hosts.back().nccl_socket_ifname =
          host.nccl_interface + host.inventory.nccl_setting("NCCL_SOCKET_IFNAME");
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

Report judge_records(const Plan& plan, std::span<const Record> records) {
  const RunRecords evidence(plan, records);
  const auto launches = launches_of(records);
  Ledger ledger(evidence);
  Outliers outliers;

  excuse_occupied_devices(evidence, ledger);
  bool explained = blame_without_comparing_transfers(plan, records, ledger);
  const NvidiaLog nvidia_log(evidence);
  explained |= nvidia_log.judge(ledger, explained);
  const std::vector<Finding> breakdowns = ledger.findings();
  judge_transfers(evidence, ledger, outliers);
  explained |= ledger.has_cause() && !catalogue::traits_of(plan.workload).is_local;
  explained |= trace_wrong_data(evidence, ledger);
  const std::vector<std::string> uncompared = compare_digests(evidence, ledger);
  const auto is_breakdown = [](const Finding& finding) {
    return finding.is_traced() && finding.kind != FindingKind::slow;
  };
  judge_lesser_xids(evidence, std::ranges::any_of(ledger.findings(), is_breakdown), ledger);
  for (const auto launch : launches) {
    (explained ? report_killed_launchers : infer_fault)(RunRecords(plan, launch), ledger);
  }

  auto reasons = reasons_not_to_pass(evidence, RunRecords(plan, launches.back()), ledger);
  nvidia_log.withhold_passes(reasons);

  const std::set<int> slow_devices = judge_device_rates(evidence, ledger, outliers);
  judge_pair_figures(evidence, slow_devices, ledger, outliers);
  const std::vector<std::string> unjudged_models = judge_floors(evidence, ledger, outliers);
  judge_sensors(evidence, ledger);
  judge_paths(evidence, ledger);
  judge_min_bandwidth(evidence, ledger);

  Report report{.status = evidence.subjects().empty() ? Status::Skip : Status::Pass,
                .findings = ledger.findings(),
                .hosts = host_reports(evidence, ledger, reasons)};
  add_observations(evidence, outliers, report);
  if (!plan.topology.empty())
    std::ranges::move(fabric_waivers(evidence), std::back_inserter(report.coverage.waived));
  nvidia_log.add_rates(report);
  report.notices.insert(report.notices.end(), unjudged_models.begin(), unjudged_models.end());
  report.notices.insert(report.notices.end(), uncompared.begin(), uncompared.end());
  std::ranges::stable_sort(report.findings, {}, &Finding::severity);
  for (const auto& host : report.hosts) report.status = worst(*report.status, *host.status);
  if (std::ranges::count(report.findings, Severity::error, &Finding::severity) > 0)
    report.status = Status::Fail;
  for (auto& defect : defects_in(evidence, breakdowns, ledger))
    report.enter(plan.criteria.weighed(std::move(defect)));
  cite_logged_xids(evidence, report);
  return report;
}

void apply_baseline(const RunFacts& facts, const Criteria& criteria, std::span<const Record> records,
                    Report& report) try {
  const auto disturbs = [](const Observation& observed) {
    return is_fault(observed) || std::holds_alternative<record::Intruder>(observed);
  };
  baselines::BaselineTerms terms = facts.baseline_terms;
  terms.undisturbed = std::ranges::none_of(records, disturbs, &Record::observed);
  baselines::judge_by_baseline(*facts.baseline, terms, report, criteria);
} catch (const CannotProceed& mismatch) {
  report.set_failure(mismatch.failure());
}

}  // namespace

Report judge(const Plan& plan, std::span<const Record> records, const RunFacts& facts) {
  const std::vector<Record> sifted = without_trouble_across_rails(records);
  if (!sifted.empty()) records = sifted;
  Report report = judge_records(plan, facts.launched ? records : std::span<const Record>());
  if (!facts.launched) report = {.findings = std::move(report.findings), .hosts = std::move(report.hosts)};
  report.run = facts.run;
  report.topology = plan.topology.outline();
  report.timings = facts.timings;
  report.run.backend = plan.hosts.empty() ? facts.run.backend : plan.backend;
  report.notices.insert(report.notices.begin(), facts.notices.begin(), facts.notices.end());
  if (facts.failure) report.set_failure(*facts.failure);
  if (facts.baseline && !report.failure) apply_baseline(facts, plan.criteria, records, report);
  if (facts.isolation) apply_isolation(*facts.isolation, plan.criteria, report);
  report.name_serial_numbers();
  return report;
}

bool is_fault(const Observation& observed) {
  using namespace record;
  return std::visit(
      Overloaded{
          [](const Mismatch& mismatch) {
            return mismatch.local && !mismatch.goes_on;
          },  // The ranks trace the others first.
          [](const Xid& xid) { return xid_row(xid.code).weight == XidWeight::device; },
          [](const Health& health) { return !checks::breakdowns_in(health).empty(); },
          []<class T>(const T&) {
            return std::disjunction_v<std::is_same<T, Error>, std::is_same<T, Stall>, std::is_same<T, Halted>,
                                      std::is_same<T, Ended>, std::is_same<T, Silent>,
                                      std::is_same<T, HostLost>, std::is_same<T, LauncherLost>>;
          },
      },
      observed);
}

bool cause_is_known(const Plan& plan, std::span<const Record> records) {
  const RunRecords evidence(plan, launches_of(records).back());
  Ledger ledger(evidence);
  excuse_occupied_devices(evidence, ledger);
  return blame_direct_faults(evidence, ledger);
}

std::vector<int> ranks_to_probe_afresh(const Plan& plan, std::span<const Record> records) {
  const RunRecords evidence(plan, launches_of(records).back());
  Ledger ledger(evidence);
  excuse_occupied_devices(evidence, ledger);
  return ranks_with_failed_probes(evidence, ledger);
}

std::vector<int> ranks_unfit_to_go_on(const Plan& plan, std::span<const Record> records) {
  const RunRecords evidence(plan, records);
  Ledger ledger(evidence);
  excuse_occupied_devices(evidence, ledger);
  blame_without_comparing_transfers(plan, records, ledger);
  return evidence.where([&](const Subject& subject) {
    return ledger.is_blamed(subject.rank) || ledger.entry(subject.rank).status;
  });
}

}  // namespace mndiag::verdicts
