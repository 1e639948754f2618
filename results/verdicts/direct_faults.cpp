#include "results/verdicts/direct_faults.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "results/checks/checks.hpp"
#include "results/model/xid.hpp"

namespace mndiag::verdicts {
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
    // Several types share a GPU's tensor cores, and the first one's details will do.
    faults.push_back(finding_of(
        FaultCode::wrong_data, faults.empty() || mismatch->activity == "sm"
                                   ? fmt::format("wrong data in {}: {}", mismatch->activity, mismatch->detail)
                                   : "also in " + mismatch->activity));
  }
  if (!faults.empty()) return;
  for (const auto* probe : subject.all<record::Probe>()) {
    if (probe->outcome != ProbeOutcome::wrong_data) continue;
    faults.push_back(finding_of(FaultCode::wrong_data, "wrong data when tested alone: " + probe->detail));
    return;
  }
}

Finding death_of(const Subject& subject) {
  const auto& ended = *subject.first<record::Ended>();
  return finding_of(FaultCode::crash, fmt::format("its process, rank {}, was {} during {}", subject.rank,
                                                  name_of(ended.ending), ended.state.phase));
}

Finding silence_of(const Subject& subject) {
  const auto& silent = *subject.first<record::Silent>();
  return finding_of(
      FaultCode::hang,
      fmt::format("its process {}{} during {}", silent.stopped ? "was stopped" : "was silent",
                  silent.seconds < 1 ? "" : fmt::format(" for {:.0f} s", silent.seconds), silent.state.phase),
      Scope::device, "Find what froze the process: look in dmesg for hung tasks or an Xid.");
}

void add_hardware_events(const Subject& subject, std::vector<Finding>& faults) {
  if (const auto* health = subject.last<record::Health>())
    std::ranges::move(checks::breakdowns_in(*health), std::back_inserter(faults));
  std::set<int> seen;
  for (const auto* xid : subject.all<record::Xid>()) {
    if (xid_row(xid->code).weight == XidWeight::device && seen.insert(xid->code).second)
      faults.push_back(finding_of_xid(xid->code));
  }
}

// One finding for the device, with the heaviest remedy that any fault calls for. Wrong data leads, or else
// the first fault with that remedy, and the others are evidence for it.
Finding merged(std::vector<Finding> faults) {
  const auto heaviest = std::ranges::max_element(faults, {}, &Finding::remedy);
  const Remedy remedy = heaviest->remedy;
  if (faults.front().code != FaultCode::wrong_data) std::rotate(faults.begin(), heaviest, heaviest + 1);
  Finding finding = faults.front();
  if (remedy > Remedy::restart_job) finding.remedy = remedy;
  for (const auto& other : faults | std::views::drop(1)) {
    finding.message += "; " + other.message;
    if (other.xid && (!finding.xid || other.remedy > xid_row(*finding.xid).remedy)) finding.xid = other.xid;
  }
  return finding;
}

void blame_device(const Subject& subject, std::vector<Finding> faults, const Criteria& criteria,
                  Ledger& ledger) {
  const auto tolerated = std::ranges::stable_partition(
      faults, [&](const Finding& fault) { return !criteria.tolerates(fault.code); });
  for (const auto& fault : tolerated) ledger.enter({subject.rank}, fault);
  faults.erase(tolerated.begin(), tolerated.end());
  if (faults.empty()) return;
  Finding finding = merged(std::move(faults));
  if (const auto* error = subject.first<record::Error>(); error != nullptr && error->context_lost)
    finding.message += "; " + error->message;
  ledger.enter({subject.rank}, std::move(finding));
}

bool blame_lost_hosts(const RunRecords& evidence, Ledger& ledger) {
  const Ranks lost = evidence.where([](const Subject& subject) {
    return subject.has<record::HostLost>() && !subject.has<record::Completed>();
  });
  for (const auto& ranks : evidence.by_host(lost)) {
    const Subject& subject = evidence[ranks.front()];
    Finding finding =
        finding_of(FaultCode::unreachable,
                   "dropped out of the run: " + subject.first<record::HostLost>()->detail, Scope::host);
    if (const auto* doubt = subject.first<record::LossInDoubt>()) {
      finding.message += ". That may not be its fault, since " + doubt->reason;
      finding.next_step = "Check the network between the head and this host, and run again.";
      finding.scope = Scope::ambiguous;
      finding.part = FaultPart::network;
      finding.remedy = Remedy::inspect;
    }
    ledger.enter(ranks, std::move(finding));
  }
  return !lost.empty();
}

