// Which of a run's figures fall outside a baseline. Whom that accuses is decided in judgement.hpp.
#pragma once

#include <set>

#include "results/baselines/baseline.hpp"

namespace mndiag::baselines {

struct BaselineTerms {
  bool any_size = false;             // Use the nearest profile, if the baseline has none of the run's size.
  std::set<std::string> concurrent;  // The test cases whose transfers run beside each other.
  bool undisturbed = false;  // By a fault or a foreign process, so a Skip means only that time ran out.
  MNDIAG_FIELDS(any_size, concurrent)
};

// Who has a hand in a figure.
enum class Hands { one_device, one_pair, many };

struct JudgedFigure {
  const Measurement* measurement = nullptr;
  double value = 0;  // That of a retest, if it was better.
  bool outside = false;
};

// A series, held against its baseline.
struct Standing {
  Quantity quantity;
  Hands hands = Hands::many;
  double typical = 0;  // The baseline's median.
  double limit = 0;
  double median_limit = 0;
  std::vector<JudgedFigure> figures;  // Never empty.
  bool uniformly_slow = false;        // Too few are up to the baseline to single out the others.

  [[nodiscard]] double median() const;
};

// In a disturbed run, only the figures of devices that passed count. If the profile is of another size, the
// limits of what depends on the size widen in proportion.
std::vector<Standing> standings_of(const Report& report, const Profile& profile, double tolerance,
                                   const BaselineTerms& terms);

}  // namespace mndiag::baselines
