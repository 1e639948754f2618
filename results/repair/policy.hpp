// What the operator allows, and how it is done. mndiag-repair(1) describes the file.
#pragma once

#include <map>

#include "results/repair/fault.hpp"

namespace mndiag::repair {

struct SiteCommand {
  std::vector<std::string> arguments;  // With placeholders.
  double timeout = 15 * 60;
  double settle = 0;
};

// Times are in seconds.
struct RepairLimits {
  double max_evidence_age = 24 * 3600;
  double cool_down = 30 * 60;
  double memory = 7 * 24 * 3600;
  double idle_timeout = 2 * 3600;
  double return_timeout = 15 * 60;
  double max_fleet_percent = 10;
  std::size_t fleet_size = 0;  // Zero to find out.
};

struct DiagnosticPolicy {
  std::string run = "mnubergemm";
  std::string level;  // Of a qualification.
  std::string fabric_run;
  std::optional<Backend> backend;
  double duration = 5 * 60;
  std::vector<std::string> arguments;
  std::optional<std::vector<std::string>> peers;
};

MNDIAG_ENUM(Scheduler, slurm, kubernetes, none)

struct RepairPolicy {
  std::string path;                    // Empty for the policy that allows nothing.
  std::optional<Scheduler> scheduler;  // Empty for Slurm wherever it is configured.
  // The heaviest action that needs no approval.
  std::map<FaultSource, Remedy> automatic_by_source;
  std::map<int, Remedy> automatic_by_xid;
  std::map<Remedy, SiteCommand> commands;
  RepairLimits limits;
  DiagnosticPolicy diagnostic;

  [[nodiscard]] bool allows(Remedy remedy, const FaultKind& kind) const;
};

// These throw a usage failure that names the line. An unknown key is one, since a misspelt limit would not
// hold.
RepairPolicy read_repair_policy(const std::string& path);
RepairPolicy parse_repair_policy(std::string_view text, const std::string& path);

}  // namespace mndiag::repair