bool blame_missing_prerequisites(const RunRecords& evidence, Ledger& ledger) {
  std::map<std::string, Ranks> by_message;
  for (const auto& subject : evidence.subjects()) {
    const auto* error = subject.first<record::Error>();
    if (error == nullptr || error->source != ErrorSource::prerequisite) continue;
    if (!ledger.is_excused(subject.rank) && !ledger.is_blamed(subject.rank))
      by_message[error->message].push_back(subject.rank);
  }
  for (const auto& [message, ranks] : by_message) {
    ledger.enter(
        ranks,
        finding_of(FaultCode::not_set_up,
                   fmt::format("not set up for the test: {}. This is no verdict on the hardware", message)));
  }
  return !by_message.empty();
}

// IMEX belongs to a host, so one rank's word holds for all of its devices.
bool blame_missing_imex(const RunRecords& evidence, Ledger& ledger) {
  std::map<std::size_t, std::string> errors_by_host;
  for (const auto& subject : evidence.subjects()) {
    const auto* error = subject.first<record::Error>();
    // Later on, the cause may be with whoever exported the memory.
    if (error != nullptr && error->source == ErrorSource::fabric && error->phase == warm_up_phase)
      errors_by_host[subject.host_number] = error->message;
  }
  if (errors_by_host.empty()) return false;
  ledger.enter(
      evidence.where([&](const Subject& subject) { return errors_by_host.contains(subject.host_number); }),
      finding_of(
          FaultCode::imex_unavailable,
          fmt::format(
              "cannot share memory with the other hosts of its NVLink domain, which needs IMEX: {}. This "
              "is no verdict on the hardware",
              errors_by_host.begin()->second),
          Scope::host));
  return true;
}

}  // namespace

bool blame_direct_faults(const RunRecords& evidence, Ledger& ledger) {
  // What befalls every rank alike has a common cause, such as pkill or a scheduler.
  const Ranks struck =
      evidence.where([](const Subject& s) { return died_from_outside(s) || fell_silent(s); });
  // But of only two, one that was killed and one that was stopped are not alike.
  const bool are_two_faults =
      struck.size() == 2 && evidence.where(died_from_outside).size() == 1 &&
      evidence.where([](const Subject& s) { return fell_silent(s) && s.first<record::Silent>()->stopped; })
              .size() == 1;
  const bool all_alike = struck.size() > 1 && struck.size() == evidence.subjects().size() && !are_two_faults;

  bool found = blame_lost_hosts(evidence, ledger);
  for (const auto& subject : evidence.subjects()) {
    std::vector<Finding> faults;
    add_wrong_data(subject, faults);
    add_hardware_events(subject, faults);
    if (!all_alike && fell_silent(subject)) faults.push_back(silence_of(subject));
    if (!all_alike && died_from_outside(subject)) faults.push_back(death_of(subject));
    if (ledger.is_blamed(subject.rank))
      std::erase_if(faults, [](const Finding& fault) { return fault.code != FaultCode::wrong_data; });
    if (faults.empty() || ledger.has_failed(subject.rank)) continue;
    // Wrong data that the rank went on after is no cause of another's trouble.
    const auto mismatches = subject.all<record::Mismatch>();
    found |= std::ssize(faults) > std::ranges::count_if(mismatches, &record::Mismatch::goes_on);
    blame_device(subject, std::move(faults), evidence.plan().criteria, ledger);
  }
  found |= blame_missing_prerequisites(evidence, ledger);
  found |= blame_missing_imex(evidence, ledger);

  if (all_alike && !found) {
    const bool died = died_from_outside(evidence[0]);
    ledger.enter(
        struck,
        finding_of(
            died ? FaultCode::crash : FaultCode::hang,
            fmt::format("every rank was {}, which points to a common cause", died ? "killed" : "frozen"),
            Scope::ambiguous,
            "Look for a scheduler, an out-of-memory kill or a person that did it, and run again."));
  }
  return found || all_alike;
}

}  // namespace mndiag::verdicts
