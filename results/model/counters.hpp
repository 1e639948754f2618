// What a rise in an error counter of a port or a PCI device means.
#pragma once

#include <string>
#include <vector>

#include "results/model/hardware.hpp"

namespace mndiag {

struct CounterChanges {
  std::vector<std::string> rises;  // As "symbol_error rose by 12".
  bool fails = false;              // A sound link does not do that.
  bool were_reset = false;
  std::vector<std::string> stuck;  // At their largest value, so that they show nothing more.
};

// The names are those of sysfs. A counter that either reading lacks is passed over.
CounterChanges changes_in(const CounterValues& before, const CounterValues& after);

}  // namespace mndiag
