// What sysfs says about a host's adapters and PCI devices. An empty or absent value could not be read.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "results/model/fields.hpp"

namespace mndiag {

// Cumulative, by the name of their file.
using CounterValues = std::map<std::string, std::uint64_t>;

struct RdmaPort {
  std::string adapter;  // As mlx5_0.
  int number = 1;
  std::string state;           // ACTIVE, DOWN, INIT or ARMED.
  std::string physical_state;  // LinkUp, Polling, Disabled and so on.
  std::string link_layer;      // InfiniBand or Ethernet.
  std::string rate;            // As "400 Gb/sec (4X NDR)". A dead port shows one too.
  std::string model;
  std::string firmware;
  std::string pci_address;
  std::optional<int> gid_index;  // Of its RoCE v2 address, IPv4 if it has one.
  CounterValues counters;        // Of counters/ and hw_counters/.
  bool is_rail = true;           // NCCL_IB_HCA does not leave it out.
  bool is_named = false;         // NCCL_IB_HCA asks for it by its whole name.
  std::string guid;              // Of an InfiniBand port.
  std::string interface;         // Its network interface, if it has one.
  MNDIAG_FIELDS(adapter, number, state, physical_state, link_layer, rate, model, firmware, pci_address,
                gid_index, counters, is_rail, is_named, guid, interface)

  [[nodiscard]] bool is_active() const { return state == "ACTIVE"; }
  // Zero if the rate is not known.
  [[nodiscard]] double gigabits() const;
  // As NCCL writes it: mlx5_0:1.
  [[nodiscard]] std::string name() const { return adapter + ":" + std::to_string(number); }
};

// Marks the ports by a value of NCCL_IB_HCA, and returns its items that match none. It is a list of
// NAME[:PORT], where a name is a prefix unless the list starts with '='. A '^' before all else makes it a
// list of those to leave out.
std::vector<std::string> choose_rails(std::string_view list, std::vector<RdmaPort>& ports);

// A network interface other than loopback.
struct NetworkPort {
  std::string name;
  std::string state;        // up, down, unknown and so on.
  std::string pci_address;  // Empty for a virtual one.
  std::optional<int> megabits;
  std::optional<int> mtu;
  CounterValues counters;  // Of errors and lost carriers.
  MNDIAG_FIELDS(name, state, pci_address, megabits, mtu, counters)
};

struct PcieLink {
  int width = 0;
  int max_width = 0;
  double gigatransfers = 0;  // An idle GPU lowers it to save power.
  double max_gigatransfers = 0;
  MNDIAG_FIELDS(width, max_width, gigatransfers, max_gigatransfers)
};

struct PciBridge {
  std::string address;
  std::optional<PcieLink> link;
  MNDIAG_FIELDS(address, link)
};

struct PciDevice {
  std::string address;    // As 0000:18:00.0.
  std::string vendor;     // As 10de.
  std::string device;     // As 2330.
  std::string pci_class;  // As 030200.
  std::string driver;
  std::optional<int> numa_node;
  std::optional<PcieLink> link;
  std::string root;                // As pci0000:16.
  std::vector<PciBridge> bridges;  // From the root port down to its own.
  CounterValues counters;          // The totals of advanced error reporting.
  MNDIAG_FIELDS(address, vendor, device, pci_class, driver, numa_node, link, root, bridges, counters)

  // That link, with maxima that the slot allows too.
  [[nodiscard]] PcieLink within_its_slot(PcieLink own) const;
  [[nodiscard]] bool is_nvidia_gpu() const { return vendor == "10de" && pci_class.starts_with("03"); }
};

// The one spelling of a GUID: lower-case hexadecimal, without "0x", colons or leading zeros.
std::string plain_guid(std::string_view text);

// "Gen5" for 32 GT/s.
std::string pcie_generation(double gigatransfers);
long pcie_generation_of(double gigatransfers);
// The inverse. Zero for zero.
double gigatransfers_of_generation(unsigned generation);

// NVML's 00000000:3B:00.0 as sysfs spells it, 0000:3b:00.0.
std::string sysfs_pci_address(std::string_view bus_id);

}  // namespace mndiag
