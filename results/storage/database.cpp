#include "results/storage/database.hpp"

#include <fmt/format.h>
#include <sqlite3.h>

namespace mndiag::storage {
namespace {

constexpr int lock_patience_milliseconds = 60'000;

SqlValue column_value(sqlite3_stmt* statement, int column) {
  switch (sqlite3_column_type(statement, column)) {
    case SQLITE_NULL: return {};
    case SQLITE_INTEGER: return sqlite3_column_int64(statement, column);
    case SQLITE_FLOAT: return sqlite3_column_double(statement, column);
    default:
      const auto* bytes = static_cast<const char*>(sqlite3_column_blob(statement, column));
      return std::string_view(bytes, sqlite3_column_bytes(statement, column));
  }
}

}  // namespace

std::filesystem::path history_database(const std::filesystem::path& state_dir) {
  return state_dir / "history.db";
}

std::int64_t SqlValue::integer() const {
  const auto* number = std::get_if<std::int64_t>(&value_);
  return number != nullptr ? *number : 0;
}

double SqlValue::real() const {
  const auto* number = std::get_if<double>(&value_);
  return number != nullptr ? *number : static_cast<double>(integer());
}

std::string SqlValue::text() const {
  const auto* text = std::get_if<std::string>(&value_);
  return text != nullptr ? *text : "";
}

void Database::Close::operator()(sqlite3* connection) const noexcept { sqlite3_close_v2(connection); }
void Database::Close::operator()(sqlite3_stmt* statement) const noexcept { sqlite3_finalize(statement); }

// The journal stays SQLite's default: a write-ahead log needs shared memory, which a home on NFS lacks.
Database::Database(std::filesystem::path file, const Schema& schema) : file_(std::move(file)) {
  std::error_code reported_by_open;
  std::filesystem::create_directories(file_.parent_path(), reported_by_open);
  sqlite3* connection = nullptr;
  const int result = sqlite3_open_v2(std::filesystem::absolute(file_).c_str(), &connection,
                                     SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, nullptr);
  connection_.reset(connection);
  check(result);
  sqlite3_busy_timeout(connection, lock_patience_milliseconds);
  run_script("PRAGMA foreign_keys = ON");
  migrate(schema);
}

void Database::migrate(const Schema& schema) {
  if (version_of(schema) == schema.migrations.size()) return;
  transaction([&] {
    run_script(
        "CREATE TABLE IF NOT EXISTS schema_versions (area TEXT PRIMARY KEY, version INTEGER NOT NULL)");
    for (std::size_t step = version_of(schema); step < schema.migrations.size(); ++step)
      run_script(schema.migrations[step]);
    execute("INSERT OR REPLACE INTO schema_versions VALUES (?, ?)", {schema.area, schema.migrations.size()});
  });
}

std::size_t Database::version_of(const Schema& schema) {
  if (query("SELECT 1 FROM sqlite_master WHERE name = 'schema_versions'").empty()) return 0;
  const auto rows = query("SELECT version FROM schema_versions WHERE area = ?", {schema.area});
  const auto found = rows.empty() ? 0 : static_cast<std::size_t>(rows[0][0].integer());
  if (found > schema.migrations.size()) {
    throw DatabaseError(
        fmt::format(
            "{} was written by a newer mndiag: its \"{}\" tables are version {}, and this one knows up to {}",
            file_.string(), schema.area, found, schema.migrations.size()),
        "Use the newer mndiag, or another --state-dir.");
  }
  return found;
}

std::vector<SqlRow> Database::query(const std::string& sql, const SqlRow& parameters) {
  sqlite3_stmt* statement = prepared(sql);
  // A statement that is not reset keeps its lock.
  const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> in_use(statement, sqlite3_reset);
  sqlite3_clear_bindings(statement);
  for (int place = 0; const auto& parameter : parameters) {
    ++place;
    check(std::visit(
        Overloaded{[&](std::monostate) { return sqlite3_bind_null(statement, place); },
                   [&](std::int64_t number) { return sqlite3_bind_int64(statement, place, number); },
                   [&](double number) { return sqlite3_bind_double(statement, place, number); },
                   [&](const std::string& text) {
                     return sqlite3_bind_text64(statement, place, text.data(), text.size(), nullptr,
                                                SQLITE_UTF8);
                   }},
        parameter.value_));
  }
  std::vector<SqlRow> rows;
  int result = SQLITE_OK;
  while ((result = sqlite3_step(statement)) == SQLITE_ROW) {
    SqlRow& row = rows.emplace_back();
    for (int column = 0; column < sqlite3_column_count(statement); ++column)
      row.push_back(column_value(statement, column));
  }
  if (result != SQLITE_DONE) check(result);
  return rows;
}

std::int64_t Database::execute(const std::string& sql, const SqlRow& parameters) {
  query(sql, parameters);
  return sqlite3_changes(connection_.get());
}

std::int64_t Database::last_inserted_id() const { return sqlite3_last_insert_rowid(connection_.get()); }

void Database::transaction(const std::function<void()>& work) {
  if (sqlite3_get_autocommit(connection_.get()) == 0) return work();
  run_script("BEGIN IMMEDIATE");
  try {
    work();
    run_script("COMMIT");
  } catch (...) {
    sqlite3_exec(connection_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
    throw;
  }
}

void Database::run_script(const std::string& script) {
  check(sqlite3_exec(connection_.get(), script.c_str(), nullptr, nullptr, nullptr));
}

sqlite3_stmt* Database::prepared(const std::string& sql) {
  auto& statement = statements_[sql];
  if (!statement) {
    sqlite3_stmt* made = nullptr;
    check(sqlite3_prepare_v2(connection_.get(), sql.c_str(), -1, &made, nullptr));
    statement.reset(made);
  }
  return statement.get();
}

void Database::check(int result) const {
  if (result == SQLITE_OK) return;
  const bool damaged = result == SQLITE_CORRUPT || result == SQLITE_NOTADB;
  const char* next_step =
      "Check that the folder can be written to and has space, or choose another with --state-dir.";
  if (damaged) next_step = "Run 'mndiag history --rebuild'.";
  if (result == SQLITE_BUSY) next_step = "End the program that keeps it locked, and try again.";
  throw DatabaseError(fmt::format("cannot use {}: {}", file_.string(), sqlite3_errmsg(connection_.get())),
                      next_step, damaged);
}

}  // namespace mndiag::storage
