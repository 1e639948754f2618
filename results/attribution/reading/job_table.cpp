#include "results/attribution/reading/job_table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "results/model/failure.hpp"
#include "results/model/ranges.hpp"
#include "results/model/regex.hpp"
#include "results/model/text.hpp"

namespace mndiag::attribution {
namespace {

constexpr std::size_t longest_row = 64U << 10U;

// Empty for what is not a state. An aligned table cuts long ones short, with a "+".
std::string full_state(std::string_view cell) {
  const std::string word = upper_case(cell.substr(0, cell.find_first_of(" +")));
  for (const std::string_view state :
       {"COMPLETED", "FAILED", "CANCELLED", "TIMEOUT", "NODE_FAIL", "OUT_OF_MEMORY", "PREEMPTED", "BOOT_FAIL",
        "DEADLINE", "PENDING", "RUNNING", "SUSPENDED", "REQUEUED", "RESIZING", "REVOKED", "COMPLETING"}) {
    if (state == word || (cell.ends_with("+") && word.size() > 3 && state.starts_with(word)))
      return std::string(state);
  }
  return "";
}

// {days-}hours:minutes:seconds
std::optional<double> duration_of(std::string_view cell) {
  TextCursor cursor{cell};
  const auto days = contains(cell, "-") ? cursor.number(1, 4) : 0;
  cursor.skip("-");
  std::int64_t seconds = 0;
  do {
    const auto part = cursor.number(1, 2);
    if (!part || !days || seconds > 86'400) return std::nullopt;
    seconds = seconds * 60 + *part;
  } while (cursor.skip(":"));
  return static_cast<double>(*days * 86'400 + seconds);
}

// Seconds since 1970, or a spreadsheet's days since 1899.
Stamp numeric_time(double number) {
  constexpr double day_of_1970 = 25'569;
  if (number > 1e8) return epoch_stamp(number);
  if (number < day_of_1970 || number > 100'000 || number == std::floor(number)) return {};
  return {std::round((number - day_of_1970) * 86'400), true, std::nullopt, std::nullopt};
}

// 31.01.2026, 31/01/2026 or 1/31/2026, but not 01/02/2026, which may be either.
Stamp time_with_year_last(std::string_view cell) {
  static const RE2 form(R"((\d\d?)([./-])(\d\d?)[./-](\d{4})[ T-](.+))");
  int day = 0;
  int month = 0;
  std::string mark;
  std::string year;
  std::string time;
  if (!RE2::FullMatch(for_re2(cell), form, &day, &mark, &month, &year, &time)) return {};
  if (mark != "." && day != month && day <= 12 && month <= 12) return {};
  if (month > 12) std::swap(day, month);
  return parse_stamp(fmt::format("{}-{}-{} {}", year, month, day, time)).value_or(Stamp{});
}

Stamp time_cell(JobRow& row, std::string_view cell) {
  if (const auto stamp = parse_stamp(cell)) return *stamp;
  const auto number = parse_real(cell);
  const Stamp stamp = number ? numeric_time(*number) : time_with_year_last(cell);
  if (!stamp.wall && std::ranges::any_of(cell, is_digit)) row.unread_time = cell.substr(0, 40);
  return stamp;
}

void set_cell(JobRow& row, std::string_view column, std::string_view cell) {
  const bool names_hosts =
      !cell.empty() && !cell.ends_with("+") && !cell.starts_with("None") && cell != "(null)";
  if (column == "jobid" || (column == "jobidraw" && row.job.empty())) {
    const std::size_t dot = cell.find('.');
    row.job = cell.substr(0, dot);
    row.step = dot == std::string_view::npos ? "" : cell.substr(dot + 1);
  }
  if (column == "state") row.state = full_state(cell);
  if (column == "start") row.start = time_cell(row, cell);
  if (column == "end") row.end = time_cell(row, cell);
  if (column == "elapsed") row.elapsed_s = duration_of(cell);
  if (column == "nodelist" && names_hosts) row.nodes = cell;
  if (column == "failednode" && names_hosts) row.failed_node = cell;
}

std::optional<JobRow> finished_row(JobRow row, std::string_view line) {
  static const RE2 job_id(R"(\d{1,12}(?:[_+]\d{1,12})?)");
  if (row.state.empty() || !RE2::FullMatch(row.job, job_id) || line.size() > longest_row) return std::nullopt;
  row.text = trim(line).substr(0, 400);
  return row;
}

// Separators within brackets or quotes belong to the cell.
std::vector<std::string_view> separated_cells(std::string_view line, char separator) {
  std::vector<std::string_view> cells;
  std::size_t start = 0;
  bool enclosed = false;
  for (std::size_t at = 0; at <= line.size(); ++at) {
    const char c = at < line.size() ? line[at] : separator;
    if (separator == ',' && (c == '[' || c == ']' || c == '"'))
      enclosed = c == '[' || (c == '"' && !enclosed);
    if (c != separator || (enclosed && at < line.size())) continue;
    const std::string_view cell = trim(line.substr(start, at - start));
    cells.push_back(cell.size() > 1 && cell.front() == '"' ? cell.substr(1, cell.size() - 2) : cell);
    start = at + 1;
  }
  return cells;
}

}  // namespace

std::optional<JobTable> JobTable::from_header(std::string_view line) {
  const std::string lower = line.size() < 4096 ? lower_case(line) : "";
  if (!(contains(lower, "jobid") || contains(lower, "job id")) || !contains(lower, "state"))
    return std::nullopt;
  JobTable table;
  if (const std::size_t at = lower.find_first_of("|,;\t"); at != std::string::npos)
    table.separator_ = lower[at];
  for (const auto name : table.cells_of(lower)) std::erase(table.names_.emplace_back(name), ' ');
  const auto has = [&](std::string_view name) { return std::ranges::count(table.names_, name) > 0; };
  return (has("jobid") || has("jobidraw")) && has("state") ? std::optional(table) : std::nullopt;
}

bool JobTable::read_ruler(std::string_view line) {
  if (line.find_first_not_of("- \r") != std::string_view::npos) return false;
  if (!column_ends_.empty()) return true;
  for (const auto dashes : words(line)) column_ends_.push_back(dashes.data() - line.data() + dashes.size());
  return true;
}

std::vector<std::string_view> JobTable::cells_of(std::string_view line) const {
  if (separator_ != ' ') return separated_cells(line, separator_);
  auto cells = words(line);
  if (const auto by = std::ranges::find(cells, "by"); cells.end() - by > 1) cells.erase(by, by + 2);
  if (column_ends_.empty() || cells.size() == names_.size()) return cells;
  cells.clear();
  std::size_t start = 0;
  for (const std::size_t end : column_ends_) {
    cells.push_back(start < line.size() ? trim(line.substr(start, end - start)) : "");
    start = end;
  }
  return cells;
}

std::optional<JobRow> JobTable::read_row(std::string_view line) const {
  JobRow row;
  const auto cells = cells_of(line);
  for (std::size_t i = 0; i < std::min(cells.size(), names_.size()); ++i) set_cell(row, names_[i], cells[i]);
  return finished_row(row, line);
}

bool JobTable::begins_row(std::string_view line) const {
  static const RE2 job_first(R"("?\d[\w.+\[\]%-]*"? *([|,;\t]))", RE2::Latin1);
  re2::StringPiece rest = for_re2(line);
  char after = 0;
  return RE2::Consume(&rest, job_first, &after) && after == separator_;
}

bool JobTable::lacks_cells(std::string_view line) const {
  return separator_ != ' ' && line.size() < longest_row && cells_of(line).size() < names_.size();
}

void append_row(std::deque<JobRow>& rows, JobRow row) {
  if (!rows.empty() && rows.back().job == row.job && rows.back().step == "0") {
    // Step 0 comes after these two, and only once.
    const bool is_first = rows.size() == 1 || rows[rows.size() - 2].job != row.job;
    if (is_first && (row.step == "batch" || row.step == "extern" || row.step == "0"))
      rows.back().step.clear();
  }
  rows.push_back(std::move(row));
}

std::vector<std::string> expand_node_list(std::string_view list) {
  std::vector<std::string> hosts;
  for (const auto pattern : separated_cells(list, ',')) {
    if (pattern.empty()) continue;
    for (auto& host : expand_host_pattern(pattern)) hosts.push_back(std::move(host));
    if (hosts.size() > max_hosts) throw_usage(quote(list) + " names too many hosts");
  }
  return hosts;
}

std::optional<JobRow> read_headless_row(std::string_view line) {
  if (line.empty() || !is_digit(line.front()) || !contains(line, "|")) return std::nullopt;
  JobRow row;
  const auto cells = separated_cells(line, '|');
  set_cell(row, "jobid", cells.front());
  for (const auto cell : cells) {
    if (cell == upper_case(cell) && !full_state(cell).empty()) set_cell(row, "state", cell);
    if (cell.starts_with("CANCELLED by")) set_cell(row, "state", cell);
    if (cell.ends_with("]")) set_cell(row, "nodelist", cell);
    static const RE2 date_and_time(R"(\S+[ T]\d\d?:\d\d.*)");
    if (!parse_stamp(cell) && !RE2::FullMatch(for_re2(cell), date_and_time)) continue;
    if (row.end.wall) row.start = row.end;  // The first of three was the submission.
    set_cell(row, row.start.wall ? "end" : "start", cell);
  }
  return finished_row(row, line);
}

}  // namespace mndiag::attribution
