#include "results/verdicts/direct_faults.hpp"

#include <fmt/format.h>

#include <map>

#include "results/model/xid.hpp"

namespace mndiag {
namespace {

bool died_from_outside(const Subject& subject) {
  const auto* ended = subject.first<record::Ended>();
  return ended != nullptr && !subject.has<record::Completed>() && !subject.has<record::HostLost>() &&
         (ended->ending == Ending::killed || ended->ending == Ending::terminated);
}

bool fell_silent(const Subject& subject) {
  return subject.has<record::Silent>() && !subject.has<record::Completed>() &&
         !subject.has<record::HostLost>();
}

void add_wrong_data(const Subject& subject, std::vector<Finding>& faults) {
  for (const auto* mismatch : subject.all<record::Mismatch>()) {
    if (!mismatch->local) continue;
    faults.push_back({.kind = FindingKind::corruption,
                      .message = fmt::format("wrong data in {}: {}", mismatch->activity, mismatch->detail),
                      .topic = Topic::data});
    return;
  }
  for (const auto* probe : subject.all<record::Probe>()) {
    if (probe->outcome != ProbeOutcome::wrong_data) continue;
    faults.push_back({.kind = FindingKind::corruption,
                      .message = fmt::format("wrong data when tested alone: {}", probe->detail),
                      .topic = Topic::data});
    return;
  }
}

Finding death_of(const Subject& subject) {
  const auto& ended = *subject.first<record::Ended>();
  return {.kind = FindingKind::crash,
          .message = fmt::format("its process was {} during {}", name_of(ended.ending), ended.state.phase),
          .next_step = fmt::format(
              "Read logs/rank-{}.log and logs/mpirun.log in the run folder, and look in dmesg on {} "
              "for an out-of-memory kill or an Xid.",
              subject.rank, subject.host->name),
          .topic = Topic::aborted};
}

Finding silence_of(const Subject& subject) {
  const auto& silent = *subject.first<record::Silent>();
  return {
      .kind = FindingKind::hang,
      .message =
          fmt::format("its process {} for {:.0f} s during {}", silent.stopped ? "was stopped" : "was silent",
                      silent.seconds, silent.state.phase),
      .next_step = fmt::format("Find what froze the process on {}: look in dmesg for hung tasks or an Xid.",
                               subject.host->name),
      .topic = Topic::aborted};
}

void add_hardware_events(const Subject& subject, std::vector<Finding>& faults) {
  for (const auto* xid : subject.all<record::Xid>()) {
    if (xid_weight(xid->code) != XidWeight::device) continue;
    faults.push_back({.message = describe_xid(xid->code), .topic = Topic::xid, .xid = xid->code});
    break;
  }
  const auto* health = subject.last<record::Health>();
  if (health != nullptr && !health->lost.empty()) {
    faults.push_back({.message = fmt::format("the driver lost it during the run ({})", health->lost)});
  }
  if (health != nullptr && health->uncorrected_ecc_errors > 0) {
    faults.push_back({.message = fmt::format("{} uncorrectable ECC error(s) during the run",
                                             health->uncorrected_ecc_errors),
                      .topic = Topic::ecc});
  }
}

// One finding for the device: the first fault leads, and the others are evidence for it.
Finding merged(std::vector<Finding> faults) {
  Finding finding = std::move(faults.front());
  for (std::size_t i = 1; i < faults.size(); ++i) {
    finding.message += "; " + faults[i].message;
    if (faults[i].xid) finding.xid = faults[i].xid;
  }
  return finding;
}

bool blame_lost_hosts(const Evidence& evidence, Ledger& ledger) {
  const Ranks lost = evidence.where([](const Subject& subject) {
    return subject.has<record::HostLost>() && !subject.has<record::Completed>();
  });
  for (const auto& ranks : evidence.by_host(lost)) {
    const Subject& subject = evidence[ranks.front()];
    ledger.blame(
        ranks,
        {.kind = FindingKind::unreachable,
         .scope = Scope::host,
         .message = fmt::format("dropped out of the run: {}", subject.first<record::HostLost>()->detail),
         .next_step = fmt::format("Check the power, console and network of {}.", subject.host->name),
         .topic = Topic::aborted});
  }
  return !lost.empty();
}

bool blame_missing_prerequisites(const Evidence& evidence, Ledger& ledger) {
  std::map<std::string, Ranks> by_message;
  for (const auto& subject : evidence.subjects()) {
    const auto* error = subject.first<record::Error>();
    if (error == nullptr || error->source != ErrorSource::prerequisite) continue;
    if (!ledger.is_excused(subject.rank) && !ledger.is_blamed(subject.rank))
      by_message[error->message].push_back(subject.rank);
  }
  for (const auto& [message, ranks] : by_message) {
    ledger.blame(
        ranks,
        {.kind = FindingKind::prerequisite,
         .message = fmt::format("not set up for the test: {}. This is no verdict on the hardware", message),
         .next_step = "Check the driver, Fabric Manager and free memory there, and run again.",
         .topic = Topic::setup});
  }
  return !by_message.empty();
}

// IMEX belongs to a host, so one rank's word holds for all of its devices.
bool blame_missing_imex(const Evidence& evidence, Ledger& ledger) {
  std::map<std::size_t, std::string> errors_by_host;
  for (const auto& subject : evidence.subjects()) {
    const auto* error = subject.first<record::Error>();
    // Later on, the cause may be with whoever exported the memory.
    if (error != nullptr && error->source == ErrorSource::fabric && error->phase == warm_up_phase)
      errors_by_host[subject.host_number] = error->message;
  }
  if (errors_by_host.empty()) return false;
  ledger.blame(
      evidence.where([&](const Subject& subject) { return errors_by_host.contains(subject.host_number); }),
      {.kind = FindingKind::prerequisite,
       .scope = Scope::host,
       .message = fmt::format("cannot share memory with the other hosts of its NVLink domain, which needs "
                              "IMEX: {}. This is no verdict on the hardware",
                              errors_by_host.begin()->second),
       .next_step =
           "Start nvidia-imex there, and give this user a channel in /dev/nvidia-caps-imex-channels.",
       .topic = Topic::fabric});
  return true;
}

}  // namespace

std::string advice_for_device(const Evidence& evidence, int rank) {
  const Subject& subject = evidence[rank];
  if (evidence.plan().backend == Backend::cpu) {
    return fmt::format("Drain {}, and check its processors, memory and kernel log.", subject.host->name);
  }
  return fmt::format(
      "Drain {}, save the output of nvidia-bug-report.sh, and reset GPU {}. If it fails again, have it "
      "replaced.",
      subject.host->name, subject.info->id);
}

bool blame_direct_faults(const Evidence& evidence, Ledger& ledger) {
  // What befalls every rank alike has a common cause, such as pkill or a scheduler.
  const Ranks struck =
      evidence.where([](const Subject& s) { return died_from_outside(s) || fell_silent(s); });
  const bool all_alike = struck.size() > 1 && struck.size() == evidence.subjects().size();

  bool found = blame_lost_hosts(evidence, ledger);
  for (const auto& subject : evidence.subjects()) {
    std::vector<Finding> faults;
    add_wrong_data(subject, faults);
    if (!all_alike && fell_silent(subject)) faults.push_back(silence_of(subject));
    if (!all_alike && died_from_outside(subject)) faults.push_back(death_of(subject));
    add_hardware_events(subject, faults);
    if (faults.empty() || ledger.is_blamed(subject.rank)) continue;

    Finding finding = merged(std::move(faults));
    if (const auto* error = subject.first<record::Error>(); error != nullptr && error->context_lost) {
      finding.message += "; " + error->message;
    }
    if (finding.next_step.empty()) finding.next_step = advice_for_device(evidence, subject.rank);
    ledger.blame({subject.rank}, std::move(finding));
    found = true;
  }
  found |= blame_missing_prerequisites(evidence, ledger);
  found |= blame_missing_imex(evidence, ledger);

  if (all_alike && !found) {
    const bool died = died_from_outside(evidence[0]);
    ledger.suspect(
        struck,
        {.kind = died ? FindingKind::crash : FindingKind::hang,
         .scope = Scope::ambiguous,
         .message =
             fmt::format("every rank was {}, which points to a common cause", died ? "killed" : "frozen"),
         .next_step = "Look for a scheduler, an out-of-memory kill or a person that did it, and run again.",
         .topic = Topic::aborted});
  }
  return found || all_alike;
}

}  // namespace mndiag
