#include "results/storage/diagnoses.hpp"

#include "results/model/text.hpp"

namespace mndiag::storage {

const Schema& diagnoses_schema() {
  static const Schema schema{"diagnoses", {R"(
    CREATE TABLE diagnoses (
      job TEXT NOT NULL, host TEXT NOT NULL COLLATE NOCASE, time TEXT NOT NULL, responsible INTEGER NOT NULL,
      domain TEXT NOT NULL, rule TEXT, xid INTEGER, device TEXT, summary TEXT NOT NULL,
      PRIMARY KEY (job, host));
    CREATE INDEX diagnoses_by_host ON diagnoses (host, time);)"}};
  return schema;
}

void record_diagnosis(const std::filesystem::path& state_dir, const std::string& job,
                      const attribution::Attribution& attribution) {
  const auto file = history_database(state_dir);
  std::error_code unreadable;
  if (attribution.nodes.empty() && attribution.suspects.empty() && !std::filesystem::exists(file, unreadable))
    return;
  const attribution::RootCause cause = attribution.root_cause.value_or(attribution::RootCause{});
  const std::string time =
      cause.time.value_or(attribution.attempt.ended.value_or(utc_text(std::chrono::system_clock::now())));
  Database database(file, diagnoses_schema());
  const auto enter = [&](const std::string& host, bool responsible) {
    database.execute("INSERT OR IGNORE INTO diagnoses VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                     {job, host, time, responsible, name_of(attribution.domain), cause.rule, cause.xid,
                      cause.host == host ? cause.device : std::nullopt, attribution.summary});
  };
  database.transaction([&] {
    database.execute("DELETE FROM diagnoses WHERE job = ?", {job});
    for (const auto& host : attribution.nodes) enter(host, true);
    for (const auto& host : attribution.suspects) enter(host, false);
  });
}

}  // namespace mndiag::storage
