// Grades a fabric's trials against what their paths should carry. Rates are natural logarithms.
#pragma once

#include <map>

#include "results/localisation/baseline.hpp"
#include "results/localisation/fabric.hpp"
#include "results/localisation/graded_trials.hpp"

namespace mndiag::localisation {

// Beyond any slowness.
inline constexpr double deficit_of_a_failure = 100;
// In spreads: noise does not go so far.
inline constexpr double beyond_noise = 4.5;

// As a deficit: two fifths of the rate.
inline constexpr double beyond_any_noise = 0.9;

// The directions in which a trial crosses a segment: a bit for each of its two lanes.
using Ways = std::uint8_t;
inline constexpr Ways up_and_down = 0b11;

struct Crossing {
  int segment = 0;
  float limit = 0;  // The trial's share of the segment, in units of the fastest adapter.
  Ways ways = 0;
};

// What a trial met on its way, and what is normal for it.
struct Passage {
  std::vector<Crossing> crossings;
  topology::AdapterPair pair;
  int round = 0;
  int level = 0;
  bool is_contended = false;  // Others may have held it up between the switches.
  int hashed_with = 1;        // The most transfers on one of its hidden segments.
  double bad_luck = 0;        // The most deficit that hashing can give it.
  double design_rate = 0;     // What the map's speeds allow it, in the same units.

  double normal_rate = 0;  // In the same units.
  double least_deficit = 0;
  bool is_by_design = false;
  // It failed, or is slower than noise and an unlucky choice of routes could make it.
  bool stands_out = false;
  bool is_repeat =
      false;  // An earlier trial of its pair fared the same, so on a fixed route this adds nothing.
};

class FabricEvidence {
 public:
  // Takes the fastest cluster of each group of like trials for normal, which holds when most are faulty.
  FabricEvidence(topology::Paths& paths, std::span<const FabricTrial> trials, double least_loss);

  // Takes the trials that are not `explained` for normal. Transfers that share hashed routes vary widely on a
  // sound fabric, which shows once those are left out that are slow, and `not_by_hashing`.
  void grade_again(std::vector<bool> explained, std::vector<bool> not_by_hashing);

  // The deficit below which a cause is not worth a word, however little noise there is.
  [[nodiscard]] double least_reported() const { return least_deficit_; }

  // In the same order, that of the trials that have a path and a result.
  GradedTrials observations;
  std::vector<Passage> passages;

 private:
  struct Group {
    std::vector<std::uint32_t> members;  // Those that have a rate.
    Baseline normal;
    bool is_by_design = false;
    double hashing = 0;  // The spread that it adds.
  };

  void trace_round(topology::Paths& paths, std::span<const std::size_t> round);
  [[nodiscard]] std::vector<double> rates_of(const Group& group, const std::vector<bool>& left_out) const;
  [[nodiscard]] const Group* reference_group() const;
  [[nodiscard]] Baseline fastest_cluster(const Group& group, double ceiling) const;
  [[nodiscard]] double spread_between_same_leaves(int level, const std::vector<bool>& left_out) const;
  void allow_for_hashing(int level, const std::vector<bool>& left_out);
  void hold_to_design(Group& group, const Group& reference) const;
  void grade();

  const topology::Graph& graph_;
  std::span<const FabricTrial> trials_;
  double least_deficit_;
  double least_spread_;
  bool knows_speeds_;
  std::vector<Group> groups_;
};

}  // namespace mndiag::localisation
