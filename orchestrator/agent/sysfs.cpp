#include "orchestrator/agent/sysfs.hpp"

#include <algorithm>
#include <cstring>

#include "orchestrator/system/machine.hpp"
#include "results/model/text.hpp"

namespace mndiag::agent {
namespace sysfs_tree {
namespace {

using Place = std::filesystem::path;

std::vector<Place> entries(const Place& folder) {
  std::error_code absent;
  std::vector<Place> found;
  for (std::filesystem::directory_iterator entry(folder, absent), end; entry != end; entry.increment(absent))
    found.push_back(entry->path());
  std::ranges::sort(found,
                    [](const Place& a, const Place& b) { return strverscmp(a.c_str(), b.c_str()) < 0; });
  return found;
}

std::string text(const Place& file) { return printable(trim(os::read_small_file(file))); }

// What follows the separator, as in "4: ACTIVE" and "0x10de".
std::string text_after(const Place& file, char separator) {
  const std::string whole = text(file);
  return std::string(trim(whole.substr(whole.find(separator) + 1)));
}

// The kernel writes -1 for what it does not know.
std::optional<int> number(const Place& file) {
  const auto value = parse_integer(text(file));
  return value && *value >= 0 ? std::optional(static_cast<int>(*value)) : std::nullopt;
}

Place resolved(const Place& link) {
  std::error_code absent;
  return canonical(link, absent);
}

bool is_pci_address(const std::string& name) {
  return std::ranges::count(name, ':') == 2 && name.size() >= 12 && name[name.size() - 2] == '.';
}

// Other buses may lie between, as virtio does.
std::string pci_address_of(const Place& adapter) {
  std::string address;
  for (const auto& part : resolved(adapter / "device")) {
    if (is_pci_address(part)) address = part;
  }
  return address;
}

void add_counter(const Place& file, CounterValues& counters) {
  if (const auto value = parse_integer(text(file)); value && *value >= 0) counters[file.filename()] = *value;
}

// ib_write_bw takes the first address unless it is told, and that one is not routed.
std::optional<int> roce_gid_index(const Place& port) {
  std::optional<int> chosen;
  for (const auto& type : entries(port / "gid_attrs/types")) {
    const auto index = parse_integer(type.filename().string());
    if (!index || text(type) != "RoCE v2") continue;
    const std::string gid = text(port / "gids" / type.filename());
    if (gid.starts_with("0000:0000:0000:0000:0000:ffff:")) return static_cast<int>(*index);
    if (!chosen || !gid.starts_with("fe80:")) chosen = static_cast<int>(*index);
  }
  return chosen;
}

RdmaPort rdma_port(const Place& adapter, const Place& folder) {
  RdmaPort port{.adapter = printable(adapter.filename().string()),
                .number = static_cast<int>(parse_integer(folder.filename().string()).value_or(1)),
                .state = text_after(folder / "state", ':'),
                .physical_state = text_after(folder / "phys_state", ':'),
                .link_layer = text(folder / "link_layer"),
                .rate = text(folder / "rate"),
                .model = text(adapter / "hca_type"),
                .firmware = text(adapter / "fw_ver"),
                .pci_address = pci_address_of(adapter)};
  if (port.link_layer == "Ethernet") port.gid_index = roce_gid_index(folder);
  // The second half of its first address.
  if (const std::string gid = text(folder / "gids/0"); port.link_layer == "InfiniBand")
    port.guid = plain_guid(gid.substr(gid.size() / 2));
  for (const auto& interface : entries(adapter / "device/net")) {
    if (port.interface.empty() && number(interface / "dev_port").value_or(0) == port.number - 1)
      port.interface = printable(interface.filename().string());
  }
  for (const char* group : {"counters", "hw_counters"}) {
    for (const auto& file : entries(folder / group)) add_counter(file, port.counters);
  }
  port.counters.erase("lifespan");  // A setting.
  return port;
}

// HGX B200 and later manage their NVSwitches through InfiniBand ports of 100 Gb/s. Only root may read the
// product data that says so, and that takes a while.
bool manages_nvswitches(const Place& adapter, const RdmaPort& port) {
  return port.link_layer == "InfiniBand" && port.gigabits() <= 100 &&
         contains(os::read_small_file(adapter / "device/vpd"), "SMDL=SW_MNG");
}

std::optional<PcieLink> pcie_link(const Place& device) {
  const auto speed = [&](const char* file) {  // As "16.0 GT/s PCIe", or "Unknown".
    const std::string said = text(device / file);
    return parse_real(said.substr(0, said.find(' '))).value_or(0);
  };
  const PcieLink link{number(device / "current_link_width").value_or(0),
                      number(device / "max_link_width").value_or(0), speed("current_link_speed"),
                      speed("max_link_speed")};
  constexpr int widest = 32;  // Devices without a link of their own show 0, 63 or 255.
  const bool is_real =
      link.width > 0 && link.width <= widest && link.max_width > 0 && link.max_width <= widest;
  return is_real ? std::optional(link) : std::nullopt;
}

void read_ancestry(const Place& folder, PciDevice& device) {
  Place walked;
  for (const auto& part : resolved(folder).parent_path()) {
    walked /= part;
    const std::string name = part;
    if (name.starts_with("pci") && contains(name, ":")) device.root = name;
    if (is_pci_address(name)) device.bridges.push_back({name, pcie_link(walked)});
  }
}

void read_error_totals(const Place& folder, PciDevice& device) {
  for (const char* file : {"aer_dev_correctable", "aer_dev_nonfatal", "aer_dev_fatal"}) {
    const std::string table = os::read_small_file(folder / file);
    const auto cells = words(table);
    if (cells.size() < 2 || !cells[cells.size() - 2].starts_with("TOTAL_ERR")) continue;
    if (const auto total = parse_integer(cells.back())) device.counters[file] = *total;
  }
}

}  // namespace
}  // namespace sysfs_tree

std::vector<RdmaPort> read_rdma_ports(const std::filesystem::path& sysfs) {
  std::vector<RdmaPort> ports;
  for (const auto& adapter : sysfs_tree::entries(sysfs / "class/infiniband")) {
    for (const auto& folder : sysfs_tree::entries(adapter / "ports")) {
      RdmaPort port = sysfs_tree::rdma_port(adapter, folder);
      if (!sysfs_tree::manages_nvswitches(adapter, port)) ports.push_back(std::move(port));
    }
  }
  return ports;
}

std::vector<NetworkPort> read_network_ports(const std::filesystem::path& sysfs) {
  std::vector<NetworkPort> ports;
  for (const auto& folder : sysfs_tree::entries(sysfs / "class/net")) {
    NetworkPort port{.name = printable(folder.filename().string()),
                     .state = sysfs_tree::text(folder / "operstate")};
    if (port.name == "lo" || port.state.empty()) continue;
    port.pci_address = sysfs_tree::pci_address_of(folder);
    port.megabits = sysfs_tree::number(folder / "speed");
    port.mtu = sysfs_tree::number(folder / "mtu");
    for (const char* file : {"carrier_down_count", "statistics/rx_crc_errors", "statistics/rx_frame_errors",
                             "statistics/tx_carrier_errors", "statistics/rx_errors", "statistics/tx_errors"})
      sysfs_tree::add_counter(folder / file, port.counters);
    ports.push_back(std::move(port));
  }
  return ports;
}

std::vector<PciDevice> read_pci_devices(const std::filesystem::path& sysfs) {
  std::vector<PciDevice> devices;
  for (const auto& folder : sysfs_tree::entries(sysfs / "bus/pci/devices")) {
    PciDevice device{.address = folder.filename(),
                     .vendor = sysfs_tree::text_after(folder / "vendor", 'x'),
                     .device = sysfs_tree::text_after(folder / "device", 'x'),
                     .pci_class = sysfs_tree::text_after(folder / "class", 'x')};
    const bool is_adapter = device.pci_class.starts_with("02") || device.pci_class.starts_with("0c06");
    if ((device.vendor != "10de" && !is_adapter) || !sysfs_tree::resolved(folder / "physfn").empty())
      continue;
    device.driver = sysfs_tree::resolved(folder / "driver").filename();
    device.numa_node = sysfs_tree::number(folder / "numa_node");
    device.link = sysfs_tree::pcie_link(folder);
    sysfs_tree::read_ancestry(folder, device);
    sysfs_tree::read_error_totals(folder, device);
    devices.push_back(std::move(device));
  }
  std::ranges::sort(devices, {}, &PciDevice::address);
  return devices;
}

std::string read_pci_slot(const std::filesystem::path& sysfs, const std::string& address) {
  std::error_code absent;
  for (const auto& slot : std::filesystem::directory_iterator(sysfs / "bus/pci/slots", absent)) {
    if (address.starts_with(os::read_small_file(slot.path() / "address") + "."))
      return slot.path().filename();
  }
  return "";
}

}  // namespace mndiag::agent
