// A table with one cable on each line, as sites keep in a spreadsheet.
#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <set>

#include "results/model/failure.hpp"
#include "results/model/host_list.hpp"
#include "results/model/host_table.hpp"
#include "results/model/racks.hpp"
#include "results/model/text.hpp"
#include "results/topology/map_builder.hpp"
#include "results/topology/map_files.hpp"

namespace mndiag::topology {
namespace {

constexpr std::size_t no_column = std::string::npos;

struct Columns {
  std::array<std::size_t, 2> devices{no_column, no_column};
  std::array<std::size_t, 2> ports{no_column, no_column};
  std::size_t speed = no_column;
  std::size_t routes = no_column;
};

// The first device and the first port are of one end, and the second ones of the other.
std::optional<Columns> columns_under(const std::vector<std::string>& heading) {
  static const RE2 speed("speed|rate|gbps|gbit|bandwidth");
  static const RE2 aside(
      "rack|cabinet|type|role|model|serial|label|cable|length|slot|addr|\\bip\\b|\\bmac\\b|note|guid");
  static const RE2 port(R"(port|interface|adapter|termination|\b(?:nic|hca|if|ifname|intf)\b)");
  static const RE2 device(
      R"(device|host|node|switch|server|system|leaf|^(?:(?:side|end) )?(?:source|src|)"
      R"(destination|dest|dst|target|from|to|local|remote|peer|neighbou?r|[abz])(?: side| end)?$)");
  Columns columns;
  std::array<std::size_t, 2> names{no_column, no_column};
  for (std::size_t column = 0; column < heading.size(); ++column) {
    std::string title = lower_case(heading[column]);
    std::ranges::replace_if(
        title, [](char c) { return c == '_' || c == '-' || c == '.'; }, ' ');
    if (std::ranges::count_if(title, [](char c) { return c >= '0' && c <= '9'; }) > 1) return std::nullopt;
    const auto take = [&](std::array<std::size_t, 2>& ends) {
      if (ends[1] == no_column) ends[ends[0] == no_column ? 0 : 1] = column;
    };
    if (RE2::PartialMatch(title, speed)) {
      columns.speed = std::min(columns.speed, column);
    } else if (title == "routes") {
      columns.routes = column;
    } else if (!RE2::PartialMatch(title, aside) && RE2::PartialMatch(title, port)) {
      take(columns.ports);
    } else if (!RE2::PartialMatch(title, aside) && RE2::PartialMatch(title, device)) {
      take(columns.devices);
    } else if (!RE2::PartialMatch(title, aside) && contains(title, "name")) {
      take(names);
    }
  }
  // Beside the devices, as in NetBox's lists, a name is that of a port.
  if (columns.devices[0] == no_column) {
    columns.devices = names;
  } else if (columns.devices[1] == no_column) {
    columns.devices = {std::min(columns.devices[0], names[0]), std::max(columns.devices[0], names[0])};
  } else if (columns.ports[0] == no_column && names[1] != no_column) {
    columns.ports = names;
  }
  if (columns.devices[1] == no_column) return std::nullopt;
  if (columns.ports[1] == no_column && columns.ports[0] != no_column && columns.ports[0] > columns.devices[1])
    std::swap(columns.ports[0], columns.ports[1]);
  return columns;
}

std::string stem_of(std::string_view name) {
  std::string stem = lower_case(name.substr(0, name.find('.')));
  std::erase_if(stem, [](char c) { return c >= '0' && c <= '9'; });
  return stem;
}

class CableListReader {
 public:
  explicit CableListReader(const std::vector<std::string>& hosts) {
    for (const auto& host : hosts) {
      hosts_[lower_case(host)] = host;
      if (!stem_of(host).empty()) stems_.insert(stem_of(host));
    }
  }

  // Lines above a heading are its title.
  void find_heading(std::string_view line) {
    constexpr int most_above = 5;
    if (is_blank(line.substr(line.starts_with('#') ? 1 : 0)) || columns_ || lines_tried_++ > most_above)
      return;
    const auto cells = table_row(line.substr(line.starts_with('#') ? 1 : 0)).cells;
    const auto is_data = [&](const std::string& cell) { return !rack_of(hosts_, cell).empty(); };
    if (std::ranges::any_of(cells, is_data)) lines_tried_ = most_above + 1;
    // Names such as node1 and leaf1 have a heading's words, but then no cell speaks of a port.
    const auto columns = lines_tried_ > most_above ? std::nullopt : columns_under(cells);
    if (!columns ||
        (line.find_first_of("0123456789") != std::string_view::npos && columns->ports[1] == no_column))
      return;
    columns_ = columns;
    heading_ = line;
  }

