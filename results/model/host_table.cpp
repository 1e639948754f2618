#include "results/model/host_table.hpp"

#include <algorithm>
#include <set>

#include "results/model/text.hpp"

namespace mndiag {
namespace {

// Outside quotes and brackets. The first cell also ends at one of `first_separators`.
std::vector<std::string> split_cells(std::string_view line, std::string_view separators,
                                     std::string_view first_separators) {
  std::vector<std::string> cells(1);
  char closing = 0;
  for (const char c : line) {
    const bool is_quote =
        closing == 0 ? (c == '"' || c == '\'') && trim(cells.back()).empty() : c == closing && c != ']';
    const bool may_be_first = cells.size() == 1 || (cells.size() == 2 && cells.back().empty());
    if (is_quote) {
      closing = closing == 0 ? c : '\0';
    } else if (closing == 0 && may_be_first && contains(first_separators, {&c, 1})) {
      cells.resize(2);
    } else if (closing == 0 && contains(separators, {&c, 1})) {
      cells.emplace_back();
    } else {
      closing = closing == 0 && c == '[' ? ']' : c == closing ? '\0' : closing;
      cells.back() += c;
    }
  }
  for (auto& cell : cells) cell = std::string(trim(cell));
  return cells;
}

bool names_hosts(std::string_view cell) {
  static const std::set<std::string> headings{"host",       "hostname", "hostlist", "node",
                                              "nodename",   "nodelist", "nodehost", "server",
                                              "servername", "machine",  "device",   "fqdn"};
  std::string word = lower_case(cell);
  std::erase_if(word, [](char c) { return contains(" _-:", {&c, 1}); });
  if (word.ends_with('s')) word.pop_back();
  return headings.contains(word);
}

std::optional<std::size_t> host_column_in(const std::string& line) {
  if (line.find_first_of("0123456789*") != std::string::npos) return std::nullopt;
  const std::vector<std::string> cells = table_row(line).cells;
  auto found = std::ranges::find_if(cells, names_hosts);
  if (found == cells.end()) found = std::ranges::find(cells, "name", lower_case);
  return found == cells.end() ? std::nullopt : std::optional<std::size_t>(found - cells.begin());
}

bool says_nothing(const NumberedLine& line) {
  return line.text.find_first_not_of(" \t,;|:+=-\"") == std::string::npos ||
         lower_case(line.text).starts_with("sep=");
}

}  // namespace

TableRow table_row(std::string_view line) {
  TableRow row{split_cells(line, "\t,;|", "")};
  row.is_spaced = std::ssize(row.cells) - std::ranges::count(row.cells, "") < 2;
  if (!row.is_spaced) return row;
  row.cells = split_cells(line, " \t,;|", " :=");
  std::erase(row.cells, "");
  return row;
}

HostTable read_host_table(const std::string& path, std::string_view what, std::size_t most_above) {
  HostTable table{.lines = content_lines(read_user_file(path, what))};
  auto& lines = table.lines;
  std::erase_if(lines, says_nothing);
  for (std::size_t i = 0; i + 1 < lines.size() && i <= most_above; ++i) {
    const auto column = host_column_in(lines[i].text);
    const std::size_t columns = table_row(lines[i].text).cells.size();
    // Otherwise it is a title, or a host of that name, and so may the lines above it be.
    const bool heads_a_table = columns > 1 && table_row(lines[i + 1].text).cells.size() > 1;
    if (!column || (i > 0 && !heads_a_table) || host_column_in(lines[i + 1].text)) continue;
    table.heading = lines[i];

    table.host_column = *column;
    lines.erase(lines.begin(), lines.begin() + static_cast<std::ptrdiff_t>(i) + 1);
    break;
  }
  return table;
}

}  // namespace mndiag
