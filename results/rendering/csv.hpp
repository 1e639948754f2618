#pragma once

#include "results/rendering/result_view.hpp"

namespace mndiag::rendering {

// One table, whose first column says what each row is. No cell is a formula to a spreadsheet.
void write_csv(const ResultView& view, const TextSink& sink);

// The map as a cable list, which --topology reads. Routes and the switches' readings are left out.
std::string cable_list_text(const Topology& map);

}  // namespace mndiag::rendering
