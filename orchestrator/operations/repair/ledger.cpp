#include "orchestrator/operations/repair/ledger.hpp"

#include <fmt/format.h>

#include "results/model/json.hpp"
#include "results/model/text.hpp"

namespace mndiag::repair {
namespace {

const storage::Schema& repairs_schema() {
  static const storage::Schema schema{
      "repairs",
      {R"(
    CREATE TABLE repairs (id TEXT PRIMARY KEY, host TEXT NOT NULL, action TEXT NOT NULL, phase TEXT NOT NULL,
                          is_open INTEGER NOT NULL, repair TEXT NOT NULL);
    CREATE INDEX repairs_by_host ON repairs (host);
    CREATE INDEX repairs_by_openness ON repairs (is_open);
    CREATE TABLE repair_steps (repair TEXT NOT NULL, time TEXT NOT NULL, phase TEXT NOT NULL, step TEXT NOT NULL);
  )",
       "-- Version 2: a stored repair names its faults' codes, and spells actions with dashes."}};
  return schema;
}

}  // namespace

RepairLedger::RepairLedger(const std::filesystem::path& state_dir)
    : database_(storage::history_database(state_dir), repairs_schema()) {}

std::vector<Repair> RepairLedger::where(const std::string& condition, const storage::SqlRow& parameters) {
  std::vector<Repair> repairs;
  for (const auto& row :
       database_.query("SELECT repair, id FROM repairs WHERE " + condition + " ORDER BY rowid", parameters)) {
    try {
      repairs.push_back(decode<Repair>(row[0].text()));
    } catch (const MalformedData& error) {
      throw storage::DatabaseError(
          fmt::format("the ledger's repair {} is unreadable: {}", quote(row[1].text()), error.what()),
          "Restore the history database, or use the mndiag that wrote it.");
    }
  }
  return repairs;
}

std::optional<Repair> RepairLedger::find(const std::string& id) {
  const auto found = where("id = ?", {id});
  return found.empty() ? std::nullopt : std::optional(found.front());
}

std::vector<Repair> RepairLedger::of_host(const std::string& host) {
  return where("host = ?", {lower_case(host)});
}

std::vector<Repair> RepairLedger::open_repairs() { return where("is_open = ?", {1}); }

void RepairLedger::record(Repair& repair, RepairPhase phase, const std::string& step) {
  repair.phase = phase;
  repair.updated = seconds_since_1970();
  database_.transaction([&] {
    database_.execute(
        "INSERT INTO repairs VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (id) DO UPDATE "
        "SET phase = excluded.phase, is_open = excluded.is_open, repair = excluded.repair",
        {repair.id, lower_case(repair.fault.host), remedy_word(repair.remedy), name_of(phase),
         repair.is_open(), encode(repair)});
    database_.execute("INSERT INTO repair_steps VALUES (?, ?, ?, ?)",
                      {repair.id, utc_text(std::chrono::system_clock::now()), name_of(phase), step});
  });
}

}  // namespace mndiag::repair
