#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "results/model/text.hpp"
#include "results/triage/physical.hpp"

namespace mndiag::triage {
namespace {

constexpr std::uint64_t only_a_warning = std::numeric_limits<std::uint64_t>::max();

struct CounterRule {
  std::uint64_t fails_at;
  std::uint64_t sticks_at = 0;  // InfiniBand's own counters stop at their largest value.
};

// A sound link has a stray bit error now and then, but never drops or retrains. Retransmissions, and errors
// that arrive already marked, may be caused anywhere on the path.
const std::map<std::string, CounterRule>& counter_rules() {
  static const std::map<std::string, CounterRule> rules{{"symbol_error", {10, 0xffff}},
                                                        {"port_rcv_errors", {10, 0xffff}},
                                                        {"link_downed", {1, 0xff}},
                                                        {"link_error_recovery", {1, 0xff}},
                                                        {"local_link_integrity_errors", {1, 0xf}},
                                                        {"excessive_buffer_overrun_errors", {1, 0xf}},
                                                        {"port_rcv_remote_physical_errors", {only_a_warning}},
                                                        {"port_xmit_discards", {only_a_warning}},
                                                        {"local_ack_timeout_err", {only_a_warning}},
                                                        {"packet_seq_err", {only_a_warning}},
                                                        {"out_of_sequence", {only_a_warning}},
                                                        {"rnr_nak_retry_err", {only_a_warning}},
                                                        {"out_of_buffer", {only_a_warning}},
                                                        {"req_cqe_error", {only_a_warning}},
                                                        {"roce_adp_retrans", {only_a_warning}},
                                                        {"carrier_down_count", {1}},
                                                        {"rx_crc_errors", {10}},
                                                        {"rx_frame_errors", {10}},
                                                        {"tx_carrier_errors", {10}},
                                                        {"rx_errors", {only_a_warning}},
                                                        {"tx_errors", {only_a_warning}},
                                                        {"aer_dev_correctable", {100}},
                                                        {"aer_dev_nonfatal", {1}},
                                                        {"aer_dev_fatal", {1}}};
  return rules;
}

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
  std::vector<std::string> rises;
  bool fails = false;
  for (const auto& [counter, rule] : counter_rules()) {
    if (!before.counters.contains(counter) || !after.contains(counter)) continue;
    const std::uint64_t first = before.counters.at(counter);
    const std::uint64_t last = after.at(counter);
    if (last > first) {
      rises.push_back(fmt::format("{} rose by {}", counter, last - first));
      fails |= last - first >= rule.fails_at;
    } else if (last < first) {
      physical.missed(fmt::format("the counters of {} were reset meanwhile", name), host.name);
    } else if (rule.sticks_at != 0 && last == rule.sticks_at) {
      physical.missed(
          fmt::format("{} of {} is stuck at its limit; reset it with perfquery -R", counter, name),
          host.name);
    }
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
