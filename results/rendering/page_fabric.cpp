// Draws the network's map in rows, one for each level, with the faulty parts marked.
#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <set>

#include "results/model/text.hpp"
#include "results/rendering/page_parts.hpp"
#include "results/topology/cable_checks.hpp"

namespace mndiag::rendering::page {
namespace {

class FabricDrawing {
 public:
  explicit FabricDrawing(const Report& report)
      : map_(report.topology), graph_(map_), spots_(map_.nodes.size()) {
    for (const auto& finding : report.findings) marked_.insert(finding.parts.begin(), finding.parts.end());
    for (int cable = 0; cable < std::ssize(map_.cables); ++cable) {
      const int end = map_.cables[cable].from;
      if (marked_.contains(topology::cable_name(graph_, cable)) ||
          (!map_.nodes[end].is_switch() && is_marked(end)))
        bad_cables_.insert(cable);
    }
    lay_out();
  }

  [[nodiscard]] Markup draw() const {
    Markup picture = wires();
    for (int node = 0; node < std::ssize(spots_); ++node) picture += symbol(node);
    for (const auto& [level, row] : rows_) picture += names_in(row);
    const auto switches = std::ranges::count_if(map_.nodes, &FabricNode::is_switch);
    const std::string facts =
        fmt::format("{} switches, {} adapters and {}. Red is named in a finding.{}", switches,
                    std::ssize(map_.nodes) - switches, count_of(map_.cables.size(), "cable"),
                    draws_adapters_ && draws_all_wires_
                        ? ""
                        : " Only those cables are drawn that are, and orange is at their ends.");
    return figure("The map", facts, svg(width, height_, "The network's map", picture));
  }

 private:
  static constexpr double width = 1140;
  static constexpr double smallest_pitch = 11;  // Of a switch's square.
  static constexpr double pitch_for_a_name = 68;
  static constexpr double row_gap = 80;

  struct Spot {
    double x = 0;
    double y = 0;
    double pitch = 0;  // Zero if it is not drawn.
  };

  [[nodiscard]] bool is_marked(int node) const { return marked_.contains(map_.nodes[node].name); }

  // A switch that is gone stays above what it was cabled to.
  [[nodiscard]] std::vector<int> levels() const {
    std::vector<int> levels;
    for (int node = 0; node < std::ssize(map_.nodes); ++node) levels.push_back(graph_.level(node));
    for (const Cable& cable : map_.cables) {
      for (const int end : {cable.from, cable.to}) {
        if (!map_.nodes[end].is_switch() || graph_.level(end) > 0) continue;
        const int above = graph_.level(cable.other_end(end)) + 1;
        levels[end] = levels[end] == 0 ? above : std::min(levels[end], above);
      }
    }
    return levels;
  }

  void lay_out() {
    constexpr std::ptrdiff_t most_adapters = 128;
    constexpr std::size_t most_wires = 400;
    const std::vector<int> level = levels();
    const auto adapters = std::ssize(map_.nodes) - std::ranges::count_if(map_.nodes, &FabricNode::is_switch);
    draws_adapters_ = adapters <= most_adapters;
    draws_all_wires_ = map_.cables.size() - std::min<std::size_t>(adapters, map_.cables.size()) <= most_wires;
    std::vector<int> leaves(map_.nodes.size(), -1);
    for (const Cable& cable : map_.cables) {
      if (!map_.nodes[cable.from].is_switch()) leaves[cable.from] = cable.to;
    }
    std::set<int> shown;
    for (const int cable : bad_cables_) shown.insert(map_.cables[cable].from);
    for (int node = 0; node < std::ssize(map_.nodes); ++node) {
      if (map_.nodes[node].is_switch() || draws_adapters_ || shown.contains(node))
        rows_[level[node]].push_back(node);
    }
    for (auto& [number, row] : rows_) {
      // Pods stay together, and adapters under their leaves.
      const auto key = [&](int node) {
        const int leaf = leaves[node] >= 0 ? leaves[node] : node;
        return std::pair(graph_.depth() > 2 && level[leaf] <= 2 ? graph_.group(2, leaf) : 0, leaf);
      };
      std::ranges::sort(row, [&](int one, int other) {
        if (key(one).first != key(other).first) return key(one).first < key(other).first;
        const int order =
            strverscmp(map_.nodes[key(one).second].name.c_str(), map_.nodes[key(other).second].name.c_str());
        return order != 0 ? order < 0
                          : strverscmp(map_.nodes[one].name.c_str(), map_.nodes[other].name.c_str()) < 0;
      });
      const auto in_a_line =
          static_cast<std::size_t>(width / (number == 0 ? width / most_adapters : smallest_pitch));
      const std::size_t lines = (row.size() + in_a_line - 1) / in_a_line;
      const std::size_t columns = (row.size() + lines - 1) / lines;
      const double pitch = width / static_cast<double>(columns);
      for (std::size_t at = 0; at < row.size(); ++at) {
        const std::size_t column = at / lines;
        spots_[row[at]] = {(static_cast<double>(column) + 0.5) * pitch,
                           height_ + smallest_pitch * static_cast<double>(at % lines), pitch};
      }
      height_ += row_gap + smallest_pitch * static_cast<double>(lines - 1);
    }
    height_ -= row_gap / 2;
  }

