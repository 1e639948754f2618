// The shape of a map: its levels, what they join, and how far apart its switches are.
#pragma once

#include <cstdint>
#include <vector>

#include "results/model/topology.hpp"

namespace mndiag::topology {

// Borrows the map. Cables that are missing are no part of it.
class Graph {
 public:
  struct Link {
    int cable;
    int node;  // At its other end.
  };
  static constexpr std::int16_t unreachable = -1;

  explicit Graph(const Topology& map);

  [[nodiscard]] const Topology& map() const { return map_; }
  // From a switch to other switches.
  [[nodiscard]] const std::vector<Link>& links(int node) const { return links_[node]; }
  [[nodiscard]] std::vector<Link> uplinks(int node) const;
  // These two are -1 for an adapter that is on no switch.
  [[nodiscard]] int leaf_of(int adapter) const { return attachments_[adapter].node; }
  [[nodiscard]] int cable_of(int adapter) const { return attachments_[adapter].cable; }
  [[nodiscard]] const std::vector<int>& adapters_on(int leaf) const { return adapters_[leaf]; }
  [[nodiscard]] std::vector<int> adapters_behind(int node) const;

  // 0 for an adapter, 1 for a leaf, which is a switch that has adapters, and so on upward.
  [[nodiscard]] int level(int node) const { return levels_[node]; }
  [[nodiscard]] int depth() const { return static_cast<int>(groups_.size()); }
  // The end of a cable that is nearer to the hosts, and the other.
  [[nodiscard]] int lower_end(int cable) const;
  [[nodiscard]] int upper_end(int cable) const { return map_.cables[cable].other_end(lower_end(cable)); }

  // The switches that reach each other without going above a level share a group, such as a pod, which has
  // the number of one of them. At level 1 each leaf is alone.
  [[nodiscard]] int group(int level, int node) const { return groups_[level - 1][node]; }
  // The level at which two leaves meet, or 0 if they do not.
  [[nodiscard]] int meeting_level(int one, int other) const;

  // In cables, by node.
  [[nodiscard]] const std::vector<std::int16_t>& distances_to(int leaf) const;

 private:
  [[nodiscard]] std::vector<std::int16_t> distances_from(std::vector<int> nodes) const;
  void find_groups();

  const Topology& map_;
  std::vector<std::vector<Link>> links_;
  std::vector<Link> attachments_;
  std::vector<std::vector<int>> adapters_;
  std::vector<std::int16_t> levels_;
  std::vector<std::vector<int>> groups_;
  mutable std::vector<std::vector<std::int16_t>> distances_;
};

}  // namespace mndiag::topology
