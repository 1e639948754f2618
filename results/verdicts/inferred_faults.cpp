#include "results/verdicts/inferred_faults.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <map>
#include <set>

#include "results/model/xid.hpp"
#include "results/verdicts/condition.hpp"

namespace mndiag::verdicts {
namespace {

const record::Error* error_from(const Subject& subject, ErrorSource source) {
  const auto* error = subject.first<record::Error>();
  return error != nullptr && error->source == source ? error : nullptr;
}

// A fresh process that could not try the device changes nothing.
const record::Probe* last_probe(const Subject& subject) {
  auto probes = subject.all<record::Probe>();
  std::erase_if(probes, [](const record::Probe* probe) {
    return probe->fresh && probe->outcome == ProbeOutcome::unavailable;
  });
  return probes.empty() ? nullptr : probes.back();
}

// A copy to or from a peer cannot be aborted, so its device fails the probe whether the fault is its own, the
// link's or the peer's.
bool is_stuck_only_on_a_peer(const Subject& subject) {
  const auto* halted = subject.first<record::Halted>();
  const auto stalled = [&](Reach reach) {
    return std::ranges::any_of(halted->state.lanes,
                               [&](const LaneState& lane) { return lane.stalled && lane.reach == reach; });
  };
  return halted != nullptr && stalled(Reach::peers) && !stalled(Reach::local);
}

bool saw_nvlink_fault(const RunRecords& evidence, const Subject& subject) {
  const auto* health = subject.last<record::Health>();
  return (health != nullptr && health->nvlinks_lost > 0) ||
         std::ranges::any_of(subject.all<record::Xid>(), [&](const auto* xid) {
           return xid_row(xid->code).weight == XidWeight::either_end &&
                  weigh_xid(evidence, subject, xid->code).severity == Severity::error;
         });
}

// Each step returns whether it has explained the run.
class Inference {
 public:
  Inference(const RunRecords& evidence, Ledger& ledger) : evidence_(evidence), ledger_(ledger) {}

  void run() {
    for (const auto step : {&Inference::failed_probes, &Inference::shared_xid, &Inference::link_errors,
                            &Inference::device_errors, &Inference::foreign_process, &Inference::lost_launcher,
                            &Inference::exits, &Inference::local_stalls, &Inference::never_entered,
                            &Inference::stalled_links, &Inference::shared_errors, &Inference::shared_stall}) {
      if ((this->*step)()) break;
    }
    if (!has_told_of_launchers_) enter_launcher_losses(&record::LauncherLost::from_outside);
  }

  bool failed_fresh_probes() {
    const Ranks failed = candidates([](const Subject& subject) {
      const auto* probe = last_probe(subject);
      return probe != nullptr && probe->fresh &&
             (probe->outcome == ProbeOutcome::error || probe->outcome == ProbeOutcome::stalled);
    });
    return settle(failed, outnumbered_by_healthy(failed), describe_probe);
  }

  // A daemon's end explains that of mpirun, unless that was killed too.
  bool enter_launcher_losses(const std::function<bool(const record::LauncherLost&)>& counts) {
    has_told_of_launchers_ = true;
    std::map<std::string, Ranks> by_daemon;
    const record::LauncherLost* of_mpirun = nullptr;
    for (const int rank : unfinished()) {
      for (const auto* lost : evidence_[rank].all<record::LauncherLost>()) {
        if (counts(*lost) && lost->on_this_host && !ledger_.is_blamed(rank))
          by_daemon[lost->detail].push_back(rank);
        if (counts(*lost) && !lost->on_this_host) of_mpirun = lost;
      }
    }
    const auto finding = [](const std::string& detail, Scope scope) {
      return finding_of(FaultCode::launcher_lost, detail + ". This is no verdict on the devices", scope);
    };
    for (const auto& [detail, ranks] : by_daemon) ledger_.enter(ranks, finding(detail, Scope::host));
    if (of_mpirun != nullptr && (by_daemon.empty() || of_mpirun->from_outside))
      ledger_.warn({}, finding(of_mpirun->detail, Scope::ambiguous));
    return !by_daemon.empty() || of_mpirun != nullptr;
  }

  [[nodiscard]] Ranks with_failed_probes() const {
    const bool stalled = !evidence_.where([](const Subject& s) { return s.has<record::Stall>(); }).empty();
    return candidates([&](const Subject& subject) {
      const auto* probe = last_probe(subject);
      if (is_stuck_only_on_a_peer(subject) && (probe == nullptr || !probe->fresh)) return false;
      // Stalling in a probe is no news where nothing else stalled: the probe's time limit is short.
      if (probe == nullptr) return stalled && subject.has<record::Halted>() && !subject.has<record::Ended>();
      return probe->outcome == ProbeOutcome::error ||
             (probe->outcome == ProbeOutcome::stalled && (stalled || subject.has<record::Error>()));
    });
  }

 private:
  [[nodiscard]] Ranks candidates(const std::function<bool(const Subject&)>& predicate) const {
    return evidence_.where([&](const Subject& subject) {
      return !subject.has<record::Completed>() && !subject.has<record::SatOut>() &&
             !ledger_.is_excused(subject.rank) && predicate(subject);
    });
  }

