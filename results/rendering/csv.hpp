#pragma once

#include "results/rendering/result_view.hpp"

namespace mndiag::rendering {

// One table, whose first column says what each row is. No cell is a formula to a spreadsheet.
void write_csv(const ResultView& view, const TextSink& sink);

}  // namespace mndiag::rendering
