#include "results/model/hardware.hpp"

#include <algorithm>
#include <cmath>

#include "results/model/text.hpp"

namespace mndiag {

double RdmaPort::gigabits() const { return parse_real(rate.substr(0, rate.find(' '))).value_or(0); }

PcieLink PciDevice::within_its_slot(PcieLink own) const {
  if (const auto slot = bridges.empty() ? std::nullopt : bridges.back().link) {
    own.max_width = std::min(own.max_width, slot->max_width);
    own.max_gigatransfers = std::min(own.max_gigatransfers, slot->max_gigatransfers);
  }
  return own;
}

// The speeds are 2.5, 5, 8, and from there double.
std::string pcie_generation(double gigatransfers) {
  return "Gen" + std::to_string(gigatransfers < 2 ? 0 : std::lround(std::log2(gigatransfers)));
}

double gigatransfers_of_generation(unsigned generation) {
  return generation < 3 ? 2.5 * generation : std::exp2(generation);
}

std::string sysfs_pci_address(std::string_view bus_id) {
  constexpr std::size_t shortest = std::string_view("0000:00:00.0").size();
  while (bus_id.size() > shortest && bus_id.front() == '0') bus_id.remove_prefix(1);
  return lower_case(bus_id);
}

}  // namespace mndiag
