#include "results/verdicts/condition.hpp"

#include <fmt/format.h>

#include <map>
#include <set>

#include "results/model/text.hpp"
#include "results/model/xid.hpp"

namespace mndiag {
namespace {

constexpr const char* check_links =
    "Check its links with 'nvidia-smi nvlink -s' and '-e', and the switch's log.";

void judge_initial_state(const Subject& subject, int usual_nvlinks, Ledger& ledger) {
  const DeviceInfo& device = *subject.info;
  const Ranks self{subject.rank};
  const std::string reset = fmt::format("Reset GPU {} of {} when it is idle.", device.id, subject.host->name);
  if (device.row_remap_failed) {
    ledger.blame(
        self, {.message = "a faulty memory row could not be remapped",
               .next_step = fmt::format("Drain {}, and have GPU {} replaced.", subject.host->name, device.id),
               .topic = Topic::ecc});
  } else if (device.row_remap_pending || device.uncorrected_ecc_errors > 0U) {
    ledger.warn(self, {.message = device.row_remap_pending ? "a memory row is waiting to be remapped"
                                                           : "it had uncorrectable ECC errors before the run",
                       .next_step = reset,
                       .topic = Topic::ecc});
  }
  if (!device.recovery_action.empty()) {
    ledger.blame(self, {.message = fmt::format("the driver says that it needs: {}", device.recovery_action),
                        .next_step = fmt::format("Drain {}, do that, and run again.", subject.host->name)});
  }
  if (device.active_nvlinks.value_or(usual_nvlinks) < usual_nvlinks) {
    ledger.warn(self, {.message = fmt::format("{} NVLinks are up, where others of its model have {}",
                                              *device.active_nvlinks, usual_nvlinks),
                       .next_step = check_links,
                       .topic = Topic::nvlink});
  } else if (device.fabric_degraded) {
    ledger.warn(self, {.message = "the fabric reports degraded bandwidth",
                       .next_step = check_links,
                       .topic = Topic::nvlink});
  }
}

void judge_health(const Subject& subject, const record::Health& health, Ledger& ledger) {
  const Ranks self{subject.rank};
  if (health.corrected_ecc_errors > 0) {
    ledger.warn(self, {.message = fmt::format("{} corrected ECC error(s) during the run",
                                              health.corrected_ecc_errors),
                       .next_step = "Keep an eye on it: 'nvidia-smi -q -d ECC,ROW_REMAPPER'.",
                       .topic = Topic::ecc});
  }
  std::vector<std::string> counters;
  for (const auto& [name, count] : health.nvlink_errors)
    counters.push_back(fmt::format("{} {}", count, name));
  if (health.nvlinks_lost > 0) {
    ledger.suspect(
        self, {.scope = Scope::link,
               .message = fmt::format("{} went down during the run", count_of(health.nvlinks_lost, "NVLink")),
               .next_step = check_links,
               .topic = Topic::nvlink});
  } else if (!counters.empty()) {
    ledger.warn(self, {.message = fmt::format("NVLink errors during the run: {}", join(counters, ", ")),
                       .next_step = check_links,
                       .topic = Topic::nvlink});
  }
  if (!health.slowdowns.empty()) {
    ledger.warn(self,
                {.kind = FindingKind::slow,
                 .message = fmt::format(
                     "its clocks were slowed ({}){}", join(health.slowdowns, ", "),
                     health.max_temperature ? fmt::format(", at up to {} C", *health.max_temperature) : ""),
                 .next_step = fmt::format("Check the cooling and power supply of {}.", subject.host->name),
                 .topic = Topic::speed});
  }
}

void judge_lesser_xids(const Subject& subject, bool explained, Ledger& ledger) {
  std::set<int> seen;
  for (const auto* xid : subject.all<record::Xid>()) {
    const XidWeight weight = xid_weight(xid->code);
    if (weight == XidWeight::device || !seen.insert(xid->code).second) continue;
    Finding finding{.message = describe_xid(xid->code), .topic = Topic::xid, .xid = xid->code};
    if (weight == XidWeight::either_end && !explained) {
      finding.scope = Scope::link;
      finding.next_step = check_links;
      ledger.suspect({subject.rank}, std::move(finding));
    } else {
      finding.next_step = explained ? "" : fmt::format("Read the kernel log of {}.", subject.host->name);
      ledger.warn({subject.rank}, std::move(finding));
    }
  }
}

// For each model, the number of links that most of its devices have up; the higher, if two are as common.
std::map<std::string, int> usual_nvlink_counts(const Evidence& evidence) {
  std::map<std::string, std::map<int, int>> frequencies;
  for (const auto& subject : evidence.subjects())
    ++frequencies[subject.info->model][subject.info->active_nvlinks.value_or(0)];
  std::map<std::string, int> usual;
  for (const auto& [model, counts] : frequencies) {
    int most = 0;
    for (const auto& [links, devices] : counts) {
      if (devices >= most) usual[model] = links;
      most = std::max(most, devices);
    }
  }
  return usual;
}

}  // namespace

void excuse_occupied_devices(const Evidence& evidence, Ledger& ledger) {
  for (const auto& subject : evidence.subjects()) {
    const auto* error = subject.first<record::Error>();
    if (const auto* intruder = subject.first<record::Intruder>()) {
      ledger.excuse(subject.rank, fmt::format("{} began to use it during the run", intruder->process));
    } else if (error != nullptr && error->source == ErrorSource::foreign_process) {
      ledger.excuse(subject.rank, fmt::format("CUDA would not open it, most likely for another process ({})",
                                              error->message));
    }
  }
}

void judge_condition(const Evidence& evidence, Ledger& ledger) {
  // A device that breaks down makes its peers report link faults too.
  const bool explained = !ledger.blamed().empty();
  const auto usual_nvlinks = usual_nvlink_counts(evidence);
  for (const auto& subject : evidence.subjects()) {
    judge_initial_state(subject, usual_nvlinks.at(subject.info->model), ledger);
    if (const auto* health = subject.last<record::Health>()) judge_health(subject, *health, ledger);
    judge_lesser_xids(subject, explained, ledger);
  }
}

}  // namespace mndiag
