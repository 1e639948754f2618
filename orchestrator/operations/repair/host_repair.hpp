#pragma once

#include "orchestrator/operations/repair/host_use.hpp"
#include "orchestrator/operations/repair/repair.hpp"
#include "results/repair/planner.hpp"

namespace mndiag::repair {

// Takes one host through drain, wait, action, diagnostic and resume, and up the ladder for as long as the
// policy allows. It goes on from whatever phase the repair is in. The caller must hold the host's lock.
class HostRepair {
 public:
  HostRepair(Repair repair, const RepairSite& site, const RepairRequest& request);

  // The actions that it took, and the one at which it had to stop. It does not throw.
  RepairResult carry_out();

 private:
  void advance();
  void take_host();
  void act();
  void recover_from_acting();
  void verify();
  void release_host();
  void escalate(const std::string& outcome, const std::string& doubt);
  void ask_to_act_unseen(const std::string& why);

  void drain(std::string_view purpose);
  [[nodiscard]] bool must_stay_drained();
  [[nodiscard]] HostUse use() const;
  [[nodiscard]] bool has_jobs() const;
  void record(RepairPhase phase, const std::string& step);
  void close(RepairPhase phase, const std::string& outcome);
  // Leaves the repair open, for a later mndiag.
  void pause(const std::string& why);
  [[nodiscard]] RepairAction current_action();
  [[nodiscard]] SiteCommand command() const;

  Repair repair_;
  const RepairSite& site_;
  const RepairRequest& request_;
  std::optional<RepairLedger> ledger_;
  RepairResult result_;
  bool stopped_ = false;
};

// Where a repair's command writes its output.
std::filesystem::path repair_log(const std::filesystem::path& state_dir, const std::string& id);

}  // namespace mndiag::repair
