// What is wrong with a fabric by its map and its switches' own account, without any transfer.
#pragma once

#include <vector>

#include "results/model/finding.hpp"
#include "results/topology/graph.hpp"

namespace mndiag::topology {

// The finding has its parts, and is yet to be located at the hosts behind them.
struct CableFault {
  Finding finding;
  int node = 0;                    // The adapters behind this one are affected.
  std::vector<int> cables;         // That may carry less for it.
  std::vector<std::string> hosts;  // That have lost an adapter by it.
};

std::vector<CableFault> check_cables(const Graph& graph);

// With the end that is nearer to the hosts first.
std::string cable_name(const Graph& graph, int cable);

}  // namespace mndiag::topology
