#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "results/model/host_list.hpp"
#include "results/rendering/page_parts.hpp"
#include "workloads/catalogue/catalogue.hpp"

namespace mndiag::rendering::page {
namespace {

constexpr std::array shade_names{"not measured", "90% or more", "75 to 90%",
                                 "50 to 75%",    "under 50%",   "failed"};
constexpr int normal_shade = 1;
constexpr int failed_shade = 5;

// The rows or the columns of a map. Where there are too many devices, neighbours share a place.
struct MapAxis {
  std::vector<std::string> names;
  std::vector<bool> failed;
  std::map<std::string, std::size_t> places;  // By device.

  void add(const HostReport& host, const DeviceReport& device, std::size_t place, const std::string& name) {
    if (place >= names.size()) {
      names.resize(place + 1, name);
      failed.resize(place + 1);
    }
    places[device_name(host.name, device.info.id)] = place;
  }
};

enum class Along { devices, hosts, positions };

MapAxis map_axis(const Report& report, Along along) {
  constexpr std::size_t most_places = 144;
  const std::size_t hosts_each = (report.hosts.size() + most_places - 1) / most_places;
  MapAxis axis;
  std::size_t hosts = 0;
  for (const auto& host : report.hosts) {
    for (std::size_t position = 0; const auto& device : host.devices) {
      const std::size_t place = along == Along::devices ? axis.places.size()
                                : along == Along::hosts ? hosts / hosts_each
                                                        : position;
      const std::string name = along == Along::devices ? device_name(host.name, device.info.id)
                               : along == Along::hosts ? host.name
                                                       : std::to_string(device.info.id);
      axis.add(host, device, place, name);
      if (device.status == Status::Fail && along != Along::positions) {
        axis.failed[place] = true;
        axis.names[place] = name;
      }
      ++position;
    }
    hosts += host.devices.empty() ? 0 : 1;
  }
  return axis;
}

// The places that get a label: those that failed, then evenly spaced ones where there is room.
std::vector<std::size_t> labelled_places(const MapAxis& axis, double cell) {
  const auto stride = static_cast<std::size_t>(13 / cell) + 1;
  std::vector<std::size_t> chosen;
  const auto offer = [&](std::size_t place) {
    const auto near = [&](std::size_t other) {
      return std::max(place, other) - std::min(place, other) < stride;
    };
    if (std::ranges::none_of(chosen, near)) chosen.push_back(place);
  };
  for (std::size_t place = 0; place < axis.names.size(); ++place) {
    if (axis.failed[place]) offer(place);
  }
  for (std::size_t place = 0; place < axis.names.size(); place += stride == 1 ? 1 : 2 * stride) offer(place);
  return chosen;
}

class ShadedGrid {
 public:
  ShadedGrid(const MapAxis& rows, const MapAxis& columns)
      : rows_(rows), columns_(columns), cells_(rows.names.size() * columns.names.size()) {}

  void add(const Measurement& measurement, double speed) {
    Cell* cell = find(measurement.from, &rows_ == &columns_ ? measurement.to : measurement.from);
    if (cell == nullptr || speed >= cell->speed) return;
    const int shade = speed >= 0.9 ? normal_shade : speed >= 0.75 ? 2 : speed >= 0.5 ? 3 : 4;
    *cell = {shade, speed, &measurement};
    slowest = std::min(slowest, speed);
  }

  void add(const FailedTransfer& transfer) {
    if (Cell* cell = find(transfer.from, transfer.to)) *cell = {failed_shade, -1, nullptr, &transfer};
    slowest = -1;
  }

  [[nodiscard]] Markup picture(const std::string& title) const {
    const double left = margin(rows_);
    const double top = 0.75 * margin(columns_) + 8;
    const double width = std::min(44.0, (510 - left) / static_cast<double>(columns_.names.size()));
    const double height = &rows_ == &columns_ ? width : 18;
    Markup labels;
    for (const std::size_t row : labelled_places(rows_, height))
      labels += label(-5, (static_cast<double>(row) + 0.5) * height + 4, "end", rows_.names[row],
                      rows_.failed[row]);
    for (const std::size_t column : labelled_places(columns_, width / 1.3)) {
      const double x = (static_cast<double>(column) + 0.5) * width + 2;
      labels += element("g", {{"transform", fmt::format("translate({:.1f} -4) rotate(-50)", x)}},
                        label(0, 0, "start", columns_.names[column], columns_.failed[column]));
    }
    return svg(570, top + height * static_cast<double>(rows_.names.size()) + 8, title,
               element("g", {{"transform", fmt::format("translate({:.0f} {:.0f})", left, top)}},
                       shades(width, height) + rings(width, height) + labels));
  }

  double slowest = 1e9;

 private:
  struct Cell {
    int shade = 0;
    double speed = 1e9;
    const Measurement* measurement = nullptr;
    const FailedTransfer* failure = nullptr;
  };

  Cell* find(const std::string& from, const std::string& to) {
    const auto row = rows_.places.find(from);
    const auto column = columns_.places.find(to);
    if (row == rows_.places.end() || column == columns_.places.end()) return nullptr;
    return &cells_[row->second * columns_.names.size() + column->second];
  }

  static double margin(const MapAxis& axis) {
    std::size_t longest = 0;
    for (const auto& name : axis.names) longest = std::max(longest, name.size());
    return 10 + 7 * static_cast<double>(std::min<std::size_t>(longest, 16));
  }

