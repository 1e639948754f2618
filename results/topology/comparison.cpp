#include "results/topology/comparison.hpp"

#include <algorithm>
#include <map>

#include "results/model/text.hpp"
#include "results/topology/graph.hpp"

namespace mndiag::topology {
namespace {

// An adapter keeps its identity when it is replaced, and a switch when it is renamed.
std::vector<std::string> identities_of(const FabricNode& node) {
  const std::string own_name = node.aliases.empty() ? node.adapter : node.aliases.front();
  std::vector identities{lower_case(node.is_switch() ? node.name : node.host + "\n" + own_name)};
  if (!node.guid.empty())
    identities.insert(node.is_switch() ? identities.begin() : identities.end(), "\n" + node.guid);
  return identities;
}

// By node of `other`, the node of `map` that it is, or -1.
std::vector<int> counterparts(const Topology& map, const Topology& other) {
  std::map<std::string, int> known;
  for (int node = 0; node < std::ssize(map.nodes); ++node) {
    for (const auto& identity : identities_of(map.nodes[node])) known.try_emplace(identity, node);
  }
  std::vector<int> found;
  for (const auto& node : other.nodes) {
    const auto identities = identities_of(node);
    const auto match =
        std::ranges::find_if(identities, [&](const std::string& one) { return known.contains(one); });
    found.push_back(match == identities.end() ? -1 : known.at(*match));
  }
  return found;
}

const std::string& port_at(const Cable& cable, int node) {
  return cable.from == node ? cable.from_port : cable.to_port;
}

// A cable list may call a port 1/3 or swp3, which the fabric's numbers cannot be held against.
bool ports_differ(const std::string& saved, const std::string& live) {
  return parse_integer(saved) && parse_integer(saved) != parse_integer(live);
}

class Comparison {
 public:
  Comparison(Topology& live, std::vector<Cable> saved)
      : live_(live), saved_(std::move(saved)), is_matched_(live.cables.size()) {
    for (int number = 0; number < std::ssize(live.cables); ++number) {
      for (const int end : {live.cables[number].from, live.cables[number].to})
        cables_at_.emplace(end, number);
    }
  }

  void perform() {
    match(false, [](const Cable& saved, const Cable& now, int end) {
      const int far = saved.other_end(end);
      return now.other_end(end) == far && !ports_differ(port_at(saved, end), port_at(now, end)) &&
             !ports_differ(port_at(saved, far), port_at(now, far));
    });
    match(true, [](const Cable& saved, const Cable& now, int end) {
      return now.other_end(end) == saved.other_end(end);
    });
    // An adapter has one cable, wherever it leads now. So has a port, and a switch's stays a switch's.
    match(true, [&](const Cable&, const Cable&, int end) { return !live_.nodes[end].is_switch(); });
    match(true, [&](const Cable& saved, const Cable& now, int end) {
      return live_.nodes[saved.from].is_switch() && live_.nodes[now.from].is_switch() &&
             port_at(saved, end) == port_at(now, end);
    });
    for (Cable& cable : saved_) {
      cable.is_missing = true;
      cable.reading.reset();
      live_.cables.push_back(std::move(cable));
    }
  }

 private:
  // Takes the saved cables that a live one at either end fits.
  void match(bool has_moved, const auto& fits) {
    std::erase_if(saved_, [&](const Cable& saved) {
      for (const int end : {saved.from, saved.to}) {
        for (auto [entry, last] = cables_at_.equal_range(end); entry != last; ++entry) {
          Cable& now = live_.cables[entry->second];
          if (is_matched_[entry->second] || !fits(saved, now, end)) continue;
          is_matched_[entry->second] = true;
          if (has_moved) now.noted().moved_from = live_.name_of(saved);
          // A list's round figure is above the data rate of the older kinds of link.
          if (now.gigabits > 0 && now.gigabits < 0.75 * saved.gigabits)
            std::tie(now.noted().saved_rate, now.noted().saved_gigabits) =
                std::tie(saved.rate, saved.gigabits);
          return true;
        }
      }
      return false;
    });
  }

  Topology& live_;
  std::vector<Cable> saved_;
  std::multimap<int, int> cables_at_;
  std::vector<bool> is_matched_;
};

}  // namespace

std::optional<Topology> compare_with_saved(Topology live, const Topology& saved) {
  std::vector<int> numbers = counterparts(live, saved);
  int surplus_of_known = 0;
  for (std::size_t node = 0; node < numbers.size(); ++node) {
    const FabricNode& old = saved.nodes[node];
    if (old.is_switch()) surplus_of_known += numbers[node] >= 0 ? 1 : -1;
    if (numbers[node] >= 0) {
      live.nodes[numbers[node]].name = old.name;
      continue;
    }
    numbers[node] = static_cast<int>(live.nodes.size());
    live.nodes.push_back({old.name, old.host, old.adapter, old.guid, old.aliases});
  }
  if (surplus_of_known <= 0) return std::nullopt;
  std::vector<Cable> cables = saved.cables;
  for (Cable& cable : cables)
    std::tie(cable.from, cable.to) = std::pair(numbers[cable.from], numbers[cable.to]);
  Comparison(live, std::move(cables)).perform();
  live.has_saved_rates = !saved.is_live && std::ranges::all_of(saved.cables, [](const Cable& cable) {
    return cable.gigabits > 0;
  });
  return live;
}

std::vector<bool> nodes_in_view(const Topology& map, const Topology& later) {
  const Graph graph(map);
  const std::vector<int> numbers = counterparts(later, map);
  std::map<int, int> surplus_of_seen;  // By subnet.
  for (int node = 0; node < std::ssize(map.nodes); ++node) {
    if (map.nodes[node].is_switch())
      surplus_of_seen[graph.group(graph.depth(), node)] += numbers[node] >= 0 ? 1 : -1;
  }
  std::vector<bool> in_view;
  for (int node = 0; node < std::ssize(map.nodes); ++node)
    in_view.push_back(graph.level(node) == 0 || surplus_of_seen[graph.group(graph.depth(), node)] > 0);
  return in_view;
}

void note_later_reading(Topology& map, const Topology& later) {
  const std::vector<bool> in_view = nodes_in_view(map, later);
  std::map<std::pair<std::string, std::string>, const Cable*> by_port;
  for (const Cable& cable : later.cables) {
    for (const int end : {cable.from, cable.to})
      by_port[{later.nodes[end].guid, port_at(cable, end)}] = &cable;
  }
  const bool has_counters = map.counter_readings == 1 && later.counter_readings > 0;
  for (Cable& cable : map.cables) {
    if (cable.is_missing) continue;
    if (!in_view[cable.to]) {
      cable.noted().from.is_unread = cable.noted().to.is_unread = true;
      continue;
    }
    const std::string& guid = map.nodes[cable.to].guid;
    const auto found = by_port.find({guid, cable.to_port});
    if (found == by_port.end()) {
      cable.noted().went_down = true;
      continue;
    }
    const Cable& now = *found->second;
    if (now.gigabits > 0 && now.gigabits < cable.gigabits) cable.noted().rate_after = now.rate;
    if (!has_counters || !now.reading) continue;
    const bool is_same_way = later.nodes[now.to].guid == guid;
    const auto note = [](PortCounters& counters, const PortCounters& read) {
      counters.after = read.before;
      counters.is_unread |= read.is_unread;
    };
    note(cable.noted().from, is_same_way ? now.reading->from : now.reading->to);
    note(cable.noted().to, is_same_way ? now.reading->to : now.reading->from);
  }
  if (has_counters) map.counter_readings = 2;
}

}  // namespace mndiag::topology
