// A repair, as the ledger keeps it and as it is shown.
#pragma once

#include "results/model/failure.hpp"
#include "results/repair/fault.hpp"

namespace mndiag::repair {

MNDIAG_ENUM(RepairPhase,
            proposed,   // Nothing has been done to the host for this action.
            draining,   // And waiting until the host is idle.
            acting,     // The command may have been started, so it never is again.
            verifying,  // The command has ended well.
            resuming,   // The diagnostic has passed.
            done, failed, withdrawn, superseded)

// One action on one host. A step up is another, which follows it.
struct Repair {
  std::string id;
  HostFault fault;               // All of the parts in one.
  std::vector<HostFault> parts;  // The host's faults that it is to cure. The first calls for the remedy.
  Remedy remedy = Remedy::none;
  RepairPhase phase = RepairPhase::proposed;
  std::string reason;   // Why this action; once it is closed, what came of it.
  std::string follows;  // The action that did not help, and left the host drained.
  std::string doubt;    // Why a person must approve it, whatever the policy says.
  std::string approved_by;
  std::string policy;  // The file that it was planned with.
  std::optional<std::string>
      shown_policy;  // Another that it has been shown with since, which an approval means.
  bool idleness_is_hidden =
      false;        // So an approval is also for acting without knowing that the host is idle.
  std::string run;  // The id of the diagnostic that followed it.
  double acted = 0;
  double updated = 0;
  MNDIAG_FIELDS(id, fault, parts, remedy, phase, reason, follows, doubt, approved_by, policy, shown_policy,
                idleness_is_hidden, run, acted, updated)

  [[nodiscard]] std::vector<HostFault> faults() const { return parts.empty() ? std::vector{fault} : parts; }
  [[nodiscard]] bool is_open() const { return phase < RepairPhase::done; }
  [[nodiscard]] bool has_taken_host() const {
    return is_open() && (phase != RepairPhase::proposed || !follows.empty());
  }
};

// The same for the same evidence, host and action, so that a plan can be approved by it.
std::string repair_id(const HostFault& fault, Remedy remedy);

MNDIAG_SPELLED_ENUM(ActionState, '-', planned, needs_approval, blocked, done, failed)

struct RepairAction {
  Repair repair;  // Without an id if it is not, and never will be, in the ledger.
  ActionState state = ActionState::blocked;
  std::string reason;
  std::vector<std::string> command;
  bool lacks_command = false;  // Nothing else keeps it from being approved.
};

struct RepairResult {
  std::vector<RepairAction> actions;  // By host, and in the order of their steps.
  std::optional<Failure> failure;
};

}  // namespace mndiag::repair
