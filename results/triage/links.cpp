#include <fmt/format.h>

#include <algorithm>

#include "results/model/host_list.hpp"
#include "results/model/text.hpp"
#include "results/triage/physical.hpp"

namespace mndiag {
namespace {

Finding about_gpu(Finding finding, const TriagedHost& host, const DeviceInfo* gpu) {
  if (gpu == nullptr) return finding;
  finding.scope = Scope::device;
  finding.devices = {device_name(host.name, gpu->id)};
  return finding;
}

// Cards without a bridge have no link up, so none at all is odd only beside the same GPU of another host.
class NvlinkCensus {
 public:
  explicit NvlinkCensus(TriagedHosts hosts) {
    for (const auto& host : hosts) {
      for (const auto& gpu : host.inventory.devices) {
        for (const int id : {gpu.id, any_id}) {
          int& most = most_[{gpu.model, id}];
          most = std::max(most, gpu.active_nvlinks.value_or(0));
        }
      }
    }
  }

  [[nodiscard]] int expected_of(const DeviceInfo& gpu) const {
    return most_.at({gpu.model, gpu.active_nvlinks == 0 ? gpu.id : any_id});
  }

 private:
  static constexpr int any_id = -1;
  std::map<std::pair<std::string, int>, int> most_;
};

std::optional<Finding> judge_nvlinks(const DeviceInfo& gpu, int expected) {
  const auto fault = [&](const std::string& what, const char* next_step) {
    Finding finding = host_fault(Severity::error, fmt::format("GPU {} {}", gpu.id, what), next_step);
    finding.topic = Topic::nvlink;
    return finding;
  };
  const char* check_links = "Read 'nvidia-smi nvlink -s' and the Fabric Manager's log, and reset the GPU.";
  if (!gpu.unreadable.empty())
    return fault("cannot be reached: " + gpu.unreadable, "Look in dmesg for an Xid, and reboot the host.");
  if (gpu.active_nvlinks.value_or(expected) < expected)
    return fault(
        fmt::format("has {} NVLinks up, against {} on others of its model", *gpu.active_nvlinks, expected),
        check_links);
  if (gpu.fabric_degraded) return fault("has degraded bandwidth on the NVLink fabric", check_links);
  if (gpu.fabric_state != FabricState::not_ready) return std::nullopt;
  return setup_fault(Severity::error, fmt::format("GPU {} is not registered with the NVLink fabric", gpu.id),
                     "Check Fabric Manager, and 'nvidia-smi -q' under Fabric.");
}

// A PCIe link that the job's traffic crosses.
struct LinkView {
  std::string what;
  std::string place;  // Equal for the same link of two hosts.
  std::string model;  // Empty for a switch's uplink, whose own figures are often not real.
  PcieLink link;      // Its maxima are those of the lesser end.
  const DeviceInfo* gpu = nullptr;
  bool may_be_asleep = false;  // Its speed is not known from under load.
};

void add_links_of(const PciDevice& device, LinkView view, std::vector<LinkView>& views) {
  view.model = device.vendor + ":" + device.device;
  view.place = view.model + " at " + device.address;
  if (const auto slot = device.bridges.empty() ? std::nullopt : device.bridges.back().link) {
    view.link.max_width = std::min(view.link.max_width, slot->max_width);
    view.link.max_gigatransfers = std::min(view.link.max_gigatransfers, slot->max_gigatransfers);
  }
  views.push_back(view);
  // Below the root port, the upstream and downstream ports of switches alternate.
  for (std::size_t i = 1; i < device.bridges.size(); i += 2) {
    const auto& [address, link] = device.bridges[i];
    if (link && std::ranges::count(views, address, &LinkView::place) == 0)
      views.push_back({.what = fmt::format("the switch above {} ({})", view.what, address),
                       .place = address,
                       .link = *link});
  }
}

std::vector<LinkView> links_of(const TriagedHost& host) {
  std::vector<LinkView> views;
  for (const auto* gpu : host.gpus()) {
    const PciDevice* device = host.hardware.pci_device(gpu->pci_bus_id);
    if (device == nullptr || !device->link) continue;
    LinkView view{
        .what = fmt::format("GPU {}", gpu->id), .link = *device->link, .gpu = gpu, .may_be_asleep = true};
    if (const auto seen = host.speeds_under_load.find(device->address);
        seen != host.speeds_under_load.end()) {
      for (const double speed : seen->second)
        view.link.gigatransfers = std::max(view.link.gigatransfers, speed);
      view.may_be_asleep = seen->second.size() < 2;
    }
    add_links_of(*device, view, views);
  }
  for (const auto* port : host.hardware.active_ports()) {
    const PciDevice* device = host.hardware.pci_device(port->pci_address);
    if (device != nullptr && device->link)
      add_links_of(*device, {.what = port->adapter, .link = *device->link}, views);
  }
  return views;
}

class PcieCensus {
 public:
  explicit PcieCensus(TriagedHosts hosts) {
    for (const auto& host : hosts) {
      for (const auto& view : links_of(host)) {
        links_[view.place].add(view.link);
        links_[view.model].add(view.link);
      }
    }
  }

