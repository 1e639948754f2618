// Which cables data takes between two adapters.
#pragma once

#include <map>
#include <unordered_map>
#include <vector>

#include "results/topology/graph.hpp"

namespace mndiag::topology {

// One step of a path: a cable, or all those among which the switches choose.
struct Segment {
  std::vector<int> cables;
  // In units of the fastest adapter. A cable of unknown speed counts as one, and a trunk as the adapters
  // behind it.
  double capacity = 1;
  bool is_hidden = false;  // Nobody knows which of several cables a transfer takes.
};

struct Hop {
  int segment = 0;
  bool is_upward = false;

  // Each direction of a segment has a number of its own.
  [[nodiscard]] std::size_t lane() const {
    return 2 * static_cast<std::size_t>(segment) + (is_upward ? 1 : 0);
  }
};

// Follows a switch's routes where it has them, and otherwise every shortest path. Borrows the graph.
class Paths {
 public:
  explicit Paths(const Graph& graph);

  [[nodiscard]] const Graph& graph() const { return graph_; }
  // The first have the numbers of the cables that they are. Others are added as paths are found.
  [[nodiscard]] const std::vector<Segment>& segments() const { return segments_; }
  [[nodiscard]] bool knows_speeds() const { return knows_speeds_; }

  // Appends the path from one adapter to another, with their own cables. Nothing if none joins them.
  void trace(int from, int to, std::vector<Hop>& hops);

 private:
  struct Step {
    Hop hop;
    int switches = 0;  // Where it leads, as a position in places_.
  };

  int place_of(std::vector<int> switches);
  Step step_from(int place, int adapter, bool follows_routes);

  const Graph& graph_;
  bool knows_speeds_;
  std::vector<Segment> segments_;
  std::map<std::vector<int>, int> segment_numbers_;
  std::vector<std::vector<int>> places_;  // The first are the nodes, each alone.
  std::map<std::vector<int>, int> place_numbers_;
  std::unordered_map<std::uint64_t, Step> steps_;
};

}  // namespace mndiag::topology