  // Blames the candidates if `apart` says that they stand out, and suspects them otherwise.
  template <class Describe>
  bool settle(const Ranks& ranks, bool apart, const Describe& describe) {
    if (ranks.empty()) return false;
    if (!apart) {
      Finding finding = describe(evidence_[ranks.front()]);
      finding.scope = Scope::ambiguous;
      finding.message += ". Nothing sets one of them apart";
      ledger_.enter(ranks, std::move(finding));
      return true;
    }
    for (const int rank : ranks) ledger_.enter({rank}, describe(evidence_[rank]));
    return true;
  }

  [[nodiscard]] bool outnumbered_by_healthy(const Ranks& ranks) const {
    const Ranks healthy = evidence_.where([](const Subject& subject) {
      const auto* probe = last_probe(subject);
      return subject.has<record::Completed>() || (probe != nullptr && probe->outcome == ProbeOutcome::passed);
    });
    return evidence_.subjects().size() == 1 || ranks.size() <= healthy.size();
  }

  bool failed_probes() {
    const Ranks failed = with_failed_probes();
    return settle(failed, outnumbered_by_healthy(failed), describe_probe);
  }

  static Finding describe_probe(const Subject& subject) {
    const auto* probe = last_probe(subject);
    if (const auto* error = subject.first<record::Error>(); error != nullptr && probe != nullptr) {
      return finding_of(FaultCode::device_error, fmt::format("{}; it also failed when tested alone: {}",
                                                             error->message, probe->detail));
    }
    return finding_of(FaultCode::hang,
                      "stuck: " + (probe != nullptr ? probe->detail : "a call to the device did not return"));
  }

  static const record::Xid* shared_xid_of(const Subject& subject) {
    for (const auto* xid : subject.all<record::Xid>()) {
      if (xid_row(xid->code).weight == XidWeight::may_be_shared) return xid;
    }
    return nullptr;
  }

  bool shared_xid() {
    const Ranks ranks = candidates([](const Subject& subject) { return shared_xid_of(subject) != nullptr; });
    return settle(ranks, ranks.size() == 1,
                  [](const Subject& subject) { return finding_of_xid(shared_xid_of(subject)->code); });
  }

  bool link_errors() {
    // An NVLink fault that the driver has reported explains the errors that follow from it.
    if (!evidence_.where([&](const Subject& subject) { return saw_nvlink_fault(evidence_, subject); })
             .empty())
      return true;
    if (!device_error_ranks().empty()) return false;
    std::set<int> ends;
    std::string message;
    for (const int rank :
         candidates([](const Subject& s) { return error_from(s, ErrorSource::link) != nullptr; })) {
      const auto& error = *evidence_[rank].first<record::Error>();
      ends.insert({rank, evidence_.is_rank(error.peer) ? error.peer : rank});
      message = error.message;
    }
    if (ends.empty()) return false;
    ledger_.enter({ends.begin(), ends.end()},
                  finding_on_path(FaultCode::transfer_failed, "an error between devices: " + message,
                                  Path::nvlink, ends.size() <= 2 ? Scope::link : Scope::ambiguous));
    return true;
  }

  [[nodiscard]] Ranks device_error_ranks() const {
    return candidates(
        [](const Subject& subject) { return error_from(subject, ErrorSource::device) != nullptr; });
  }

  bool device_errors() {
    const Ranks ranks = device_error_ranks();
    return settle(ranks, ranks.size() == 1, [](const Subject& subject) -> Finding {
      const auto& error = *subject.first<record::Error>();
      return finding_of(FaultCode::device_error,
                        fmt::format("error during {}: {}", error.phase, error.message));
    });
  }

  // Someone else's process can stall a device or exhaust its memory, and the others then wait for it.
  bool foreign_process() {
    return !evidence_.where([&](const Subject& subject) { return ledger_.is_excused(subject.rank); }).empty();
  }

  bool lost_launcher() {
    return enter_launcher_losses([](const record::LauncherLost&) { return true; });
  }

  bool exits() {
    for (const Ending ending : {Ending::aborted, Ending::exited}) {
      const Ranks ranks = candidates([&](const Subject& subject) {
        const auto* ended = subject.first<record::Ended>();
        return ended != nullptr && ended->ending == ending && !subject.has<record::Halted>();
      });
      const auto describe = [&](const Subject& subject) -> Finding {
        return finding_of(FaultCode::crash,
                          fmt::format("its process, rank {}, {} during {}", subject.rank, name_of(ending),
                                      subject.first<record::Ended>()->state.phase));
      };
      // MPI also exits when it loses a connection, so an exit with other signs of that proves nothing.
      if (settle(ranks, ranks.size() == 1 && (ending == Ending::aborted || communication_errors().empty()),
                 describe))
        return true;
    }
    return false;
  }

  bool local_stalls() {
    const Ranks ranks = candidates([](const Subject& subject) {
      const auto* stall = subject.first<record::Stall>();
      return stall != nullptr && !stall->needs_peers;
    });
    return settle(ranks, 2 * ranks.size() <= std::max<std::size_t>(evidence_.subjects().size(), 2),
                  describe_stall);
  }

