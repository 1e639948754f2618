#include "orchestrator/operations/attribute/snapshot_rendering.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "results/model/ranges.hpp"
#include "results/model/text.hpp"

namespace mndiag::attribution {
namespace {

std::string state_in_words(const JobProcess& process) {
  static const Dictionary names{{"R", "running"}, {"S", "sleeping"}, {"D", "in the kernel"},
                                {"T", "stopped"}, {"t", "traced"},   {"Z", "dead"}};
  const std::string name = names.contains(process.state) ? names.at(process.state) : process.state;
  return process.state == "D" && !process.waits_in.empty() ? fmt::format("{} ({})", name, process.waits_in)
                                                           : name;
}

}  // namespace

Json snapshot_json(const std::vector<HostProcesses>& snapshot) {
  Json all = Json::array();
  for (const auto& [host, processes] : snapshot) {
    for (const auto& process : processes) {
      Json& entry = all.emplace_back(Json{{"host", host}});
      entry.update(to_json_value(process));
      entry["started"] =
          utc_text(std::chrono::system_clock::from_time_t(static_cast<std::time_t>(process.started)));
    }
  }
  return all;
}

std::string snapshot_text(const std::vector<HostProcesses>& snapshot, const rendering::Style& style) {
  struct Group {
    std::size_t count = 0;
    std::set<std::string> hosts;
  };
  std::map<std::string, Group> by_state;
  for (const auto& [host, processes] : snapshot) {
    for (const auto& process : processes) {
      Group& group = by_state[state_in_words(process)];
      ++group.count;
      group.hosts.insert(host);
    }
  }
  std::multimap<std::size_t, rendering::Row> by_count;
  for (const auto& [state, group] : by_state)
    by_count.insert(
        {group.count,
         {std::to_string(group.count), state, fold_host_names({group.hosts.begin(), group.hosts.end()})}});
  std::vector<rendering::Row> rows;
  for (const auto& entry : by_count) rows.push_back(entry.second);
  return rows.empty() ? "" : "\nThe job's processes:\n" + rendering::columns(rows, style, 2);
}

}  // namespace mndiag::attribution
