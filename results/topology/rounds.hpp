// Few rounds that together cross every adapter and every uplink.
#pragma once

#include <vector>

#include "results/model/fields.hpp"
#include "results/topology/paths.hpp"

namespace mndiag::topology {

MNDIAG_ENUM(RoundKind, within_leaf,
            between_leaves,  // No cable has more than it can carry.
            full_uplinks)

// Two adapters, on different hosts, that send to each other at the same time.
struct AdapterPair {
  int one = 0;
  int other = 0;
  auto operator<=>(const AdapterPair&) const = default;
};

// Its pairs run together. No adapter is in two.
struct FabricRound {
  RoundKind kind = RoundKind::within_leaf;
  std::vector<AdapterPair> pairs;
};

struct RoundTerms {
  std::vector<int> adapters;  // One that several devices share is there for each, and gets as many rounds.
  bool keeps_to_rails = false;
};

// The same arguments give the same rounds. Their number grows with the map's depth, and not with its hosts.
std::vector<FabricRound> plan_rounds(Paths& paths, const RoundTerms& terms);

// What is in doubt after those.
struct Doubts {
  std::vector<int> cables;
  std::vector<AdapterPair> odd_pairs;
  std::vector<int> full_levels;  // Where it may show when the uplinks to that level are full.
  std::vector<int> dead_cables;  // No pair is to pass these.
};

// Up to eight rounds that repeat the odd pairs, and cross the cables with other partners.
std::vector<FabricRound> plan_rounds_again(Paths& paths, const RoundTerms& terms, const Doubts& doubts);

}  // namespace mndiag::topology
