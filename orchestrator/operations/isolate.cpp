#include "orchestrator/operations/isolate.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <thread>

#include "orchestrator/operations/isolation.hpp"
#include "orchestrator/run/diagnose.hpp"
#include "orchestrator/run/history_entry.hpp"
#include "orchestrator/system/signals.hpp"
#include "results/model/ranges.hpp"
#include "results/model/text.hpp"
#include "results/storage/run_folder.hpp"
#include "workloads/catalogue/parameters.hpp"

namespace mndiag {
namespace {

bool is_open_question(const Finding& finding) {
  return finding.severity == Severity::error && finding.scope == Scope::ambiguous && !finding.devices.empty();
}

// NCCL hangs in its start-up when a host cannot reach the others, and then every host is late.
bool stuck_in_start_up(const Report& report) {
  return report.failure && report.failure->stage == Stage::launch && report.failure->hosts.size() > 1;
}

bool names_no_culprit(const Report& report) {
  return report.status == Status::Fail &&
         std::ranges::count(report.hosts, Status::Fail, &HostReport::status) == 0 &&
         std::ranges::any_of(report.findings, is_open_question);
}

class Isolator {
 public:
  Isolator(const RunRequest& request, const OnProgress& on_progress, Report& report, Seconds time_to_fail)
      : request_(request), on_progress_(on_progress), report_(report), time_to_fail_(time_to_fail) {}

  void run() {
    const Isolation found =
        isolate_hosts(request_.hosts.size(), [this](const auto& groups) { return test(groups); });
    report_.notices.push_back(fmt::format("Isolation took {} and {}, which have the label isolates={}.",
                                          count_of(found.rounds, "round"), count_of(runs_, "run"),
                                          report_.run.id));
    if (found.culprits.empty() && found.links.empty() && named_.empty()) return explain_nothing_found(found);

    const Finding symptom = report_.failure ? Finding{.kind = FindingKind::hang, .topic = Topic::aborted}
                                            : *std::ranges::find_if(report_.findings, is_open_question);
    std::set<std::size_t> open;
    for (std::size_t host = 0; host < report_.hosts.size(); ++host) {
      const bool has_answer =
          found.cleared.contains(host) || found.culprits.contains(host) || named_.contains(host);
      if (has_answer || report_.hosts.size() == 2) clear(report_.hosts[host]);
      if (report_.hosts[host].suspect) open.insert(host);
    }
    if (open.empty()) std::erase_if(report_.findings, is_open_question);
    for (const auto& [host, finding] : named_) adopt(finding);
    for (const std::size_t host : found.culprits) {
      if (!named_.contains(host)) adopt(finding_about({host}, symptom));
    }
    for (const auto& pair : found.links) adopt(finding_about(pair, symptom));
  }

 private:
  std::vector<GroupResult> test(const std::vector<HostGroup>& groups) {
    constexpr std::size_t most_at_once = 256;  // Each has an mpirun on the head.
    if (on_progress_) on_progress_({fmt::format("isolating, round {}", ++round_)});
    std::vector<Report> reports(groups.size());
    std::atomic<std::size_t> next = 0;
    {
      std::vector<std::jthread> threads;
      while (threads.size() < std::min(groups.size(), most_at_once)) {
        threads.emplace_back([&] {
          for (std::size_t i = 0; (i = next++) < groups.size() && interruption() == 0;)
            reports[i] = diagnose(request_for(groups[i]), {});
        });
      }
    }
    if (interruption() != 0) throw CannotProceed(interruption_by(interruption()));
    runs_ += groups.size();
    std::vector<GroupResult> results;
    for (const auto& report : reports) {
      keep_named_parts(report);
      results.push_back(report.status == Status::Pass ? GroupResult::passed
                        : report.status == Status::Fail || (report_.failure && stuck_in_start_up(report))
                            ? GroupResult::failed
                            : GroupResult::inconclusive);
    }
    return results;
  }

  [[nodiscard]] RunRequest request_for(const HostGroup& group) const {
    RunRequest part = request_;
    part.is_subgroup = true;
    part.hosts.clear();
    for (const std::size_t host : group) part.hosts.push_back(request_.hosts[host]);
    std::erase_if(part.drills, [&](const Drill& drill) {
      return std::ranges::count(part.hosts, drill.host, &HostChoice::name) == 0;
    });
    part.labels["isolates"] = report_.run.id;
    // mnubergemm stops at its first fault, so the groups need not run much longer than that took.
    if (part.workload == "mnubergemm") {
      const double asked = Parameters(part.workload, part.parameters).real("time_to_run");
      part.parameters["mnubergemm.time_to_run"] =
          fmt::format("{:.0f}", std::min(asked, std::max(10.0, std::ceil(2 * time_to_fail_.count()))));
    }
    return part;
  }

