// sacct's output.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "results/logs/stamp.hpp"

namespace mndiag::attribution {

struct JobRow {
  std::string job;
  std::string step;   // Empty for the job itself.
  std::string state;  // In full, and without "by 1000".
  Stamp start;
  Stamp end;
  std::string unread_time;  // A start or an end in a form that is unknown or ambiguous.
  std::optional<double> elapsed_s;
  std::string nodes;  // A pattern. Empty if the column is missing or cut short.
  std::string failed_node;
  std::uint64_t line = 0;
  std::string text;
};

// The columns may be any, in any order, aligned or separated by "|", ",", ";" or tabs.
class JobTable {
 public:
  static std::optional<JobTable> from_header(std::string_view line);
  // Whether the line is the dashes below an aligned header, which give the columns' widths.
  bool read_ruler(std::string_view line);
  [[nodiscard]] std::optional<JobRow> read_row(std::string_view line) const;
  // These two are false in an aligned table.
  [[nodiscard]] bool begins_row(std::string_view line) const;
  [[nodiscard]] bool lacks_cells(std::string_view line) const;

 private:
  [[nodiscard]] std::vector<std::string_view> cells_of(std::string_view line) const;

  std::vector<std::string> names_;
  char separator_ = ' ';
  std::vector<std::size_t> column_ends_;
};

// Also mends a job's own row that a spreadsheet has turned from 12 into 12.0, where the next row shows it.
void append_row(std::deque<JobRow>& rows, JobRow row);

// node[1-3],gpu7. Throws a usage failure.
std::vector<std::string> expand_node_list(std::string_view list);

// A row of `sacct -nP`, whose cells are known by their form.
std::optional<JobRow> read_headless_row(std::string_view line);

}  // namespace mndiag::attribution
