#pragma once

#include "results/model/json.hpp"
#include "results/model/report.hpp"

namespace mndiag::rendering {

// Reads a document's findings. Those that release 0.1.0 wrote have no code, and are given one, with its part
// and remedy.
std::vector<Finding> findings_from_json(const Json& findings, const RunInfo& run);

}  // namespace mndiag::rendering
