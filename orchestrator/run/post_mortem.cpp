#include "orchestrator/run/post_mortem.hpp"

#include <fmt/format.h>

#include "orchestrator/run/host_snapshots.hpp"
#include "orchestrator/run/questions.hpp"
#include "results/model/host_list.hpp"
#include "results/model/ranges.hpp"
#include "results/model/regex.hpp"
#include "results/model/xid.hpp"

namespace mndiag {
namespace {

// The log of a host whose clock is ahead begins before the run did.
void find_xids(const std::string& host, const std::string& file, std::string_view log, double since,
               HostEvidence& evidence) {
  static const RE2 pattern(
      R"(NVRM: Xid \((?:PCI:)?([[:xdigit:]]{4}:[[:xdigit:]]{2}:[[:xdigit:]]{2})[^)]*\): (\d+))");
  std::size_t number = 0;
  for (const auto line : split(log, '\n')) {
    LoggedXid xid{.host = host, .file = file, .line = ++number};
    if (!RE2::PartialMatch(for_re2(line), pattern, &xid.pci_address, &xid.code)) continue;
    const UserTime logged = parse_user_time(line.substr(0, line.find(' ')), "a host's log");
    if (static_cast<double>(logged.seconds + 1) > since) evidence.xids.push_back(std::move(xid));
  }
}

// The rules blame a host's event only if the job's output fits it. mpirun often ends before it has said which
// rank died, so this says it in mpirun's words.
std::string account_of_crashes(const Report& report) {
  std::string account;
  for (const auto& finding : report.findings) {
    if (finding.kind != FindingKind::crash || finding.hosts.size() != 1) continue;
    account +=
        fmt::format("mpirun noticed that process rank 0 with PID 0 on node {} exited\n", finding.hosts[0]);
  }
  return account;
}

// What is no Xid, such as the kernel killing a rank for want of memory.
void note_other_cause(Analysis& analysis, const Report& report, HostEvidence& evidence) {
  analysis.add_text("run", account_of_crashes(report));
  analysis.set_outcome(JobOutcome::failed);
  const Attribution found = analysis.attribution();
  if (!found.root_cause || found.root_cause->xid || found.evidence.empty()) return;
  evidence.notices.push_back(fmt::format("The hosts' logs suggest a cause; see {}:{} in the run folder. {}",
                                         found.evidence[0].file, found.evidence[0].line, found.summary));
}

// The first that is not a mere consequence. Stopping the ranks causes Xid 45 on healthy GPUs too.
const LoggedXid* telling_xid(const HostEvidence& evidence, const std::string& host,
                             const DeviceInfo& device) {
  const std::string address = driver_address(device.pci_bus_id);
  for (const auto& xid : evidence.xids) {
    const XidInfo* known = find_xid(xid.code);
    const bool tells =
        xid_weight(xid.code) != XidWeight::note || (known != nullptr && known->category == "application");
    if (tells && xid.host == host && lower_case(xid.pci_address) == address) return &xid;
  }
  return nullptr;
}

void cite_xid(const LoggedXid& xid, const std::string& device, Report& report) {
  const auto concerns_device = [&](const Finding& finding) {
    return std::ranges::count(finding.devices, device) > 0;
  };
  const auto has_it = [&](const Finding& finding) {
    return concerns_device(finding) && finding.xid == xid.code;
  };
  const std::string sentence = fmt::format("{} logged {}; see {}:{} in the run folder.", device,
                                           describe_xid(xid.code), xid.file, xid.line);
  const auto error = std::ranges::find_if(report.findings, [&](const Finding& finding) {
    return finding.severity == Severity::error && concerns_device(finding);
  });
  if (error == report.findings.end()) {
    if (std::ranges::none_of(report.findings, has_it)) report.notices.push_back(sentence);
    return;
  }
  if (has_it(*error)) return;
  error->message += (error->message.ends_with('.') ? " " : ". ") + sentence;
  // A repair goes by a finding's Xid. It must not reach other devices, or excuse this one as an application's
  // bug.
  if (error->devices.size() == 1 && !error->xid && xid_weight(xid.code) != XidWeight::note)
    error->xid = xid.code;
}

}  // namespace

HostEvidence gather_host_evidence(Fleet& fleet, RunFolder& folder, const Report& report) {
  const UserTime started = parse_user_time(report.run.started, "the run's start");
  const double asked = epoch_time();
  // A host that swaps, or whose driver floods its log, is slow, and its log is the one that matters. One that
  // has died is noticed sooner, by its silence.
  const EvidenceQuestion question{
      .asked = asked, .since = static_cast<double>(started.seconds), .seconds = 20};
  const auto answers = ask_every_host(fleet, question, Seconds(30));
  const double answered = epoch_time();

  HostEvidence evidence;
  std::optional<Analysis> analysis;  // Compiling its rules is wasted where no host logged anything.
  std::vector<std::string> hosts;
  for (const auto& host : report.hosts) hosts.push_back(host.name);
  std::vector<std::string> unread;
  for (std::size_t index = 0; index < answers.size(); ++index) {
    const std::string& host = fleet.name(index);
    const auto& snapshot = answers[index].value;
    if (fleet.is_up(index) && (!snapshot || !snapshot->gaps.empty())) unread.push_back(host);
    if (!snapshot) continue;
    const HostClock clock = clock_of(*snapshot, asked, answered);
    for (const auto& log : snapshot->logs) {
      if (!is_log_name(log.name)) continue;
      const std::string name = fmt::format("{}.{}", host, log.name);
      const std::string file = fmt::format("logs/{}.log", name);
      folder.append_log(name, log.text);
      if (log.name == "kernel") find_xids(host, file, log.text, question.since + clock.skew_s, evidence);
      if (!analysis) analysis.emplace(RuleSet(), AttemptScope{hosts, started});
      analysis->set_clock(host, clock);
      analysis->add_text(file, log.text, host);
    }
  }
  if (analysis) note_other_cause(*analysis, report, evidence);
  if (!unread.empty() && report.run.backend == Backend::cuda) {
    evidence.notices.push_back(
        fmt::format("The logs of {} could not be read in full, so an Xid may be missing here; 'mndiag "
                    "attribute --hostList' "
                    "tells why.",
                    fold_host_names(unread)));
  }
  return evidence;
}

void add_host_evidence(const HostEvidence& evidence, Report& report) {
  for (const auto& host : report.hosts) {
    for (const auto& device : host.devices) {
      if (const LoggedXid* xid = telling_xid(evidence, host.name, device.info))
        cite_xid(*xid, device_name(host.name, device.info.id), report);
    }
  }
  report.notices.insert(report.notices.end(), evidence.notices.begin(), evidence.notices.end());
}

}  // namespace mndiag
