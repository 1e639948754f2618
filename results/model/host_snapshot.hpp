// The question that gathers a host's logs, counters and process states. It changes nothing on the host.
#pragma once

#include "results/model/inventory.hpp"

namespace mndiag {

struct HostLog {
  // kernel, journal, syslog, fabricmanager or imex; or, for the host's present state, ports or imex-channels.
  std::string name;
  // Whole lines. Those of a log begin as "2026-01-31T02:00:00.000000+01:00 HOST kernel: ", by the host's
  // clock.
  std::string text;
  MNDIAG_FIELDS(name, text)
};

// A process that has a rank in its environment, or belongs to the job that was asked about.
struct JobProcess {
  int pid = 0;
  int parent = 0;
  std::string name;
  std::string user;
  std::string state;        // As in ps: R, S, D (in the kernel), T or t (stopped), Z.
  std::optional<int> rank;  // From RANK, or else Open MPI's, PMI's or Slurm's variable. Children inherit it.
  std::string slurm_job;
  double started = 0;
  double cpu_seconds = 0;
  std::string waits_in;  // The kernel function, if the kernel tells.
  MNDIAG_FIELDS(pid, parent, name, user, state, rank, slurm_job, started, cpu_seconds, waits_in)
};

struct HostSnapshot {
  std::string hostname;
  double now = 0;  // Times are seconds since 1970, by the host's clock.
  double booted = 0;
  int utc_offset = 0;  // In seconds, east of Greenwich.
  std::vector<std::string> addresses;
  std::vector<HostLog> logs;  // Only those with something in them.
  std::vector<JobProcess> processes;
  std::vector<DeviceInfo> gpus;   // Empty without a driver.
  std::vector<std::string> gaps;  // What could not be read, or was cut short, and why.
  Dictionary cursor;              // For the next question.
  MNDIAG_FIELDS(hostname, now, booted, utc_offset, addresses, logs, processes, gpus, gaps, cursor)
};

struct SnapshotQuestion {
  using Answer = HostSnapshot;

  bool logs = true;
  // The window of the logs, by the asker's clock. The host widens it by what its own is off.
  double asked = 0;  // The asker's present time; zero to trust the host's clock.
  double since = 0;
  std::optional<double> until;
  bool earlier_xids = false;  // Also the driver's messages between the boot and `since`.
  // Where a log is too long, lines with one of these are kept before others.
  std::vector<std::string> keywords;

  // For polling: give each answer's cursor to the next question, which then gets only the lines that are new,
  // also across a rotation. `since` applies to a log that the cursor does not know.
  bool follow = false;
  Dictionary cursor;

  bool counters = false;  // The state and counters of the RDMA ports, and the IMEX channels.
  bool gpus = false;
  bool processes = false;
  std::string slurm_job;  // If not empty, only this job's processes.

  double seconds = 10;  // What takes longer becomes a gap.
  MNDIAG_MESSAGE(snapshot, logs, asked, since, until, earlier_xids, keywords, follow, cursor, counters, gpus,
                 processes, slurm_job, seconds)
};

}  // namespace mndiag
