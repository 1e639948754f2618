#include "results/model/counters.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "results/model/text.hpp"
#include "results/triage/physical.hpp"

namespace mndiag::triage {
namespace {

struct CountedPart {
  CounterValues counters;
  std::optional<std::string> port;  // Absent for a PCI device.
};

std::map<std::string, CountedPart> counted_parts(const HostHardware& hardware) {
  std::map<std::string, CountedPart> parts;
  for (const auto& port : hardware.rdma_ports) parts["port " + port.name()] = {port.counters, port.name()};
  for (const auto& port : hardware.network_ports) {
    if (!port.pci_address.empty()) parts["port " + port.name] = {port.counters, port.name};
  }
  for (const auto& device : hardware.pci_devices) parts["PCI device " + device.address] = {device.counters};
  return parts;
}

void compare_counters(const HostFacts& host, const std::string& name, const CountedPart& before,
                      const CounterValues& after, Examination& physical) {
  const auto [rises, fails, were_reset, stuck] = changes_in(before.counters, after);
  if (were_reset) physical.missed(fmt::format("the counters of {} were reset meanwhile", name), host.name);
  for (const auto& counter : stuck) {
    physical.missed(fmt::format("{} of {} is stuck at its limit; reset it with perfquery -R", counter, name),
                    host.name);
  }
  if (rises.empty()) return;
  Finding finding = on_a_host(before.port ? FaultCode::port_errors : FaultCode::pcie_errors,
                              fmt::format("on {}, {}", name, join(rises, ", ")));
  if (before.port) {
    finding.scope = Scope::link;
    finding.port = before.port;
    finding.next_step = fmt::format(
        "Clean or replace the cable of {}, and read the counters of its switch port.", *before.port);
  }
  physical.found_on(host.name, error_if(fails, std::move(finding)));
}

}  // namespace

void examine_counters(HostSpan hosts, Examination& physical) {
  for (const auto* host : job_hosts(hosts)) {
    if (!host->hardware_after) {
      physical.missed("the error counters could not be read a second time", host->name);
      continue;
    }
    const auto after = counted_parts(*host->hardware_after);
    for (const auto& [name, before] : counted_parts(host->hardware)) {
      if (!after.contains(name)) {
        physical.found_on(host->name,
                          on_a_host(FaultCode::device_missing, name + " disappeared during the triage"));
      } else if (!before.counters.empty()) {
        compare_counters(*host, name, before, after.at(name).counters, physical);
        if (host->was_loaded)
          physical.checked("error counters under load");
        else if (!host->busy.empty())
          physical.checked("error counters under the running job");
        else
          physical.missed("the error counters were not watched under load", host->name);
      }
    }
  }
}

}  // namespace mndiag::triage
