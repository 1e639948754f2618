// Explains failed and slow transfers by the fewest cables and switches of a network's map. Pure functions.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "results/model/finding.hpp"
#include "results/topology/rounds.hpp"

namespace mndiag::localisation {

// Two devices that sent to each other at the same time. Each waits for the other, and acknowledgements travel
// backward, so a fault on either way shows in both.
struct FabricTrial {
  std::vector<int> one;  // The adapters of each end, as nodes. Data is shared among several.
  std::vector<int> other;
  int round = 0;  // The trials of a round ran together.
  int kind = 0;   // Rates are compared only within a kind, such as a pair of GPU models.
  bool failed = false;
  std::optional<double> rate;  // Of the slower direction.
  bool retest = false;

  // Both ways, over each pair of adapters.
  [[nodiscard]] std::vector<topology::Hop> hops(topology::Paths& paths) const;
};

struct FabricPart {
  Scope scope = Scope::cable;  // Or a switch, or a host with all its adapters.
  int number = 0;              // Of the cable, or else of the node; for a host, of one of its adapters.
  bool only_uplinks = false;   // Of a switch.

  auto operator<=>(const FabricPart&) const = default;
};

struct FabricCause {
  // One, or those that the trials cannot tell apart. None if what went wrong fits no part.
  std::vector<FabricPart> candidates;
  std::vector<std::size_t> trials;  // What it explains, as positions in the input.
  bool slow = false;                // Otherwise some of them failed.
  double ratio = 1;                 // If slow: its rate over what is normal.
  bool is_by_design = false;  // What is normal comes from the map's speeds, since it has no sound peers.
  bool is_partial = false;    // Other pairs that passed it were normal.
  std::vector<int> cables;    // All those of its candidates.
};

// `least_loss` is the share of its rate that a transfer may lose and never be slow, however quiet the others.
// Every failed trial is explained by one cause. Slowness stands unless its retests speak against it.
std::vector<FabricCause> localise_in_fabric(topology::Paths& paths, std::span<const FabricTrial> trials,
                                            double least_loss);

// Those that are not missing, and that no trial can have crossed.
std::vector<int> cables_not_crossed(topology::Paths& paths, std::span<const FabricTrial> trials);

// What the retests are to settle. It takes in fainter signs than would stand by themselves.
topology::Doubts doubts_in_fabric(topology::Paths& paths, std::span<const FabricTrial> trials,
                                  double least_loss);

}  // namespace mndiag::localisation