  static Finding describe_stall(const Subject& subject) {
    const auto& stall = *subject.first<record::Stall>();
    return finding_of(FaultCode::hang,
                      fmt::format("no progress in {} for {:.0f} s", stall.lane, stall.seconds));
  }

  // The others wait inside an operation that this rank has not begun, though it has nothing else to wait for.
  bool never_entered() {
    std::map<std::string, std::uint64_t> awaited;
    for (const auto& subject : evidence_.subjects()) {
      const auto* halted = subject.first<record::Halted>();
      const auto* stall = subject.first<record::Stall>();
      if (halted == nullptr || stall == nullptr) continue;
      for (const auto& lane : halted->state.lanes) {
        if (lane.name == stall->lane && lane.reach == Reach::everyone)
          awaited[lane.name] = std::max(awaited[lane.name], lane.completed + 1);
      }
    }
    const Ranks ranks = candidates([&](const Subject& subject) {
      const auto* halted = subject.first<record::Halted>();
      return halted != nullptr && !halted->state.in_meeting &&
             std::ranges::any_of(halted->state.lanes, [&](const LaneState& lane) {
               return awaited.contains(lane.name) && lane.enqueued == lane.completed &&
                      lane.enqueued < awaited[lane.name];
             });
    });
    return settle(ranks, outnumbered_by_healthy(ranks), [](const Subject&) -> Finding {
      return finding_of(FaultCode::hang, "never entered the operation in which the others waited");
    });
  }

  bool stalled_links() {
    std::set<int> ends;
    for (const int rank : candidates(is_stuck_only_on_a_peer)) {
      const int peer = evidence_[rank].first<record::Halted>()->state.peer;
      ends.insert({rank, evidence_.is_rank(peer) ? peer : rank});
    }
    if (ends.empty()) return false;
    Finding finding =
        finding_on_path(FaultCode::hang, "transfers between them hang, while their own work goes on",
                        Path::nvlink, ends.size() == 2 ? Scope::link : Scope::ambiguous);
    finding.next_step = "Run '--run mnnvbandwidth -p gpuPairs=all' to tell the link from its ends.";
    ledger_.enter({ends.begin(), ends.end()}, std::move(finding));
    return true;
  }

  [[nodiscard]] Ranks communication_errors() const {
    return candidates(
        [](const Subject& subject) { return error_from(subject, ErrorSource::communication) != nullptr; });
  }

  bool shared_errors() {
    const Ranks ranks = candidates([](const Subject& subject) { return subject.has<record::Error>(); });
    if (ranks.empty()) return false;
    const auto& error = *evidence_[ranks.front()].first<record::Error>();
    if (communication_errors().empty()) {
      ledger_.enter(
          {}, finding_of(FaultCode::workload_error,
                         fmt::format("the workload failed on {}: {}. This is no verdict on the hardware",
                                     evidence_.describe(ranks), error.message),
                         Scope::ambiguous));
      return true;
    }
    ledger_.enter(unfinished(),
                  finding_of(FaultCode::transfer_failed,
                             fmt::format("communication failed, as seen by {}: {}",
                                         evidence_.describe(communication_errors()), error.message),
                             Scope::ambiguous));
    return true;
  }

  bool shared_stall() {
    const Ranks ranks = candidates([](const Subject& subject) { return subject.has<record::Stall>(); });
    if (ranks.empty()) return false;
    Finding finding = describe_stall(evidence_[ranks.front()]);
    finding.scope = Scope::ambiguous;
    const Ranks revived = candidates([](const Subject& subject) {
      return subject.has<record::Probe>() &&
             subject.first<record::Probe>()->outcome == ProbeOutcome::stalled &&
             subject.last<record::Probe>()->outcome == ProbeOutcome::passed;
    });
    finding.message +=
        revived.empty()
            ? ". No device fails on its own, which points to the network between them"
            : fmt::format(". {} stayed stuck, but worked in a fresh process", evidence_.describe(revived));
    if (revived.empty()) finding.part = FaultPart::network;
    ledger_.enter(unfinished(), std::move(finding));
    return true;
  }

  [[nodiscard]] Ranks unfinished() const {
    return candidates([](const Subject&) { return true; });
  }

  const RunRecords& evidence_;
  Ledger& ledger_;
  bool has_told_of_launchers_ = false;
};

}  // namespace

void infer_fault(const RunRecords& evidence, Ledger& ledger) { Inference(evidence, ledger).run(); }

void report_killed_launchers(const RunRecords& evidence, Ledger& ledger) {
  Inference(evidence, ledger).enter_launcher_losses(&record::LauncherLost::from_outside);
}

Ranks ranks_with_failed_probes(const RunRecords& evidence, Ledger& ledger) {
  return Inference(evidence, ledger).with_failed_probes();
}

bool blame_failed_fresh_probes(const RunRecords& evidence, Ledger& ledger) {
  return Inference(evidence, ledger).failed_fresh_probes();
}

}  // namespace mndiag::verdicts
