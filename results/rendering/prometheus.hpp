#pragma once

#include "results/rendering/result_view.hpp"

namespace mndiag::rendering {

// Prometheus's text format, for node_exporter's textfile collector. mndiag-show(1) lists the metrics.
std::string prometheus_text(const ResultView& view);

}  // namespace mndiag::rendering
