// Gathers evidence from the hosts, through their agents.
#pragma once

#include "orchestrator/operations/attribute/attribute.hpp"
#include "orchestrator/operations/attribute/collected_logs.hpp"

namespace mndiag::attribution {

struct CollectionPlan {
  std::vector<std::string> hosts;
  transport::Access access;
  double stall_seconds = 15;
  SnapshotQuestion question;
  // A process that started after this, by the head's clock, is another job's.
  std::optional<double> started_by;
};

struct Collected {
  std::vector<HostProcesses> first_look;
  std::vector<HostProcesses> second_look;  // Some seconds later.
  std::vector<Problem> unreached;
};

// A host that does not answer, or does so in part, is recorded as unreadable. Throws after an interruption.
Collected collect_from_hosts(const CollectionPlan& plan, CollectedLogs& store,
                             const run::OnProgress& on_progress);

}  // namespace mndiag::attribution