  // A small run may trace the fault by itself, and more finely than to a host.
  void keep_named_parts(const Report& report) {
    for (const auto& finding : report.findings) {
      if (!report.status || finding.severity != Severity::error || finding.hosts.size() != 1) continue;
      if (finding.scope != Scope::device && finding.scope != Scope::host) continue;
      named_.try_emplace(
          std::ranges::find(report_.hosts, finding.hosts.front(), &HostReport::name) - report_.hosts.begin(),
          finding);
    }
  }

  void explain_nothing_found(const Isolation& found) {
    const bool all_passed =
        !found.any_failed && (found.cleared.size() == report_.hosts.size() || report_.hosts.size() == 2);
    for (auto& finding : report_.findings) {
      if (!is_open_question(finding)) continue;
      finding.message += all_passed ? ". Every smaller group passed: the fault appears only at full scale, "
                                      "between hosts that were not "
                                      "paired, or now and then"
                                    : ". Smaller groups did not single out a host either";
      finding.next_step =
          all_passed ? "Try every pair with '--run mnnvbandwidth -p gpuPairs=all', and look at the switches "
                       "that all share."
                     : "Look at what all these hosts share: the switches, the driver and the configuration.";
    }
  }

  static void clear(HostReport& host) {
    host.suspect = false;
    for (auto& device : host.devices) {
      if (std::exchange(device.suspect, false))
        device.reason = "cut short by a fault that isolation traced elsewhere";
    }
  }

  [[nodiscard]] Finding finding_about(const HostGroup& group, const Finding& symptom) const {
    Finding finding{
        .kind = symptom.kind, .scope = group.size() == 1 ? Scope::host : Scope::link, .topic = symptom.topic};
    for (const std::size_t number : group) {
      const HostReport& host = report_.hosts[number];
      finding.hosts.push_back(host.name);
      for (const auto& device : host.devices)
        finding.devices.push_back(device_name(host.name, device.info.id));
    }
    const std::string names = join(finding.hosts, " and ");
    finding.message = group.size() == 1 ? names + ": every group with it fails, and those without it pass"
                                        : names + ": they fail together, and each passes with another host";
    finding.next_step =
        group.size() == 1
            ? fmt::format("Drain {}, and check its network adapters, cables and kernel log.", names)
            : fmt::format("Check the cables, switches, routes and firewalls between {}.", names);
    return finding;
  }

  void adopt(const Finding& finding) {
    const bool blamed = finding.scope != Scope::link;
    for (const auto& name : finding.hosts) {
      HostReport& host = *std::ranges::find(report_.hosts, name, &HostReport::name);
      for (auto& device : host.devices) {
        if (report_.failure || device.status == Status::Fail ||
            std::ranges::count(finding.devices, device_name(name, device.info.id)) == 0)
          continue;
        device = {std::move(device.info), blamed ? Status::Fail : Status::Skip, !blamed, finding.message};
        host.status = worst(*host.status, *device.status);
        host.suspect |= device.suspect;
      }
    }
    report_.findings.insert(report_.findings.begin(), finding);
  }

  const RunRequest& request_;
  const OnProgress& on_progress_;
  Report& report_;
  Seconds time_to_fail_;
  std::map<std::size_t, Finding> named_;
  std::size_t runs_ = 0;
  int round_ = 0;
};

}  // namespace

Report diagnose_and_isolate(const RunRequest& request, const OnProgress& on_progress) {
  const auto start = Clock::now();
  Report report = diagnose(request, on_progress);
  if (report.hosts.size() < 2 || !(names_no_culprit(report) || stuck_in_start_up(report))) return report;
  try {
    Isolator(request, on_progress, report, Clock::now() - start).run();
    report.run.ended = utc_text(std::chrono::system_clock::now());
    enter_in_history(request, report);
    save_result(report);
  } catch (const CannotProceed& error) {
    report.set_failure(error.failure());
  }
  return report;
}

}  // namespace mndiag
