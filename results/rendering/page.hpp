#pragma once

#include "results/rendering/result_view.hpp"

namespace mndiag::rendering {

// One HTML page that loads nothing and runs no script.
std::string page_text(const ResultView& view);

}  // namespace mndiag::rendering
