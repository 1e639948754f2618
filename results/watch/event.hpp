#pragma once

#include "results/attribution/attribution.hpp"

namespace mndiag::watch {

MNDIAG_ENUM(WatchEventKind, crash, hang, straggler, completed, resumed, recovery)

struct RecoveryOutcome {
  std::vector<std::string> drained;
  bool requeued = false;
  std::vector<std::string> errors;
  MNDIAG_FIELDS(drained, requeued, errors)
};

// mndiag-watch(1) describes the members.
struct WatchEvent {
  WatchEventKind event = WatchEventKind::completed;
  std::string time;
  std::vector<std::string> nodes;
  std::vector<int> ranks;
  std::string message;
  bool confirmed = false;  // Whether it is certain enough to act on.
  std::optional<std::int64_t> last_step;
  std::optional<std::string> job;
  int restarts = 0;
  std::optional<std::string> state;
  std::optional<RecoveryOutcome> recovery;
  MNDIAG_FIELDS(event, time, nodes, ranks, message, confirmed, last_step, job, restarts, state, recovery)

  std::optional<attribution::Attribution> attribution;
  bool saw_cause = false;  // The root cause showed while the watch looked on, so it is of the present.
};

// One line of JSON, with its end.
std::string event_line(const WatchEvent& event);

// Whether the cause lies in the cluster, and not in the job, with its owner, or nobody knows where.
bool blames_the_cluster(const attribution::Attribution& attribution);

}  // namespace mndiag::watch
