// Synthetic fat trees with planted faults. They route and share bandwidth by rules of their own, without the
// product's paths.
#pragma once

#include <cstdint>
#include <random>
#include <vector>

#include "results/localisation/fabric.hpp"

namespace mndiag::planted {

// Fixed routes are in the map. Adaptive ones spread a transfer over all shortest paths, and hashed ones, as
// in ECMP, send it over one that the map does not tell.
MNDIAG_ENUM(Routes, fixed, adaptive, hashed)

struct FabricDesign {
  int hosts = 16;
  int rails = 1;
  int hosts_on_a_leaf = 4;
  int uplinks = 4;      // Of a leaf.
  int parallel = 1;     // Cables between two switches.
  int pods = 1;         // More make three levels.
  int pod_uplinks = 0;  // Of each of a pod's spines.
  Routes routes = Routes::fixed;
  double noise = 0.01;
};

struct FabricFault {
  localisation::FabricPart part;
  double share = 0;  // Of its capacity that is left. With none, it silently drops everything.
};

class Fabric {
 public:
  explicit Fabric(const FabricDesign& design);

  void plant(FabricFault fault);
  [[nodiscard]] std::vector<int> cables_of(const localisation::FabricPart& part) const;

  // Rates are shared max-min fairly.
  void run(const topology::FabricRound& round, int number, bool retest,
           std::vector<localisation::FabricTrial>& trials);

  FabricDesign design;
  Topology map;
  std::vector<FabricFault> faults;
  std::mt19937_64 random;

  // Nodes. Adapters come first, leaf by leaf.
  [[nodiscard]] int adapters() const { return design.hosts * design.rails; }
  [[nodiscard]] int leaves() const { return adapters() / design.hosts_on_a_leaf; }
  [[nodiscard]] int spines_in_a_pod() const { return design.uplinks / design.parallel; }
  [[nodiscard]] int cores() const { return spines_in_a_pod() * design.pod_uplinks; }
  [[nodiscard]] int leaf(int number) const { return adapters() + number; }
  [[nodiscard]] int spine(int pod, int number) const {
    return leaf(leaves()) + pod * spines_in_a_pod() + number;
  }
  [[nodiscard]] int core(int number) const { return spine(design.pods, number); }
  [[nodiscard]] int pod_of(int leaf_number) const { return leaf_number / (leaves() / design.pods); }
  // Cables. An adapter's has the adapter's number.
  [[nodiscard]] int uplink(int leaf_number, int number) const {
    return adapters() + leaf_number * design.uplinks + number;
  }
  [[nodiscard]] int pod_uplink(int pod, int core_number) const {
    return uplink(leaves(), 0) + pod * cores() + core_number;
  }

 private:
  // Cables that follow each other, and share a load.
  struct Bundle {
    int first;
    int count;
    bool is_upward;
  };

  void add_routes();
  [[nodiscard]] std::vector<Bundle> path(int from, int to) const;
  [[nodiscard]] std::vector<double> share_out(const std::vector<std::vector<Bundle>>& paths) const;

  std::vector<double> shares_;  // By cable.
};

Fabric random_fabric(std::uint64_t seed, std::optional<Routes> routes = std::nullopt);

struct FabricDiagnosis {
  std::vector<localisation::FabricCause> causes;
  std::size_t rounds = 0;  // With the retests.
  std::size_t cables_not_crossed = 0;
  double seconds = 0;  // Of the last localisation.
};
FabricDiagnosis diagnose(Fabric& fabric);

struct FabricScore {
  // Each fault is five times the noise, has sound peers or halves the design, and lies behind no other.
  bool clear = true;
  bool exact =
      true;  // Each has one cause, of just its part or the parts that hidden routes cannot tell from it.
  int healthy_blamed = 0;
};
FabricScore score(const Fabric& fabric, const std::vector<localisation::FabricCause>& causes);

}  // namespace mndiag::planted