  void read(std::string_view line) {
    if (!heading_.empty() && line == heading_) is_below_heading_ = true;
    if (is_blank(line) || line.starts_with('#') ||
        (!heading_.empty() && (!is_below_heading_ || line == heading_)))
      return;
    std::vector<std::string> cells = table_row(line).cells;
    while (!cells.empty() && cells.back().empty()) cells.pop_back();
    const Columns columns = columns_ ? *columns_ : columns_without_heading(cells.size(), line);
    const auto cell = [&](std::size_t column) { return column < cells.size() ? cells[column] : ""; };
    if (cell(columns.devices[0]).empty() || cell(columns.devices[1]).empty()) {
      if (cell(columns.ports[0]).empty() && cell(columns.ports[1]).empty())
        throw_usage(fmt::format("{} does not have both ends of a cable", quote(line)));
      return;  // A spare port.
    }
    Cable cable{.from = node_for(cell(columns.devices[0]), cell(columns.ports[0])),
                .to = node_for(cell(columns.devices[1]), cell(columns.ports[1])),
                .from_port = cell(columns.ports[0]),
                .to_port = cell(columns.ports[1]),
                .is_trunk = lower_case(cell(columns.speed)) == "trunk"};
    cable.rate = cable.is_trunk ? "" : printable(cell(columns.speed).substr(0, 32));
    cable.gigabits = gigabits_of(cable.rate);
    if (!cable.rate.empty() && cable.gigabits <= 0)
      throw_usage(fmt::format("{} is not a speed such as 400G or NDR", quote(cable.rate)));
    const int number = builder_.add_cable(std::move(cable));
    if (!cell(columns.routes).empty()) note_routes(number, cell(columns.routes));
  }

  Topology finish() {
    std::multimap<std::string, int> adapters;
    for (int node = 0; node < std::ssize(builder_.map.nodes); ++node)
      adapters.emplace(lower_case(builder_.map.nodes[node].host), node);
    for (const auto& [cable, host] : routes_) {
      for (auto [one, end] = adapters.equal_range(host); one != end; ++one)
        builder_.add_route(builder_.map.cables[cable].from, one->second, cable);
    }
    return std::move(builder_.map);
  }

 private:
  static bool is_blank(std::string_view line) {
    return line.find_first_not_of(" \t,;|:+=-\"") == std::string_view::npos ||
           lower_case(line).starts_with("sep=");
  }

  static Columns columns_without_heading(std::size_t cells, std::string_view line) {
    if (cells == 2) return {.devices = {0, 1}};
    if (cells == 4 || cells == 5) return {{0, 2}, {1, 3}, 4};
    throw_usage(fmt::format("{} has {}, and no heading says what is in which", quote(line),
                            count_of(cells, "column")));
  }

  // Other hosts than those of the run must not be taken for switches that join the rails.
  int node_for(const std::string& device, const std::string& port) {
    static const RE2 adapter(R"((?i)^(?:mlx|ib[ps]?\d\w*$|en[opsx]\w*\d|hca|bnxt|i?rdma|roce|efa|nic))");
    const bool is_host = !rack_of(hosts_, device).empty() || RE2::PartialMatch(port, adapter) ||
                         stems_.contains(stem_of(device));
    return is_host ? builder_.adapter_of(device, port) : builder_.switch_named(device);
  }

  void note_routes(int cable, std::string list) {
    std::ranges::replace(list, ' ', ';');
    if (list.starts_with('@') || contains(list, ";@"))
      throw_usage(fmt::format("{} is not a list of hosts", quote(list)));
    for (const auto& host : parse_host_list(list).hosts) routes_.emplace_back(cable, lower_case(host.name));
    if (routes_.size() > 10 * most_cables)
      throw_usage(fmt::format("the routes are past the limit of {} entries", 10 * most_cables));
  }

  MapBuilder builder_{MapSource::cable_list};
  Dictionary hosts_;
  std::set<std::string> stems_;
  std::optional<Columns> columns_;
  std::string heading_;
  int lines_tried_ = 0;
  bool is_below_heading_ = false;
  std::vector<std::pair<int, std::string>> routes_;
};

}  // namespace

Topology parse_cable_list(std::string_view text, const std::vector<std::string>& hosts) {
  CableListReader reader(hosts);
  for_each_line(text.substr(0, 65536), [&](std::string_view line) { reader.find_heading(line); });
  for_each_line(text, [&](std::string_view line) { reader.read(line); });
  return reader.finish();
}

}  // namespace mndiag::topology
