#pragma once

#include "orchestrator/run/fleet.hpp"
#include "orchestrator/run/request.hpp"
#include "results/storage/run_folder.hpp"

namespace mndiag {

struct LoggedXid {
  std::string host;
  std::string pci_address;  // As the driver writes it: 0000:3b:00.
  int code = 0;
  std::string file;  // In the run folder.
  std::size_t line = 0;
};

// What the hosts' logs say about a failed run.
struct HostEvidence {
  std::vector<LoggedXid> xids;  // Each host's in order of time.
  std::vector<std::string> notices;
};

// After a Fail, while the agents are still there. It waits for those that are alive, up to 30 s.
HostEvidence gather_host_evidence(Fleet& fleet, RunFolder& folder, const Report& report);

// Gives each error the Xid that its GPU logged. It changes no verdict.
void add_host_evidence(const HostEvidence& evidence, Report& report);

}  // namespace mndiag
