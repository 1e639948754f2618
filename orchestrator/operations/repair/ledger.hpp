// The record of repairs, in the history database. Each step is on the disk before it is taken.
#pragma once

#include "results/repair/repair_record.hpp"
#include "results/storage/database.hpp"

namespace mndiag::repair {

// For one thread. Throws DatabaseError. Lists are oldest first.
class RepairLedger {
 public:
  explicit RepairLedger(const std::filesystem::path& state_dir);

  std::optional<Repair> find(const std::string& id);
  std::vector<Repair> of_host(const std::string& host);
  std::vector<Repair> open_repairs();

  // Stores the repair as it now is, and appends `step` to its record.
  void record(Repair& repair, RepairPhase phase, const std::string& step);
  void transaction(const std::function<void()>& work) { database_.transaction(work); }

 private:
  std::vector<Repair> where(const std::string& condition, const storage::SqlRow& parameters);

  storage::Database database_;
};

}  // namespace mndiag::repair