  // The finding, if the link is below what its ends can do or what the same link does on another host.
  template <class Value>
  std::optional<Finding> judge(const LinkView& view, Value PcieLink::*now, Value PcieLink::*most,
                               std::string (*text)(Value)) const {
    const Value value = view.link.*now;
    const Value elsewhere = links_.at(view.place).best.*now;
    const Value capable = view.model.empty() ? 0 : view.link.*most;
    if (value <= 0 || value >= std::max(elsewhere, capable)) return std::nullopt;
    // Some boards wire fewer lanes than both ends have.
    const Best& model = links_.at(view.model);
    const bool all_alike = model.count > 1 && model.best.*now <= value;
    return host_fault(
        error_if(!all_alike),
        fmt::format("the PCIe link of {} runs at {} instead of {}{}", view.what, text(value),
                    text(std::max(elsewhere, capable)), all_alike ? ", as do all others of its model" : ""),
        "Read LnkSta in 'lspci -vv', reseat the card and its riser, and check the slot's settings in the "
        "BIOS.");
  }

 private:
  struct Best {
    int count = 0;
    PcieLink best;
    void add(const PcieLink& link) {
      ++count;
      best.width = std::max(best.width, link.width);
      best.gigatransfers = std::max(best.gigatransfers, link.gigatransfers);
    }
  };
  std::map<std::string, Best> links_;
};

std::string lanes_text(int width) { return fmt::format("x{}", width); }

std::size_t examine_pcie(const TriagedHost& host, const PcieCensus& census, Examination& physical) {
  const auto views = links_of(host);
  for (const auto& view : views) {
    if (const auto narrow = census.judge(view, &PcieLink::width, &PcieLink::max_width, lanes_text))
      physical.found_on(host.name, about_gpu(*narrow, host, view.gpu));
    const auto slow =
        census.judge(view, &PcieLink::gigatransfers, &PcieLink::max_gigatransfers, pcie_generation);
    if (slow && view.may_be_asleep) {
      physical.missed("a GPU's PCIe generation is low, but idle GPUs lower it and it was not seen under load",
                      host.name);
    } else if (slow) {
      physical.found_on(host.name, about_gpu(*slow, host, view.gpu));
    }
  }
  for (const auto* gpu : host.gpus()) {
    if (gpu->unreadable.empty() && std::ranges::count(views, gpu, &LinkView::gpu) == 0)
      physical.missed("sysfs does not show the PCIe link of every GPU", host.name);
  }
  return views.size();
}

}  // namespace

void examine_links(TriagedHosts hosts, Examination& physical) {
  const NvlinkCensus nvlinks(hosts);
  const PcieCensus pcie(hosts);
  std::size_t with_nvlinks = 0;
  std::size_t pcie_links = 0;
  for (const auto* host : job_hosts(hosts)) {
    if (!host->inventory.driver_error.empty())
      physical.missed("without a driver, the GPUs' links cannot be read", host->name);
    for (const auto* gpu : host->gpus()) {
      if (const auto finding = judge_nvlinks(*gpu, nvlinks.expected_of(*gpu)))
        physical.found_on(host->name, about_gpu(*finding, *host, gpu));
      with_nvlinks += gpu->active_nvlinks > 0 ? 1 : 0;
    }
    pcie_links += examine_pcie(*host, pcie, physical);
  }
  if (with_nvlinks > 0) physical.checked("the NVLinks of " + count_of(with_nvlinks, "GPU"));
  if (pcie_links > 0) physical.checked(count_of(pcie_links, "PCIe link"));
}

}  // namespace mndiag
