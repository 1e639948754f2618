// Files with a host on each line, and perhaps other columns, as they come from a spreadsheet or from sinfo.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "results/model/text_file.hpp"

namespace mndiag {

struct TableRow {
  std::vector<std::string> cells;  // Trimmed, and without quotes. Some may be empty.
  bool is_spaced = false;          // Nothing but spaces parts them, so several may be one name.
};

// Tabs, commas, semicolons and bars separate cells. In a line without any, spaces do, and so does a first ':'
// or '='.
TableRow table_row(std::string_view line);

struct HostTable {
  std::optional<NumberedLine> heading;

  std::size_t host_column = 0;
  std::vector<NumberedLine> lines;  // Those below the heading, without rules such as "-----".
};

// A heading has a word such as "hostname" or "node", and no digit. One of several columns may have
// `most_above` lines, such as a title, above it.
HostTable read_host_table(const std::string& path, std::string_view what, std::size_t most_above);

}  // namespace mndiag
