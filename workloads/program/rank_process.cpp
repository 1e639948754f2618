#include "workloads/program/rank_process.hpp"

#include <algorithm>

#include "workloads/checks/paths.hpp"
#include "workloads/compute/compute.hpp"
#include "workloads/device/error.hpp"
#include "workloads/hostcopy/hostcopy.hpp"
#include "workloads/memory/memory.hpp"
#include "workloads/mnubergemm/mnubergemm.hpp"
#include "workloads/nccl/nccl.hpp"
#include "workloads/transfers/transfers.hpp"

namespace mndiag::workload {
namespace {

record::Completed run_workload(Rank& rank) {
  static const std::map<std::string, record::Completed (*)(Rank&)> by_name{{"mnubergemm", run_mnubergemm},
                                                                           {"mnnvbandwidth", run_transfers},
                                                                           {"nvloom", run_transfers},
                                                                           {"fabric", run_transfers},
                                                                           {"nccl", run_nccl},
                                                                           {"memory", run_memory},
                                                                           {"compute", run_compute},
                                                                           {"hostcopy", run_hostcopy}};
  return by_name.at(rank.assignment().workload)(rank);
}

// Found here, a missing IMEX channel is traced to its host. NCCL would only fail, or fall back, on every
// host.
void require_fabric(Rank& rank) {
  if (!rank.assignment().device().needs_fabric) return;
  if (const auto error = why_fabric_fails(rank.device())) throw DeviceError(ErrorSource::fabric, *error);
}

// The workloads go round such a peer, which must not pass unnoticed.
void report_unmappable_peers(Rank& rank) {
  record::NoPeerAccess lack;
  const auto& peers = rank.assignment().device().nvlink_peers;
  for (const Seat& seat : rank.assignment().host_devices) {
    if (!seat.sits_out && std::ranges::count(peers, seat.rank) > 0 && !rank.device().can_map(seat.uuid))
      lack.ranks.push_back(seat.rank);
  }
  if (!lack.ranks.empty()) rank.report(lack);
}

record::Error error_record(const DeviceError& error, const RankState& state) {
  return {error.source(), error.what(), error.context_lost(), state.phase, state.peer};
}

}  // namespace

void RankProcess::open_device() {
  device_ = back_end_.open_device(rank_.assignment());
  rank_.attach(*device_);
  if (const auto kind = rank_.assignment().device().drill) {
    drill_.emplace(*device_, *kind);
    rank_.when_measuring([this] { drill_->begin(); });
  }
}

bool RankProcess::work(const std::function<void()>& start_mpi) {
  if (rank_.assignment().device().sits_out) {
    start_mpi();
    rank_.report(record::SatOut{});
    return true;
  }
  try {
    open_device();
    start_mpi();
    rank_.enter_phase(warm_up_phase);
    require_fabric(rank_);
    report_unmappable_peers(rank_);
    probe_.emplace(rank_);
    const record::Completed completed = run_workload(rank_);
    rank_.watch().disarm();
    rank_.report(completed);
    return true;
  } catch (const Halted&) {
    // The cause has been reported, here or by another rank.
  } catch (const WrongData& error) {
    rank_.report(record::Mismatch{error.activity, true, error.what()});
  } catch (const DeviceError& error) {
    context_lost_ = error.context_lost();
    rank_.report(error_record(error, rank_.watch().state()));
  } catch (const std::bad_alloc&) {
    rank_.report(
        error_record({ErrorSource::prerequisite, "the host is out of memory"}, rank_.watch().state()));
  } catch (const std::exception& error) {
    rank_.report(error_record({ErrorSource::software, error.what()}, rank_.watch().state()));
  }
  rank_.halt();
  probe_after_halt();
  return false;
}

void RankProcess::probe_after_halt() {
  Seconds time_limit(2.5);  // The coordinator waits for three.
  if (probe_ && !context_lost_) {
    const double draining =
        std::min(device_->properties().time_to_abort.count() * static_cast<double>(rank_.abandoned()),
                 record::Draining::longest_seconds);
    if (draining > 0) rank_.report(record::Draining{draining});
    time_limit += Seconds(draining);
  }
  try {
    rank_.report(probe_ && !context_lost_ ? probe_->run(time_limit)
                                          : record::Probe{ProbeOutcome::unavailable, ""});
  } catch (const DeviceError& error) {
    rank_.report(error_record(error, rank_.watch().state()));
    rank_.report(record::Probe{ProbeOutcome::unavailable, error.what()});
  }
}

void RankProcess::probe_in_fresh_process() {
  try {
    open_device();
    rank_.report(probe_.emplace(rank_).run(std::chrono::hours(1)));  // The coordinator sets the limit.
  } catch (const WrongData& error) {
    rank_.report(record::Probe{ProbeOutcome::wrong_data, error.what()});
  } catch (const DeviceError& error) {
    const bool tells =
        error.source() != ErrorSource::software && error.source() != ErrorSource::foreign_process;
    rank_.report(record::Probe{tells ? ProbeOutcome::error : ProbeOutcome::unavailable, error.what()});
  }
}

}  // namespace mndiag::workload
