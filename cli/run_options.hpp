#pragma once

#include "cli/command.hpp"
#include "orchestrator/run/request.hpp"

namespace mndiag::cli {

// The value of --backend. Throws a usage failure.
Backend parse_backend(const std::string& text);

// --topology, and whether its value asks for the map to be discovered.
void declare_topology(Options& options, std::string& value);
bool is_automatic(const std::string& topology);

// For a dry run, which has only the names to go by.
void note_hosts_off_the_map(run::RunRequest& request);

// The options that say which hosts to reach, and how.
struct HostOptions {
  std::vector<std::string> host_lists;
  std::string transport = "auto";
  std::string ssh_command;
  std::string remote_prefix;
  kubernetes::PodSettings pods;
  std::string pod_template;
  std::string node_selector;
  bool may_use_pods = false;  // A command that looks at others' work could not get their GPUs.
  double stall_timeout = 15;
  bool may_be_empty = false;  // The command has another source of hosts.

  void declare(Options& options);
  // All but --hostList.
  void declare_access(Options& options);
  void declare_with_pods(Options& options);
  [[nodiscard]] bool names_hosts() const {
    return !host_lists.empty() || (!node_selector.empty() && uses_kubernetes());
  }
  [[nodiscard]] bool uses_kubernetes() const;
  // These throw a usage failure, or that of kubectl.
  [[nodiscard]] HostList hosts() const;
  [[nodiscard]] transport::Access access() const;
};

// The options that describe a run.
struct RunOptions {
  HostOptions reach;
  std::string workload = "mnubergemm";
  std::vector<std::string> parameters;
  std::string backend = "cuda";
  double startup_timeout = 300;
  double timeout = 0;
  int expect_gpus = 0;
  bool allow_mixed = false;
  std::vector<std::string> ignored_processes;
  bool allow_root = false;
  std::vector<std::string> drills;
  std::vector<std::string> environment;
  std::vector<std::string> labels;
  std::string state_dir;
  bool fail_slow = false;
  std::vector<std::string> min_bandwidths;
  std::string baseline;
  std::string required_path;
  std::string rack_file;
  std::string topology;
  std::vector<std::string> rails;
  std::vector<std::string> tolerated;
  std::vector<std::string> fail_on;
  std::string model_file;
  bool may_qualify = false;  // The workload may be a qualification.

  void declare(Options& options);
  // Only --tolerate, --fail-on and --models.
  void declare_severities(Options& options);
  // Throws a usage failure.
  [[nodiscard]] run::RunRequest request() const;
};

}  // namespace mndiag::cli
