// Lists the parts that odd trials pass through, each with all the trials that bear on it.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "results/localisation/graded_trials.hpp"
#include "results/localisation/layout.hpp"

namespace mndiag::localisation {

// Positions in the evidence.
using Positions = std::vector<std::uint32_t>;

// One unit, or what joins two units of a tier.
struct Site {
  Tier tier = Tier::device;
  int unit = 0;
  int other = -1;
  bool is_link() const { return other >= 0; }
  auto operator<=>(const Site&) const = default;
};

struct Suspect {
  Site site;
  std::size_t ranks = 0;                    // In `site.unit`.
  std::array<Positions, side_count> sides;  // In the order of the evidence.
};

class Suspects {
 public:
  Suspects(const Layout& layout, const GradedTrials& evidence);

  // Ordered by site.
  const std::vector<Suspect>& all() const { return suspects_; }
  // The positions in `all()` of the suspects that the transfer passes through.
  std::vector<std::size_t> on_path_of(const Observation& seen) const;

 private:
  const Layout& layout_;
  std::vector<Suspect> suspects_;
};

}  // namespace mndiag::localisation