  [[nodiscard]] Markup wires() const {
    Markup sound;
    Markup faulty;
    for (int number = 0; number < std::ssize(map_.cables); ++number) {
      const Cable& cable = map_.cables[number];
      const Spot& from = spots_[cable.from];
      const Spot& to = spots_[cable.to];
      if (bad_cables_.contains(number) || (cable.is_missing && from.pitch > 0)) {
        faulty += element("g", {},
                          tooltip(topology::cable_name(graph_, number)) +
                              line(cable.is_missing ? "wire gone" : "wire bad", from.x, from.y, to.x, to.y));
      } else if (map_.nodes[cable.from].is_switch() ? draws_all_wires_ : draws_adapters_) {
        sound += line("wire", from.x, from.y, to.x, to.y);
      }
    }
    return sound + faulty;
  }

  [[nodiscard]] bool is_at_a_fault(int node) const {
    return is_marked(node) || std::ranges::any_of(bad_cables_, [&](int cable) {
             return map_.cables[cable].from == node || map_.cables[cable].to == node;
           });
  }

  [[nodiscard]] Markup symbol(int node) const {
    const Spot& spot = spots_[node];
    if (spot.pitch == 0) return {};
    const std::string& name = map_.nodes[node].name;
    if (!map_.nodes[node].is_switch())
      return dot(is_at_a_fault(node) ? "dot bad" : "dot", spot.x, spot.y, 3.5, name);
    const double side = std::min(spot.pitch - 2, 44.0);
    return box(is_marked(node)       ? "switch bad"
               : is_at_a_fault(node) ? "switch near"
                                     : "switch",
               spot.x - side / 2, spot.y - 4.5, side, 9, tooltip(name));
  }

  // All where there is room. Otherwise those at a fault, as far as they do not cover each other.
  [[nodiscard]] Markup names_in(const std::vector<int>& row) const {
    const double bottom = spots_[std::ranges::max(row, {}, [&](int node) { return spots_[node].y; })].y;
    Markup names;
    double free_from = -width;
    for (const int node : row) {
      const Spot& spot = spots_[node];
      const bool is_bad = is_at_a_fault(node);
      const double length =
          6.5 * static_cast<double>(std::min<std::size_t>(map_.nodes[node].name.size(), 16));
      const double x = std::clamp(spot.x, length / 2, width - length / 2);
      if ((!is_bad && spot.pitch < std::max(pitch_for_a_name, length)) || x - length / 2 < free_from)
        continue;
      names += label(x, bottom + 18, "middle", map_.nodes[node].name, is_bad);
      free_from = x + length / 2;
    }
    return names;
  }

  const Topology& map_;
  topology::Graph graph_;
  std::set<std::string> marked_;
  std::set<int> bad_cables_;
  std::map<int, std::vector<int>, std::greater<>> rows_;  // By level.
  std::vector<Spot> spots_;
  bool draws_adapters_ = false;
  bool draws_all_wires_ = false;
  double height_ = 10;
};

}  // namespace

Markup fabric_drawing(const Report& report) {
  return report.topology.empty() ? Markup() : FabricDrawing(report).draw();
}

}  // namespace mndiag::rendering::page
