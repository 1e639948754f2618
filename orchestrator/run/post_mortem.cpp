#include "orchestrator/run/post_mortem.hpp"

#include <fmt/format.h>

#include <set>

#include "orchestrator/run/questions.hpp"
#include "results/attribution/host_snapshots.hpp"
#include "results/logs/xid_decoding.hpp"
#include "results/model/ranges.hpp"
#include "results/model/text.hpp"
#include "results/model/xid.hpp"

namespace mndiag::run {
namespace {

// The log of a host whose clock is ahead begins before the run did.
void add_logged_xids(const PlannedHost& host, int first_rank, const std::string& file, std::string_view log,
                     double since, Journal& journal) {
  std::set<std::tuple<int, int, std::string>> seen;
  std::size_t number = 0;
  for (const auto line : split(log, '\n')) {
    ++number;
    const auto xid = contains(line, xid_keyword) ? decode_xid(line) : std::nullopt;
    if (!xid) continue;
    const auto& gpus = host.inventory.devices;
    const auto gpu = std::ranges::find(gpus, xid->device, [](const DeviceInfo& info) {
      return attribution::driver_address(info.pci_bus_id);
    });
    const attribution::UserTime logged =
        attribution::parse_user_time(line.substr(0, line.find(' ')), "a host's log");
    const int rank = first_rank + static_cast<int>(gpu - gpus.begin());
    // Without its error words, only the driver's "Fatal" says anything.
    const bool is_decoded = is_nvlink5_xid(xid->code) && (!xid->cut_short || xid->catalog_action != "IGNORE");
    const std::string action(is_decoded ? xid->catalog_action : "");
    if (gpu != gpus.end() && static_cast<double>(logged.seconds + 1) > since &&
        seen.emplace(rank, xid->code, action).second)
      journal.add(rank, record::LoggedXid{xid->code, file, number, action, is_decoded ? xid->detail : ""});
  }
}

// What is no Xid, such as the kernel killing a rank for want of memory. The rules blame a host's event only
// if the job's end fits it.
void note_other_cause(attribution::Analysis& analysis, const Report& report,
                      std::vector<std::string>& notices) {
  for (const auto& finding : report.findings) {
    if (finding.kind == FindingKind::crash && finding.hosts.size() == 1)
      analysis.add_fact("run",
                        {.rule = "mpirun-rank-killed", .text = finding.message, .host = finding.hosts[0]});
  }
  analysis.set_outcome(attribution::JobOutcome::failed);
  const attribution::Attribution found = analysis.attribution();
  if (!found.root_cause || found.root_cause->xid || found.evidence.empty()) return;
  notices.push_back(fmt::format("The hosts' logs suggest a cause; see {}:{} in the run folder. {}",
                                found.evidence[0].file, found.evidence[0].line, found.summary));
}

}  // namespace

void hold_post_mortem(const RunContext& run, const Report& report, Journal& journal,
                      std::vector<std::string>& notices) {
  Fleet& fleet = run.fleet;
  const std::vector<int> first_ranks = first_ranks_of(run.plan);
  const attribution::UserTime started = attribution::parse_user_time(report.run.started, "the run's start");
  const double asked = attribution::epoch_time();
  // A host that swaps, or whose driver floods its log, is slow, and its log is the one that matters. One that
  // has died is noticed sooner, by its silence.
  const SnapshotQuestion question{
      .asked = asked, .since = static_cast<double>(started.seconds), .seconds = 20};
  const auto answers = ask_every_host(fleet, question, os::Seconds(30));
  const double answered = attribution::epoch_time();

  std::optional<attribution::Analysis>
      analysis;  // Compiling its rules is wasted where no host logged anything.
  std::vector<std::string> hosts;
  for (const auto& host : report.hosts) hosts.push_back(host.name);
  std::vector<std::string> unread;
  for (std::size_t index = 0; index < answers.size(); ++index) {
    const std::string& host = fleet.name(index);
    const auto& snapshot = answers[index].value;
    if (fleet.is_up(index) && (!snapshot || !snapshot->gaps.empty())) unread.push_back(host);
    if (!snapshot) continue;
    const attribution::HostClock clock = attribution::clock_of(*snapshot, asked, answered);
    for (const auto& log : snapshot->logs) {
      if (!attribution::is_log_name(log.name)) continue;
      const std::string name = fmt::format("{}.{}", host, log.name);
      const std::string file = fmt::format("logs/{}.log", name);
      run.folder.append_log(name, log.text);
      if (log.name == "kernel")
        add_logged_xids(run.plan.hosts[index], first_ranks[index], file, log.text,
                        question.since + clock.skew_s, journal);
      if (!analysis) analysis.emplace(attribution::RuleSet(), attribution::AttemptScope{hosts, started});
      analysis->set_clock(host, clock);
      analysis->add_text(file, log.text, host);
    }
  }
  if (analysis && report.status == Status::Fail) note_other_cause(*analysis, report, notices);
  if (!unread.empty() && report.run.backend == Backend::cuda) {
    notices.push_back(
        fmt::format("The logs of {} could not be read in full, so an Xid may be missing here; 'mndiag "
                    "attribute --hostList' "
                    "tells why.",
                    fold_host_names(unread)));
  }
}

}  // namespace mndiag::run
