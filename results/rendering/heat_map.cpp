#include "results/rendering/heat_map.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "results/model/host_list.hpp"
#include "results/model/samples.hpp"
#include "results/model/text.hpp"
#include "workloads/catalogue/catalogue.hpp"

namespace mndiag::rendering {
namespace {

// From the least to the most worth seeing.
constexpr std::string_view heat_scale = " .9876543210!X";

bool is_of_a_pair(const Measurement& measurement) {
  return !measurement.to.empty() && (measurement.statistic == "median" || measurement.statistic == "mean") &&
         !measurement.testcase.text().ends_with("_retest");
}

struct Norm {
  double median = 0;
  double least_ratio = 0;  // Down to here a rate is within the noise, and gets no shade.
};

Norm norm_of(const Samples& values) {
  const double median = values.median();
  Samples deviations;
  for (const double value : values.values()) deviations.add(std::abs(value / median - 1));
  return {median, 1 - std::clamp(4 * deviations.median(), 0.03, 0.6)};
}

class HeatMap {
 public:
  explicit HeatMap(const Report& report) {
    for (const auto& host : report.hosts) {
      for (const auto& device : host.devices) {
        names_.push_back(device_name(host.name, device.info.id));
        positions_.emplace(names_.back(), positions_.size());
      }
    }
    constexpr std::size_t most_cells = 72;
    per_cell_ = std::max<std::size_t>((names_.size() + most_cells - 1) / most_cells, 1);
    const std::size_t side = (names_.size() + per_cell_ - 1) / per_cell_;
    cells_.assign(side, std::string(side, ' '));
  }

  void mark(const std::string& from, const std::string& to, char symbol) {
    if (!positions_.contains(from) || !positions_.contains(to)) return;
    char& cell = cells_[positions_[from] / per_cell_][positions_[to] / per_cell_];
    if (heat_scale.find(symbol) > heat_scale.find(cell)) cell = symbol;
    empty_ = false;
  }

  [[nodiscard]] std::string text(const Style& style) const {
    if (empty_) return "";
    std::size_t label_width = 0;
    for (const auto& name : names_) label_width = std::max(label_width, name.size());
    const char* gap = cells_.size() <= 32 ? " " : "";
    std::string text = "\nFrom each row to each column, in the same order; the worst of the test cases\n";
    for (std::size_t row = 0; row < cells_.size(); ++row) {
      text += fmt::format("  {:{}} |", printable(names_[row * per_cell_]), label_width);
      for (const char symbol : cells_[row]) text += gap + painted(symbol, style);
      text += fmt::format("{}|\n", gap);
    }
    return text +
           paragraph("  ",
                     fmt::format(
                         "(.) as its peers, (9 to 0) tenths of their rate, (!) confirmed slow, (X) failed{}",
                         per_cell_ > 1 ? fmt::format("; {} devices to a cell", per_cell_) : ""),
                     style);
  }

 private:
  static std::string painted(char symbol, const Style& style) {
    if (!style.colour || symbol == ' ') return {symbol};
    return fmt::format("\x1b[{}m{}\x1b[0m",
                       symbol == '.'                    ? "32"
                       : symbol == '!' || symbol == 'X' ? "1;97;41"
                                                        : "33",
                       symbol);
  }

  std::vector<std::string> names_;
  std::map<std::string, std::size_t> positions_;
  std::size_t per_cell_ = 1;
  std::vector<std::string> cells_;
  bool empty_ = true;
};

}  // namespace

std::string heat_map_text(const Report& report, const Style& style) {
  if (!catalogue::traits_of(report.run.workload).measures_transfers) return "";
  std::map<std::pair<std::string, Path>, Samples> alike;
  for (const auto& measurement : report.measurements) {
    if (is_of_a_pair(measurement)) alike[{measurement.testcase, measurement.path}].add(measurement.value);
  }
  std::map<std::pair<std::string, Path>, Norm> norms;
  for (const auto& [kind, values] : alike) norms[kind] = norm_of(values);

  HeatMap map(report);
  for (const auto& measurement : report.measurements) {
    if (!is_of_a_pair(measurement)) continue;
    const auto [typical, least_ratio] = norms[{measurement.testcase, measurement.path}];
    const double ratio = measurement.unit == "ns" ? typical / measurement.value : measurement.value / typical;
    const char shade =
        ratio < least_ratio ? static_cast<char>('0' + static_cast<int>(std::max(ratio, 0.0) * 10)) : '.';
    map.mark(measurement.from, measurement.to, measurement.outlier ? '!' : shade);
  }
  for (const auto& failed : report.failed_transfers) map.mark(failed.from, failed.to, 'X');
  return map.text(style);
}

}  // namespace mndiag::rendering
