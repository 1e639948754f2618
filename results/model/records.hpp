// What is observed during a run, by a rank itself, by its agent or by the coordinator. Records hold no
// verdicts.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "results/model/faults.hpp"
#include "results/model/name.hpp"
#include "results/model/vocabulary.hpp"

namespace mndiag {

// Whom a stream's work depends on: nobody, some peers, or every rank, with all making the same calls.
MNDIAG_ENUM(Reach, local, peers, everyone)

// The work that a rank has given to one stream.
struct LaneState {
  std::string name;
  Reach reach = Reach::local;
  std::uint64_t enqueued = 0;
  std::uint64_t completed = 0;
  bool stalled = false;  // It has had work, and finished none, for half of the stall timeout.
  MNDIAG_FIELDS(name, reach, enqueued, completed, stalled)
};

// A rank's phase until MPI has started. A rank that gives up in it was never launched.
inline constexpr std::string_view launch_phase = "launch";
inline constexpr std::string_view warm_up_phase = "warm-up";

struct RankState {
  std::string phase{launch_phase};
  int peer = -1;
  bool in_meeting = false;
  std::vector<LaneState> lanes;
  MNDIAG_FIELDS(phase, peer, in_meeting, lanes)
};

MNDIAG_ENUM(ProbeOutcome, passed, wrong_data, error, stalled,
            unavailable)  // The process had lost the device, which says nothing about the device.

MNDIAG_ENUM(Ending,
            killed,       // Without a word: SIGKILL or a fault such as SIGSEGV.
            terminated,   // By SIGTERM from someone other than mpirun.
            by_launcher,  // mpirun ends every rank when one dies.
            aborted,
            exited)  // MPI libraries exit when they lose a peer.

MNDIAG_ENUM(TransferOutcome, verified, wrong_data, hang, error,
            no_access,  // One end could not map the other's memory.
            skipped)    // Because of a fault that is recorded elsewhere.

namespace record {

struct Started {
  int pid = 0;
  MNDIAG_MESSAGE(started, pid)
};

// Warmed up; the measured time begins.
struct Ready {
  Dictionary libraries;
  MNDIAG_MESSAGE(ready, libraries)
};

struct Notice {
  std::string text;
  bool about_run = false;  // Instead of about the rank.
  MNDIAG_MESSAGE(notice, text, about_run)
};

struct Connected {
  Transport transport;
  MNDIAG_MESSAGE(connected, transport)
};

struct Figure {
  std::string testcase;
  std::string statistic;
  double value = 0;
  std::string unit;
  std::uint64_t bytes = 0;
  int peer = -1;  // Where the data went.
  Path path = Path::unknown;
  // Not empty for a rate that may be compared with other devices' of the same test case, model and shape.
  std::string shape;
  MNDIAG_MESSAGE(figure, testcase, statistic, value, unit, bytes, peer, path, shape)
};

struct Mismatch {
  std::string activity;
  bool local = false;  // No other device had a hand in the data.
  std::string detail;
  bool goes_on = false;  // The rank finishes its work, so that its neighbours can too.
  MNDIAG_MESSAGE(mismatch, activity, local, detail, goes_on)
};

// Of all that the rank has computed in a test case's first rounds. It is equal on sound devices of one model,
// if their `arithmetic` is.
struct Digest {
  std::string testcase;
  std::uint64_t rounds = 0;
  std::string arithmetic;
  std::uint64_t value = 0;
  MNDIAG_MESSAGE(digest, testcase, rounds, arithmetic, value)
};

// Data was exchanged with one peer alone, to trace a mismatch.
struct PairCheck {
  std::string activity;
  int peer = -1;
  bool correct = false;
  MNDIAG_MESSAGE(pair_check, activity, peer, correct)
};

struct Error {
  ErrorSource source = ErrorSource::software;
  std::string message;
  bool context_lost = false;
  std::string phase;
  int peer = -1;
  MNDIAG_MESSAGE(error, source, message, context_lost, phase, peer)
};

struct Stall {
  std::string lane;
  bool needs_peers = false;
  double seconds = 0;
  MNDIAG_MESSAGE(stall, lane, needs_peers, seconds)
};

// The rank has stopped its work early, and was alive at that point.
struct Halted {
  RankState state;
  MNDIAG_MESSAGE(halted, state)
};

// Its probe may take this much longer, since the operations that it has aborted must end first.
struct Draining {
  static constexpr double longest_seconds = 60;
  double seconds = 0;
  MNDIAG_MESSAGE(draining, seconds)
};

// A short test that involves no other device.
struct Probe {
  ProbeOutcome outcome = ProbeOutcome::unavailable;
  std::string detail;
  bool fresh = false;  // In a process of its own.
  MNDIAG_MESSAGE(probe, outcome, detail, fresh)
};

// The rank did all its work. Nothing passes without this.
struct Completed {
  int cases = 0;
  std::uint64_t verified_results = 0;
  MNDIAG_MESSAGE(completed, cases, verified_results)
};

struct Ended {
  Ending ending = Ending::killed;
  RankState state;
  MNDIAG_MESSAGE(ended, ending, state)
};

struct Silent {
  double seconds = 0;
  bool stopped = false;  // By a signal or a debugger.
  RankState state;
  MNDIAG_MESSAGE(silent, seconds, stopped, state)
};

struct HostLost {
  std::string detail;
  MNDIAG_MESSAGE(host_lost, detail)
};

// The loss of the rank's host may be no fault of that host.
struct LossInDoubt {
  std::string reason;
  MNDIAG_MESSAGE(loss_in_doubt, reason)
};

// mpirun, or its daemon on the rank's host, ended before anything else had gone wrong, or was killed.
struct LauncherLost {
  bool on_this_host = false;
  std::string detail;
  bool from_outside = false;  // No other fault can have caused it.
  MNDIAG_MESSAGE(launcher_lost, on_this_host, detail, from_outside)
};

struct Xid {
  int code = 0;
  MNDIAG_MESSAGE(xid, code)
};

// An Xid in the kernel log of the rank's host, read after the run.
struct LoggedXid {
  int code = 0;
  std::string file;  // In the run folder.
  std::size_t line = 0;
  // Of an NVLink 5 Xid whose error words could be decoded: NVIDIA's action for them, and what they say.
  std::string action;
  std::string detail;
  MNDIAG_MESSAGE(logged_xid, code, file, line, action, detail)
};

// The ranks on its host that NVLink joins it to, and whose memory it still cannot map.
struct NoPeerAccess {
  std::vector<int> ranks;
  MNDIAG_MESSAGE(no_peer_access, ranks)
};

// What has changed since the run began. Each replaces the one before.
struct Health {
  std::string lost;
  std::uint64_t corrected_ecc_errors = 0;
  std::uint64_t uncorrected_ecc_errors = 0;
  std::map<std::string, std::uint64_t> nvlink_errors;
  int nvlinks_lost = 0;
  std::optional<int> max_temperature;
  std::vector<Slowdown> slowdowns;
  double pcie_gigatransfers = 0;  // The highest, once it has been read twice while the GPU was in use.
  std::vector<FabricTrouble> fabric_troubles;
  std::string recovery_action;  // As in DeviceInfo.
  Remedy recovery = Remedy::none;
  int pcie_width = 0;  // The least that two readings in a row showed while the GPU was in use.
  std::optional<std::uint64_t> pcie_replays;
  MNDIAG_MESSAGE(health, lost, corrected_ecc_errors, uncorrected_ecc_errors, nvlink_errors, nvlinks_lost,
                 max_temperature, slowdowns, pcie_gigatransfers, fabric_troubles, recovery_action, recovery,
                 pcie_width, pcie_replays)
  bool operator==(const Health&) const = default;
};

// The means of a GPU's readings since its last such record, while its rank was measuring. Zero is unknown.
struct Sensors {
  int readings = 0;
  double watts = 0;
  double sm_mhz = 0;
  double memory_mhz = 0;
  double celsius = 0;
  MNDIAG_MESSAGE(sensors, readings, watts, sm_mhz, memory_mhz, celsius)

