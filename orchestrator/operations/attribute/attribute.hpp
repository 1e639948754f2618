// From a job's logs, and what its hosts and Slurm know, to its root cause.
#pragma once

#include "orchestrator/run/request.hpp"
#include "results/attribution/analysis.hpp"
#include "results/model/host_snapshot.hpp"
#include "results/topology/map_files.hpp"

namespace mndiag::attribution {

struct AttributeRequest {
  std::vector<std::string> paths;  // On this machine. They are streamed, since they may be huge.
  std::vector<std::string> hosts;  // To collect from. Empty for the Slurm job's, or for none.
  std::string slurm_job;
  std::optional<UserTime> since;
  std::optional<UserTime> until;
  std::vector<RuleFile> rules;
  transport::Access access;
  double stall_seconds = 15;
  double hang_seconds = 600;  // A running job whose output is silent for so long is hung.
  std::string save_dir;       // Where to keep what was collected; empty for nowhere.
  bool record = false;
  std::string state_dir;
  std::optional<topology::MapFile> map_file;
  bool discovers_topology = false;
  std::vector<std::string> dump_prefixes;
  MNDIAG_FIELDS(paths, hosts, slurm_job, since, until, rules, access, stall_seconds, hang_seconds, save_dir,
                record, state_dir, dump_prefixes)
};

struct HostProcesses {
  std::string host;
  std::vector<JobProcess> processes;
  MNDIAG_FIELDS(host, processes)
};

struct AttributeResult {
  Attribution attribution;
  std::vector<HostProcesses> snapshot;  // The hosts on which the job still has processes.
  MNDIAG_FIELDS(attribution, snapshot)
};

// It changes nothing on the hosts, except that a hung job is asked for its dumps. Throws CannotProceed,
// though not for an input or a host that cannot be read while others can.
AttributeResult attribute(const AttributeRequest& request, const run::OnProgress& on_progress);

}  // namespace mndiag::attribution
