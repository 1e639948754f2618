#pragma once

#include <functional>

#include "orchestrator/transport/remote_command.hpp"
#include "results/checks/fitness.hpp"
#include "results/model/report.hpp"
#include "results/model/topology.hpp"
#include "workloads/catalogue/catalogue.hpp"
#include "workloads/catalogue/parameters.hpp"

namespace mndiag::run {

// Everything that the user asked of one run, validated.
struct RunRequest {
  std::vector<HostChoice> hosts;
  std::string workload;
  Dictionary parameters;
  checks::Expectations expect;
  Criteria criteria;
  Dictionary racks;  // By host, in lower case.
  transport::Access access;
  double startup_seconds = 300;
  double stall_seconds = 15;
  double timeout_seconds = 0;
  std::vector<Drill> drills;
  Dictionary environment;
  Dictionary labels;
  std::string state_dir;     // Empty for the head's default.
  std::string baseline;      // A name, or empty.
  bool is_subgroup = false;  // Of a sweep or an isolation, so its size need not be the baseline's.
  bool allow_root = false;
  std::vector<std::string> notices;
  Dictionary tuning;  // Parameters that only NVIDIA's mnubergemm knows.
  Topology topology;
  bool discovers_topology = false;
  MNDIAG_FIELDS(hosts, workload, parameters, expect, criteria, racks, access, startup_seconds, stall_seconds,
                timeout_seconds, drills, environment, labels, state_dir, baseline, is_subgroup, allow_root,
                notices, tuning, topology, discovers_topology)

  [[nodiscard]] bool has_map() const { return discovers_topology || !topology.empty(); }
};

inline double default_timeout(const RunRequest& request) {
  return catalogue::Parameters(request.workload, request.parameters).real("time_to_run") +
         request.startup_seconds + catalogue::traits_of(request.workload).overtime_seconds + 60;
}

struct Progress {
  std::string step;
  std::optional<double> fraction;
  std::optional<double> seconds_left;
  MNDIAG_MESSAGE(progress, step, fraction, seconds_left)
};

// Called many times a second.
using OnProgress = std::function<void(const Progress&)>;

}  // namespace mndiag::run
