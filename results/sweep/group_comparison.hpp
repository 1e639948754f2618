// Finds a group that is slow as a whole, which its own run cannot see.
#pragma once

#include "results/baselines/series.hpp"

namespace mndiag::sweep {

class GroupComparison {
 public:
  // Only runs that passed, with nothing slow in them, take part.
  void add(const Report& report);
  // A warning for each slow group, about its worst figure.
  [[nodiscard]] std::vector<Finding> slow_groups(Backend backend) const;

 private:
  struct Figure {
    double median;
    std::size_t group;
  };
  struct Figures {
    baselines::Quantity quantity;
    std::vector<Figure> of_groups;
  };

  std::vector<std::vector<std::string>> groups_;  // Their devices.
  std::map<std::string, Figures> by_conditions_;
};

}  // namespace mndiag::sweep
