#include "results/baselines/key_figures.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "results/baselines/context.hpp"

namespace mndiag::baselines {
namespace {

bool involves_all_ranks(const Series& series) {
  return series.quantity.is_collective() || series.quantity.testcase == "allreduce";
}

std::string conditions_of_run(const Report& report) {
  const Context context = context_of(report);
  std::string text = fmt::format("{}|{}|{}", context.workload, name_of(context.backend), context.model);
  for (const auto& [name, value] : context.parameters) text += fmt::format("|{}={}", name, value);
  return text;
}

}  // namespace

std::vector<KeyFigure> key_figures(const Report& report) {
  std::vector<Series> all = series_of(report);
  std::erase_if(all, [](const Series& series) { return !series.quantity.is_judged(); });
  std::map<std::string, std::uint64_t> largest;
  for (const auto& [quantity, measurements] : all)
    largest[quantity.testcase] = std::max(largest[quantity.testcase], quantity.bytes);
  std::size_t ranks = 0;
  for (const auto& host : report.hosts) ranks += host.devices.size();

  const std::string common = conditions_of_run(report);
  std::vector<KeyFigure> figures;
  for (auto& series : all) {
    const Quantity& quantity = series.quantity;
    if (quantity.is_collective() && quantity.bytes < largest[quantity.testcase]) continue;
    std::string conditions = fmt::format("{}|{}|{}|{}|{}", describe(quantity), quantity.statistic,
                                         quantity.unit, involves_all_ranks(series) ? ranks : 0, common);
    figures.push_back({std::move(series), std::move(conditions)});
  }
  return figures;
}

}  // namespace mndiag::baselines
