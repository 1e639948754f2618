#pragma once

#include <functional>

#include "orchestrator/operations/watch/recovery.hpp"
#include "orchestrator/transport/remote_command.hpp"
#include "results/attribution/rule_set.hpp"
#include "results/watch/job_progress.hpp"

namespace mndiag::watch {

struct WatchRequest {
  std::vector<std::string> logs;
  std::string slurm_job;
  std::vector<std::string> hosts;  // Without a Slurm job, which has its own.
  bool no_agents = false;
  transport::Access access;
  double stall_seconds = 15;
  double interval = 5;
  std::vector<attribution::RuleFile> rule_files;
  std::string progress_pattern;
  Patience patience;
  std::string hook;
  bool keep_going = false;
  bool recover = false;
  RecoveryLimits limits;
  std::string state_dir;
};

struct WatchListener {
  std::function<void(const WatchEvent&)> on_event;
  std::function<void(const std::string&)> on_notice;
};

// Follows the job until it has ended for good, and returns whether it ended without a fault. Throws
// CannotProceed, also when interrupted.
bool watch(const WatchRequest& request, const WatchListener& listener);

}  // namespace mndiag::watch
