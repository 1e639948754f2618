#pragma once

#include "results/rendering/result_view.hpp"

namespace mndiag::rendering {

// One table, whose first column says what each row is. No cell is a formula to a spreadsheet.
std::string csv_text(const ResultView& view);

}  // namespace mndiag::rendering
