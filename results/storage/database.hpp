// SQLite, for processes that share one file and may be killed at any moment.
#pragma once

#include <concepts>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "results/model/failure.hpp"

struct sqlite3;
struct sqlite3_stmt;

namespace mndiag::storage {

// STATE/history.db.
std::filesystem::path history_database(const std::filesystem::path& state_dir);

// The tables of one part of mndiag. Several areas share a file, each with a version of its own.
struct Schema {
  std::string area;
  // Script N takes the area from version N to N + 1. One that has been released is never changed.
  std::vector<std::string> migrations;
};

// A parameter or a column.
class SqlValue {
 public:
  SqlValue() = default;
  // NOLINTBEGIN(google-explicit-constructor): parameters are written as plain lists.
  SqlValue(std::integral auto number) : value_(static_cast<std::int64_t>(number)) {}
  SqlValue(double number) : value_(number) {}
  SqlValue(std::string text) : value_(std::move(text)) {}
  SqlValue(std::string_view text) : value_(std::string(text)) {}
  SqlValue(const char* text) : value_(std::string(text)) {}
  template <class T>
  SqlValue(const std::optional<T>& value) : SqlValue(value ? SqlValue(*value) : SqlValue()) {}
  // NOLINTEND(google-explicit-constructor)

  [[nodiscard]] bool is_null() const { return value_.index() == 0; }
  // Null, and a value of the wrong kind, give zero or an empty text.
  [[nodiscard]] std::int64_t integer() const;
  [[nodiscard]] double real() const;
  [[nodiscard]] std::string text() const;

 private:
  friend class Database;
  std::variant<std::monostate, std::int64_t, double, std::string> value_;
};
using SqlRow = std::vector<SqlValue>;

// A rendering failure that names the file.
class DatabaseError : public CannotProceed {
 public:
  DatabaseError(std::string message, std::string next_step, bool damaged = false)
      : CannotProceed(Stage::rendering, std::move(message), std::move(next_step)), damaged_(damaged) {}
  // The file is not a sound database, as opposed to being locked, full or too new.
  [[nodiscard]] bool damaged() const { return damaged_; }

 private:
  bool damaged_;
};

// One connection, for one thread. Everything throws DatabaseError, and waits a minute at most for other
// writers. A change is on the disk when its call, or its transaction, returns.
class Database {
 public:
  // Creates the file and its folder if need be, and brings the area up to date. Refuses an area that a newer
  // mndiag has written.
  Database(std::filesystem::path file, const Schema& schema);

  // For a further area in the same file.
  void migrate(const Schema& schema);

  // One statement, with ? for each parameter.
  std::vector<SqlRow> query(const std::string& sql, const SqlRow& parameters = {});
  // Returns how many rows were changed.
  std::int64_t execute(const std::string& sql, const SqlRow& parameters = {});
  [[nodiscard]] std::int64_t last_inserted_id() const;

  // All of `work` or, if it throws, none. No other writer runs meanwhile, so what it reads stays true. One
  // that is begun inside another is part of it.
  void transaction(const std::function<void()>& work);

 private:
  struct Close {
    void operator()(sqlite3* connection) const noexcept;
    void operator()(sqlite3_stmt* statement) const noexcept;
  };

  void check(int result) const;
  void run_script(const std::string& script);
  sqlite3_stmt* prepared(const std::string& sql);
  std::size_t version_of(const Schema& schema);

  std::filesystem::path file_;
  std::unique_ptr<sqlite3, Close> connection_;
  std::map<std::string, std::unique_ptr<sqlite3_stmt, Close>> statements_;
};

}  // namespace mndiag::storage
