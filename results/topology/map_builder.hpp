// What the readers of maps share.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "results/model/topology.hpp"

namespace mndiag::topology {

// Its functions throw a usage failure for what is past a limit or contradicts the rest.
class MapBuilder {
 public:
  explicit MapBuilder(MapSource source) : map{.source = source} {}

  // Finds it by its name in any letter case, or adds it.
  int switch_named(std::string_view name);
  // An adapter without a name is new each time.
  int adapter_of(std::string_view host, std::string_view adapter);
  int add_node(FabricNode node);

  // A cable that is listed from each of its ends counts once. Returns its number.
  int add_cable(Cable cable);
  // -1 if that port has none.
  [[nodiscard]] int cable_at(int node, const std::string& port) const;
  void add_route(int at, int destination, int cable);

  Topology map;

 private:
  std::map<std::string, int> nodes_;
  std::map<std::pair<int, std::string>, int> cables_;
  std::size_t route_entries_ = 0;
};

// Calls `read` with each line, and puts the line's number before any usage failure that it throws.
void for_each_line(std::string_view text, const std::function<void(std::string_view)>& read);

}  // namespace mndiag::topology
