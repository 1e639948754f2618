#pragma once

#include "results/rendering/result_view.hpp"

namespace mndiag::rendering {

// JUnit XML: a test case for each device of a run, or each host of a sweep. Fail is a failure, Skip is
// skipped, and a failure to test is an error.
std::string junit_text(const ResultView& view);

}  // namespace mndiag::rendering
