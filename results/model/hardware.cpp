#include "results/model/hardware.hpp"

#include <algorithm>
#include <cmath>

#include "results/model/text.hpp"

namespace mndiag {

double RdmaPort::gigabits() const { return parse_real(rate.substr(0, rate.find(' '))).value_or(0); }

std::vector<std::string> choose_rails(std::string_view list, std::vector<RdmaPort>& ports) {
  const auto take = [&](char mark) {
    const bool is_there = list.starts_with(mark);
    list.remove_prefix(is_there ? 1 : 0);
    return is_there;
  };
  const bool excludes = take('^');
  const bool is_exact = take('=');
  const auto items = words(list, ",");
  for (auto& port : ports) port.is_rail = excludes || items.empty();
  std::vector<std::string> unmatched;
  for (const auto item : items) {
    const auto parts = split(item, ':');
    bool is_matched = false;
    for (auto& port : ports) {
      if (!(is_exact ? port.adapter == parts[0] : port.adapter.starts_with(parts[0])) ||
          (parts.size() > 1 && !parts[1].empty() && parse_integer(parts[1]) != port.number))
        continue;
      port.is_rail = !excludes;
      port.is_named |= !excludes && port.adapter == parts[0];
      is_matched = true;
    }
    if (!is_matched && !excludes) unmatched.emplace_back(item);
  }
  return unmatched;
}

PcieLink PciDevice::within_its_slot(PcieLink own) const {
  if (const auto slot = bridges.empty() ? std::nullopt : bridges.back().link) {
    own.max_width = std::min(own.max_width, slot->max_width);
    own.max_gigatransfers = std::min(own.max_gigatransfers, slot->max_gigatransfers);
  }
  return own;
}

// The speeds are 2.5, 5, 8, and from there double.
long pcie_generation_of(double gigatransfers) {
  return gigatransfers < 2 ? 0 : std::lround(std::log2(gigatransfers));
}

std::string plain_guid(std::string_view text) {
  std::string guid = lower_case(text);
  std::erase(guid, ':');
  return guid.substr(std::min(guid.find_first_not_of("0x"), guid.size()));
}

std::string pcie_generation(double gigatransfers) {
  return "Gen" + std::to_string(pcie_generation_of(gigatransfers));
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
