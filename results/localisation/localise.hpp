// Explains failed and slow transfers by the smallest set of causes. Pure functions.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "results/model/report.hpp"

namespace mndiag::localisation {

// Where a rank's device is. Hosts and racks are numbered from zero.
struct Place {
  int host = 0;
  int rack = 0;
};

// One measurement of data flowing between two ranks. A pair may be measured many times.
struct Trial {
  int from = 0;
  int to = 0;
  // Rates are compared only within a group: one test case, path and size.
  int group = 0;
  bool failed = false;         // It hung, met an error, or delivered wrong data.
  std::optional<double> rate;  // Higher is better. Absent if it failed, or ran beside others.
  bool over_network = false;   // Through the hosts' network adapters, which a host's devices may share.
};

// A part that could be at fault.
struct Part {
  Scope scope = Scope::device;  // Never `ambiguous`.
  // A device: its rank. A host: its ranks. A link: the ranks at both ends, which are two devices or all the
  // devices of two hosts. A rack boundary: the ranks of the rack, or of two racks.
  std::vector<int> ranks;
  std::optional<Direction> direction;  // Of a device, a host or one rack, if the other direction is normal.
  bool operator==(const Part&) const = default;
};

struct Cause {
  bool slow = false;  // Otherwise its transfers fail.
  // One, or several that fit equally well: then the cause is ambiguous. Ordered by their ranks.
  std::vector<Part> candidates;
  double ratio = 1;                 // If slow: its rate over that of its peers.
  std::vector<std::size_t> trials;  // What it explains, as positions in the input.
  bool is_group = false;            // Its candidates are hosts that act like a rack, though none was given.
};

// Whether one end of the pair is in the part, and the other is not.
bool crosses(const Part& part, int from, int to);

// Every failed trial is explained by one cause. Slow causes are only suspects: noise makes some, which the
// retests clear. The order of the trials does not matter. Their ranks must be positions in `places`.
std::vector<Cause> localise(std::span<const Place> places, std::span<const Trial> trials);

struct Retest {
  int from = 0;
  int to = 0;
  std::size_t like = 0;  // The trial whose test case it repeats.
};

// What to measure next, one at a time, to confirm or clear the slow causes and to separate the candidates of
// ambiguous ones: the odd transfers again, each suspect both ways against partners that no cause touches, and
// a few of those partners against each other for comparison. Its length grows with the causes, not the
// cluster.
std::vector<Retest> plan_retests(std::span<const Place> places, std::span<const Trial> trials,
                                 std::span<const Cause> causes);

// The causes that stand once the retests are in. `trials` holds the first measurements and, from
// `first_retest` on, the retests, which are in groups of their own. A cause is slow only if the retests
// agree, which takes the whole plan: a retest group of fewer than eight rates confirms nothing.
std::vector<Cause> localise_with_retests(std::span<const Place> places, std::span<const Trial> trials,
                                         std::size_t first_retest);

}  // namespace mndiag::localisation
