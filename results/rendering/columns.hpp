// Laying out text for a terminal. All text is made printable on the way.
#pragma once

#include <string>
#include <vector>

#include "results/model/vocabulary.hpp"

namespace mndiag::rendering {

struct Style {
  bool colour = false;
  std::size_t width = 100;
};

using Row = std::vector<std::string>;

// Columns two spaces apart, of which the last is wrapped. A cell that is a status is coloured.
std::string columns(const std::vector<Row>& rows, const Style& style, std::size_t indent = 0);

// `text` wrapped at spaces, its first line after `lead` and the others below that.
std::string paragraph(std::string_view lead, std::string_view text, const Style& style);

std::string coloured(Status status, const Style& style);

// Three significant digits, and no exponent for the sizes that occur.
std::string figure_text(double value);

}  // namespace mndiag::rendering