  static Markup tip_of(const Cell& cell) {
    if (const auto* failure = cell.failure)
      return tooltip(
          fmt::format("{} to {}: {} {}", failure->from, failure->to, failure->outcome, failure->detail));
    const auto* m = cell.measurement;
    if (m == nullptr) return {};
    return tooltip(fmt::format("{}{}: {} {}, {:.0f}%", m->from, m->to.empty() ? "" : " to " + m->to.text(),
                               figure_text(m->value), m->unit, 100 * cell.speed));
  }

  [[nodiscard]] std::ptrdiff_t odd_cells() const {
    return std::ranges::count_if(cells_, [](const Cell& cell) { return cell.shade > normal_shade; });
  }

  // To keep a large map small, alike cells in a row are drawn as one, unless they are among a few odd ones.
  [[nodiscard]] Markup shades(double width, double height) const {
    constexpr std::ptrdiff_t most_tips = 1024;
    const int least_apart = std::ssize(cells_) <= most_tips ? 0
                            : odd_cells() <= most_tips      ? normal_shade + 1
                                                            : failed_shade + 1;
    const std::size_t side = columns_.names.size();
    Markup boxes;
    for (std::size_t first = 0, end = 0; first < cells_.size(); first = end) {
      const Cell& cell = cells_[first];
      const bool apart = cell.shade >= least_apart;
      for (end = first + 1; !apart && end % side != 0 && cells_[end].shade == cell.shade;) ++end;
      const std::size_t row = first / side;
      boxes +=
          box(fmt::format("h{}", cell.shade), static_cast<double>(first % side), static_cast<double>(row),
              static_cast<double>(end - first), 1, apart ? tip_of(cell) : Markup());
    }
    return element("g",
                   {{"class", width >= 10 && least_apart == 0 ? "cells apart" : "cells"},
                    {"transform", fmt::format("scale({:.4f} {:.4f})", width, height)},
                    {"stroke-width", fmt::format("{:.3f}", 1 / width)}},
                   boxes);
  }

  // A bad link among hundreds of GPUs is a speck, so a cell without an odd neighbour is circled.
  [[nodiscard]] Markup rings(double width, double height) const {
    const auto side = std::ssize(columns_.names);
    const auto is_odd = [&](std::ptrdiff_t i) {
      return i >= 0 && i < std::ssize(cells_) && cells_[i].shade > normal_shade + 1;
    };
    Markup circles;
    int count = 0;
    for (std::ptrdiff_t i = 0; i < std::ssize(cells_) && width < 8; ++i) {
      if (!is_odd(i) || is_odd(i - 1) || is_odd(i + 1) || is_odd(i - side) || is_odd(i + side)) continue;
      if (++count > 12) return {};
      const std::ptrdiff_t row = i / side;
      circles += element("circle", {{"class", "ring"},
                                    {"cx", (static_cast<double>(i % side) + 0.5) * width},
                                    {"cy", (static_cast<double>(row) + 0.5) * height},
                                    {"r", std::max(8.0, 0.65 * height)}});
    }
    return circles;
  }

  const MapAxis& rows_;
  const MapAxis& columns_;
  std::vector<Cell> cells_;
};

Markup shade_legend(bool has_baseline) {
  Markup keys =
      has_baseline ? "Speed against the baseline's median:" : "Speed against the median of its peers:";
  for (const std::size_t shade : {1, 2, 3, 4, 5, 0})
    keys += element("span", {{"class", fmt::format("key h{}", shade)}}) + shade_names.at(shade);
  return note(keys);
}

}  // namespace

Markup heat_maps(const ResultView& view, const std::vector<Shown>& all) {
  const Report& report = view.report;
  const bool by_device = baselines::job_size_of(report).ranks <= 72;
  const MapAxis hosts = map_axis(report, Along::hosts);
  const MapAxis positions = map_axis(report, Along::positions);
  const MapAxis ends = by_device ? map_axis(report, Along::devices) : hosts;
  if (ends.names.empty()) return {};

  std::map<std::pair<std::string, bool>, ShadedGrid> grids;
  const auto grid = [&](const std::string& testcase, bool pairs) -> ShadedGrid& {
    return grids.try_emplace({testcase, pairs}, pairs ? ends : positions, pairs ? ends : hosts).first->second;
  };
  for (const auto& series : all) {
    const baselines::Quantity& quantity = series.quantity;
    if (quantity.is_collective()) continue;
    ShadedGrid& map =
        grid(quantity.testcase, quantity.testcase != "copy" && !series.measurements[0]->to.empty());
    for (const auto* measurement : series.measurements)
      map.add(*measurement, quantity.speed(measurement->value, series.reference()));
  }
  for (const auto& failed : report.failed_transfers) {
    if (!failed.to.empty() && !failed.testcase.ends_with("_retest")) grid(failed.testcase, true).add(failed);
  }

  std::multimap<double, Markup> worst_first;
  for (const auto& [key, map] : grids) {
    const auto& [testcase, pairs] = key;
    const char* how = !pairs      ? "A column for each host, and a row for each of its devices"
                      : by_device ? "From each row to each column"
                                  : "From each row's host to each column's; a cell shows its slowest pair";
    worst_first.emplace(std::min(map.slowest, 0.9), figure(testcase, how, map.picture(testcase)));
  }
  std::vector<Markup> figures;
  for (auto& [slowest, picture] : worst_first) figures.push_back(std::move(picture));
  return figures.empty() ? Markup()
                         : shade_legend(view.baseline.has_value()) + first_few(figures, 4, "div", "figures");
}

}  // namespace mndiag::rendering::page
