#pragma once

#include "results/model/report.hpp"
#include "results/rendering/columns.hpp"

namespace mndiag::rendering {

// A row for each kind of measurement: its spread over the devices, and where it is lowest.
std::string figures_text(const Report& report, const Style& style);

// Without the words that nearly every test case has, which would make a table too wide.
std::string short_case_name(std::string name);

}  // namespace mndiag::rendering
