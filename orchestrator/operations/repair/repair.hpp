#pragma once

#include "orchestrator/operations/repair/ledger.hpp"
#include "orchestrator/operations/repair/verification.hpp"
#include "results/repair/fault_input.hpp"

namespace mndiag::repair {

struct RepairRequest {
  std::optional<RepairEvidence> evidence;  // Without it, the ledger's open repairs are meant.
  std::optional<RepairPolicy> policy;      // Without it, a repair in the ledger keeps the one that it had.
  std::vector<std::string> approved;       // Ids. Only these are carried out then.
  std::vector<std::string> cancelled;
  bool apply = false;
  std::filesystem::path state_dir;
  MakeRunRequest make_run_request;
  std::function<void(const std::string&)> on_step;  // Called from several threads, one at a time.
};

// Plans, and if asked carries out, the repairs of all hosts at once. Throws CannotProceed only before any
// host is touched.
RepairResult repair(const RepairRequest& request);

}  // namespace mndiag::repair
