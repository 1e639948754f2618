// Chooses the fewest suspects that explain the odd trials.
#pragma once

#include <vector>

#include "results/localisation/fit.hpp"

namespace mndiag::localisation {

struct Choice {
  std::size_t suspect = 0;
  Fit fit;
};

// The suspects that fit one set of trials equally well. The first is the one whose trials they are.
using Rivals = std::vector<Choice>;

// The parts that a cover is chosen from, which are numbered from zero.
class Lineup {
 public:
  virtual ~Lineup() = default;

  [[nodiscard]] virtual std::size_t size() const = 0;
  // `taken` marks the observations to leave out.
  [[nodiscard]] virtual Fit fit(std::size_t suspect, const std::vector<bool>& taken) const = 0;
  // Those that an observation passes through.
  [[nodiscard]] virtual std::vector<std::size_t> on_path_of(std::uint32_t position) const = 0;
};

// No observation is explained twice. Those that only a cleared part could explain are left out.
std::vector<Rivals> find_cover(const Lineup& suspects, const GradedTrials& evidence);

}  // namespace mndiag::localisation
