#include "results/rendering/figures.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "results/baselines/series.hpp"
#include "results/model/text.hpp"

namespace mndiag::rendering {
namespace {

// Groups in the order in which they first appear.
template <class Key, class KeyOf>
std::vector<std::vector<const Measurement*>> grouped(const Report& report, const KeyOf& key_of) {
  std::vector<std::vector<const Measurement*>> groups;
  std::map<Key, std::size_t> positions;
  for (const auto& measurement : report.measurements) {
    const std::optional<Key> key = key_of(measurement);
    if (!key) continue;
    const auto [position, is_new] = positions.try_emplace(*key, groups.size());
    if (is_new) groups.emplace_back();
    groups[position->second].push_back(&measurement);
  }
  return groups;
}

std::string path_text(Path path) { return path == Path::unknown ? "" : std::string(name_of(path)); }

std::vector<Row> spread_rows(const Report& report, bool with_sizes) {
  using Kind = std::tuple<std::string, Path, std::string>;
  std::vector<Row> rows{{"Measurement", "Path", "Unit", "Lowest", "Median", "Highest", "Lowest at"}};
  for (auto& group : grouped<Kind>(report, [&](const Measurement& m) -> std::optional<Kind> {
         const bool detail = m.statistic == "sample" || m.statistic == "rack_median" ||
                             m.testcase.text().ends_with("_retest") || (m.bytes > 0 && !with_sizes);
         return detail ? std::nullopt : std::optional(Kind{m.testcase, m.path, m.unit});
       })) {
    std::ranges::stable_sort(group, {}, &Measurement::value);
    const Measurement& lowest = *group.front();
    rows.push_back({short_case_name(lowest.testcase), path_text(lowest.path), lowest.unit,
                    figure_text(lowest.value), figure_text(group[group.size() / 2]->value),
                    figure_text(group.back()->value),
                    lowest.to.empty() ? lowest.from.text() : fmt::format("{}>{}", lowest.from, lowest.to)});
  }
  return rows;
}

// The smallest and the largest size of each collective.
std::vector<Row> collective_rows(const Report& report) {
  std::vector<Row> rows{
      {"Collective", "Path", "Size", "algbw GB/s", "busbw GB/s", "p50 us", "p95 us", "p99 us"}};
  for (const auto& group : grouped<std::string>(report, [](const Measurement& m) {
         return m.bytes > 0 ? std::optional(m.testcase.text()) : std::nullopt;
       })) {
    for (const std::uint64_t bytes : std::set{group.front()->bytes, group.back()->bytes}) {
      Row& row = rows.emplace_back(
          Row{group.front()->testcase, path_text(group.back()->path), baselines::size_text(bytes)});
      for (const auto* measurement : group) {
        if (measurement->bytes == bytes) row.push_back(figure_text(measurement->value));
      }
    }
  }
  return rows;
}

}  // namespace

std::string short_case_name(std::string name) {
  for (const std::string_view common : {"multinode_", "device_to_device_"}) {
    if (contains(name, common)) name.erase(name.find(common), common.size());
  }
  return name;
}

std::string figures_text(const Report& report, const Style& style) {
  const bool has_collectives = std::ranges::count(report.measurements, "busbw", &Measurement::statistic) > 0;
  const auto text_of = [&](const std::vector<Row>& rows) {
    return rows.size() > 1 ? "\n" + columns(rows, style) : "";
  };
  return (has_collectives ? text_of(collective_rows(report)) : "") +
         text_of(spread_rows(report, !has_collectives));
}

}  // namespace mndiag::rendering
