// Synthetic clusters with known faults, and a scorer. Neither shares any code with the localisation.
#pragma once

#include <cstdint>
#include <random>
#include <vector>

#include "results/localisation/localise.hpp"

namespace mndiag::planted {

// The standard distributions differ between libraries; these give the same cases everywhere.
class Dice {
 public:
  explicit Dice(std::uint64_t seed) : engine_(seed) {}
  int below(int limit) { return static_cast<int>(engine_() % static_cast<std::uint64_t>(limit)); }
  double uniform() { return (static_cast<double>(engine_() >> 11) + 0.5) * 0x1p-53; }
  double normal();

  template <typename Item>
  void shuffle(std::vector<Item>& items) {
    for (auto left = static_cast<int>(items.size()); left > 1; --left)
      std::swap(items[left - 1], items[below(left)]);
  }

 private:
  std::mt19937_64 engine_;
};

// The ranks from `first` up to, but without, `last`.
struct Block {
  int first = 0;
  int last = 0;
  bool has(int rank) const { return first <= rank && rank < last; }
  int size() const { return last - first; }
  bool operator==(const Block&) const = default;
};

// Affects what leaves or enters `near`: to and from `far` if that has ranks, otherwise anywhere outside.
struct Fault {
  Scope scope = Scope::device;
  Block near;
  Block far;
  std::optional<Direction> direction;
  double loss = 1;  // The share of the rate that is lost. All of it means that transfers fail.
  std::optional<int> only_testcase;

  bool dead() const { return loss >= 1; }
  bool affects(int from, int to) const;
  localisation::Part part() const;
};

enum class Sampling { full, ring, gpu_to_rack };

struct Cluster {
  int hosts = 4;
  int devices_per_host = 1;
  int racks = 1;
  bool network = false;         // Hosts are joined by a network, a path of its own. Otherwise all is NVLink.
  double cross_rack_share = 1;  // Of the rate within a rack, by design.
  double noise = 0.003;         // The standard deviation of a rate, over the rate.
  bool heavy_tails = false;     // One transfer in five also runs at as little as half the rate.
  Sampling sampling = Sampling::full;
  int testcases = 1;
  int repeats = 1;
  std::vector<Fault> faults;
  std::uint64_t seed = 1;

  int ranks() const { return hosts * devices_per_host; }
  Block host_of(int rank) const;
  Block rack_of(int rank) const;
  std::vector<localisation::Place> places() const;
};

// The first measurements. Which pairs they are does not depend on the faults.
std::vector<localisation::Trial> measure(const Cluster& cluster);

struct Diagnosis {
  std::vector<localisation::Cause> causes;
  std::vector<localisation::Trial> retests;
  double first_seconds = 0;  // In `localise`.
  double seconds = 0;        // In that, the plan and the second pass.
};

// Localises, answers the retests from the planted faults, and localises again.
Diagnosis diagnose(const Cluster& cluster);

// 8 to 576 devices with up to three faults, each of which shows in a trial that no other touches.
Cluster random_cluster(std::uint64_t seed);

struct Score {
  bool clear = false;        // Every fault exceeds five times the noise.
  bool inseparable = false;  // No measurement could tell some fault from another part.
  bool exact = false;        // One cause for each fault, with just the right candidates, and no other.
  int healthy_blamed = 0;    // Causes none of whose candidates is a faulty part.
};

Score score(const Cluster& cluster, const std::vector<localisation::Cause>& causes);

}  // namespace mndiag::planted
