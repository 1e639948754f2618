#pragma once

#include <filesystem>

#include "results/model/faults.hpp"
#include "results/rendering/history_view.hpp"

namespace mndiag::storage {

struct HistoryQuery {
  std::string subject;  // A host, or a GPU's UUID or serial number, in any letter case. Empty for all.
  std::string since;    // A time in UTC. Empty for all.
  int limit = 20;       // On runs, verdicts, findings, diagnoses and the values of a trend.
  std::optional<FaultCode> code;  // Only such findings.
};

// First enters the folders that the history lacks. Creates no state directory. Throws DatabaseError.
rendering::HistoryView look_up_history(const std::filesystem::path& state_dir, const HistoryQuery& query);

}  // namespace mndiag::storage
