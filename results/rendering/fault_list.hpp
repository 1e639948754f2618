// The fault table, as `mndiag list faults` shows it.
#pragma once

#include "results/model/json.hpp"
#include "results/rendering/columns.hpp"

namespace mndiag::rendering {

Json fault_list_document();
std::string fault_list_text(const Style& style);

}  // namespace mndiag::rendering
