#pragma once

#include "results/model/report.hpp"
#include "results/rendering/columns.hpp"

namespace mndiag::rendering {

// The transfers between devices as one matrix, a character for each pair. Past 72 devices, neighbours share a
// cell, which shows the worst of them. Empty for a workload that has no such transfers.
std::string heat_map_text(const Report& report, const Style& style);

}  // namespace mndiag::rendering
