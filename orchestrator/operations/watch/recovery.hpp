// What --recover does about an event.
#pragma once

#include <set>

#include "orchestrator/slurm/jobs.hpp"
#include "results/watch/event.hpp"

namespace mndiag::watch {

struct RecoveryLimits {
  int max_attempts = 3;  // Counted as Slurm counts the job's restarts, so that it outlasts a watch.
  int max_drain = 4;
  double hang_wait = 600;
};

// What the watch knows beside the event.
struct RecoveryContext {
  std::chrono::system_clock::time_point watch_began;
  std::set<int> slow_before;  // The ranks for whose slowness an earlier attempt was given up.
};

struct RecoveryPlan {
  std::vector<std::string> drain;
  bool requeue = false;
  std::string reason;  // For whatever is left undone.
};

// `job` is as of now, which may be after the event's attempt.
RecoveryPlan plan_recovery(const WatchEvent& event, const slurm::SlurmJob& job, const RecoveryLimits& limits,
                           const RecoveryContext& context);

// Why the event's nodes are drained, as sinfo shows it after mndiag's prefix.
std::string drain_reason(const WatchEvent& event);

// Returns the `recovery` event. What Slurm refuses is in it, and is not thrown.
WatchEvent recover(const WatchEvent& cause, const std::string& job_address, const RecoveryLimits& limits,
                   const RecoveryContext& context);

}  // namespace mndiag::watch
