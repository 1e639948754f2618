// The result of a run. Every output is a rendering of this.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "results/model/failure.hpp"
#include "results/model/finding.hpp"
#include "results/model/inventory.hpp"
#include "results/model/name.hpp"
#include "results/model/topology.hpp"

namespace mndiag {

// A large run has millions.
struct Measurement {
  Name testcase;
  Name from;
  Name to;  // Empty for a figure of one device.
  Path path = Path::unknown;
  std::uint64_t bytes = 0;
  Name statistic;
  double value = 0;
  Name unit;
  bool outlier = false;  // A slow finding explains it.
  Name from_adapter;     // Several are joined by '+'. Empty where they are not recorded.
  Name to_adapter;
  MNDIAG_FIELDS(testcase, from, to, path, bytes, statistic, value, unit, outlier, from_adapter, to_adapter)
};

struct FailedTransfer {
  std::string testcase;
  std::string from;
  std::string to;  // Empty for a multicast.
  std::string outcome;
  std::string detail;
  MNDIAG_FIELDS(testcase, from, to, outcome, detail)
};

struct Waiver {
  std::string testcase;
  std::string reason;
  MNDIAG_FIELDS(testcase, reason)
};

struct Coverage {
  std::int64_t planned = 0;
  std::int64_t measured = 0;
  std::vector<Waiver> waived;
  MNDIAG_FIELDS(planned, measured, waived)
};

struct DeviceReport {
  DeviceInfo info;
  std::optional<Status> status;
  bool suspect = false;
  std::string reason;  // Why it did not pass.
  MNDIAG_FIELDS(info, status, suspect, reason)
};

struct HostReport {
  std::string name;
  std::optional<Status> status;
  bool suspect = false;
  std::string version;
  std::string driver_version;
  std::string rack;
  Dictionary libraries;
  std::vector<DeviceReport> devices;
  std::vector<std::string> active_ports;  // Of RDMA adapters.
  std::string nccl_socket_ifname;
  MNDIAG_FIELDS(name, status, suspect, version, driver_version, rack, libraries, devices, active_ports,
                nccl_socket_ifname)
};

struct Drill {
  DrillKind kind = DrillKind::crash;
  std::string host;
  std::optional<int> device;  // The host's first, if none is named.
  MNDIAG_FIELDS(kind, host, device)
};

struct RunInfo {
  std::string id;
  std::string dir;
  std::string workload = "mnubergemm";
  Backend backend = Backend::cuda;
  std::string user;
  unsigned uid = 0;
  std::string started;
  std::string ended;
  Dictionary parameters;
  std::vector<Drill> drills;
  Dictionary labels;
  Dictionary environment;
  MNDIAG_FIELDS(id, dir, workload, backend, user, uid, started, ended, parameters, drills, labels,
                environment)
};

// How long a run was in one of its stages, over all its launches.
struct StageTime {
  std::string stage;
  double seconds = 0;
  MNDIAG_FIELDS(stage, seconds)
};

// What a result said before it could not be saved.
struct Verdict {
  struct Entity {
    int entity_id = 0;
    Status status = Status::Skip;
    bool suspect = false;
    std::string reason;
    MNDIAG_FIELDS(entity_id, status, suspect, reason)
  };
  struct Host {
    std::string hostname;
    Status status = Status::Skip;
    bool suspect = false;
    std::vector<Entity> entities;
    MNDIAG_FIELDS(hostname, status, suspect, entities)
  };

  Status status = Status::Skip;
  std::vector<Host> hosts;
  MNDIAG_FIELDS(status, hosts)
};

struct Report {
  RunInfo run;
  std::optional<Status> status;  // Absent exactly when there is a failure.
  std::optional<Failure> failure;
  std::vector<Finding> findings;
  std::vector<std::string> notices;
  Coverage coverage;
  std::vector<Measurement> measurements;
  std::vector<FailedTransfer> failed_transfers;
  std::vector<HostReport> hosts;
  std::vector<StageTime> timings;
  std::optional<Verdict> verdict;  // Only with a rendering failure.
  Topology topology;
  MNDIAG_FIELDS(run, status, failure, findings, notices, coverage, measurements, failed_transfers, hosts,
                timings, verdict, topology)

  // Withdraws every verdict, and keeps what was found and measured.
  void set_failure(Failure cause);

  // The same, but the verdicts move to `verdict`. An earlier failure stays, and this one becomes a notice.
  void set_unsaved(Failure cause);

  // As it was before that.
  [[nodiscard]] Report as_judged() const;
  // Adds a finding that has been located. An error fails its devices or makes them suspects; without any, its
  // hosts'.
  void enter(Finding finding);

  // Gives the findings of devices and links those of their devices, where they are known.
  void name_serial_numbers();
};

// Fail if any is; otherwise Skip if any is; otherwise Pass.
constexpr Status worst(Status a, Status b) {
  if (a == Status::Fail || b == Status::Fail) return Status::Fail;
  return a == Status::Skip ? a : b;
}

// 0 for any verdict, unless `strict`.
int exit_status(std::optional<Status> status, const std::optional<Failure>& failure, bool strict);

}  // namespace mndiag
