#include "results/rendering/columns.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "results/model/text.hpp"

namespace mndiag::rendering {
namespace {

constexpr std::size_t widest_column = 44;  // A longer cell pushes its own row along, and no other.

std::string wrapped(std::string_view text, std::size_t column, std::size_t indent, const Style& style) {
  const std::size_t limit = std::max(style.width, indent + 30);
  std::string result;
  for (const auto word : words(text, " ")) {
    if (!result.empty() && column + 1 + word.size() > limit) {
      result += "\n" + std::string(indent, ' ');
      column = indent;
    } else if (!result.empty()) {
      result += ' ';
      ++column;
    }
    result += word;
    column += word.size();
  }
  return result;
}

}  // namespace

std::string columns(const std::vector<Row>& rows, const Style& style, std::size_t indent) {
  std::vector<std::size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i < row.size(); ++i)
      widths[i] = std::max(widths[i], std::min(row[i].size(), widest_column));
  }
  std::string text;
  for (const auto& row : rows) {
    std::string line(indent, ' ');
    std::size_t column = indent;
    std::size_t aligned = indent;
    for (std::size_t i = 0; i < row.size(); ++i) {
      const std::string cell = printable(row[i]);
      const auto status = named<Status>(cell);
      line += status                   ? coloured(*status, style)
              : i + 1 == widths.size() ? wrapped(cell, column, aligned, style)
                                       : cell;
      aligned += widths[i] + 2;
      const std::size_t next = std::max(aligned, column + cell.size() + 2);
      line.append(next - column - cell.size(), ' ');
      column = next;
    }
    text += line.erase(line.find_last_not_of(' ') + 1) + "\n";
  }
  return text;
}

std::string paragraph(std::string_view lead, std::string_view text, const Style& style) {
  return fmt::format("{}{}\n", lead, wrapped(printable(text), lead.size(), lead.size(), style));
}

std::string coloured(Status status, const Style& style) {
  if (!style.colour) return std::string(name_of(status));
  const int colour = status == Status::Pass ? 32 : status == Status::Fail ? 31 : 33;
  return fmt::format("\x1b[1;{}m{}\x1b[0m", colour, name_of(status));
}

std::string figure_text(double value) {
  return std::abs(value) >= 99.95 ? fmt::format("{:.0f}", value) : fmt::format("{:.3g}", value);
}

}  // namespace mndiag::rendering
