#pragma once

#include "results/model/json.hpp"
#include "results/rendering/columns.hpp"
#include "results/repair/repair_record.hpp"

namespace mndiag::repair {

Json repair_document(const RepairResult& result, bool applied);
std::string repair_table(const RepairResult& result, const rendering::Style& style);

// Whether some host's last action is not done, or left it to be replaced.
bool leaves_work_to_do(const RepairResult& result);

}  // namespace mndiag::repair