  void add(const Sensors& more) {
    readings += more.readings;
    for (const auto mean : {&Sensors::watts, &Sensors::sm_mhz, &Sensors::memory_mhz, &Sensors::celsius}) {
      if (more.*mean > 0 && more.readings > 0)
        this->*mean += (more.*mean - this->*mean) * (this->*mean > 0 ? 1.0 * more.readings / readings : 1);
    }
  }
};

struct Intruder {
  std::string process;
  MNDIAG_MESSAGE(intruder, process)
};

// The rank takes no part in this launch.
struct SatOut {
  MNDIAG_MESSAGE(sat_out, )
};

// How many of a transfer workload's transfers the rank is an end of. Each gets one Transferred, time
// permitting.
struct Planned {
  std::int64_t ends = 0;
  std::int64_t sent = 0;
  MNDIAG_MESSAGE(planned, ends, sent)
};

// About the whole run if it is a transfer workload's, though filed under the first rank.
struct Waived {
  std::string testcase;
  std::string reason;
  MNDIAG_MESSAGE(waived, testcase, reason)
};

// These launches ended on a transfer between rails that turned out not to be joined, so their errors are no
// faults.
struct RailsAreSeparate {
  std::vector<int> launches;
  MNDIAG_MESSAGE(rails_are_separate, launches)
};

// All that was seen of one test case's transfer from this rank.
struct Transferred {
  Figure figure;  // Its value means something only if the data was verified. Its peer is -1 in a multicast.
  TransferOutcome outcome = TransferOutcome::skipped;
  std::string detail;
  bool alone = false;   // The pair had the fabric to itself, so its rate can be judged.
  bool retest = false;  // It was added to confirm or clear a suspicion.
  bool by_message = false;
  int round = 0;      // Transfers of the same round ran at the same time.
  Name from_adapter;  // As in a Measurement.
  Name to_adapter;
  MNDIAG_MESSAGE(transferred, figure, outcome, detail, alone, retest, by_message, round, from_adapter,
                 to_adapter)
};

// A message of NVIDIA's mnubergemm, filed under the rank that printed it. See mnub_log.hpp.
struct Logged {
  std::string message;
  MNDIAG_MESSAGE(logged, message)
};

// How NVIDIA's mnubergemm ended on this rank.
struct ProgramEnded {
  int code = 0;
  int signal = 0;
  MNDIAG_MESSAGE(program_ended, code, signal)
};

}  // namespace record

using Observation =
    std::variant<record::Started, record::Ready, record::Notice, record::Connected, record::Figure,
                 record::Mismatch, record::PairCheck, record::Error, record::Stall, record::Halted,
                 record::Probe, record::Completed, record::Ended, record::Silent, record::HostLost,
                 record::LauncherLost, record::Xid, record::Health, record::Intruder, record::SatOut,
                 record::Planned, record::Waived, record::Transferred, record::Logged, record::ProgramEnded,
                 record::LoggedXid, record::NoPeerAccess, record::Draining, record::RailsAreSeparate,
                 record::Digest, record::Sensors, record::LossInDoubt>;

struct Record {
  int rank = 0;
  double seconds = 0;  // Since the run began, by the coordinator's clock.
  Observation observed;
  int launch = 0;  // A transfer workload launches again after a fault.
  MNDIAG_MESSAGE(record, rank, seconds, launch, observed)
};

}  // namespace mndiag
