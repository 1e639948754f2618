#include "results/triage/scope.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <set>

#include "results/model/ranges.hpp"
#include "results/model/text.hpp"

namespace mndiag::triage {
namespace {

using HostsWithValue = std::map<std::string, std::vector<std::string>>;

// "7 x A, 1 x B", or without `counted`, "A, B".
template <class Items, class Member>
std::string tally(const Items& items, Member member, bool counted) {
  std::map<std::string, int> counts;
  for (const auto& item : items) {
    if (const std::string value = std::invoke(member, item); !value.empty()) ++counts[value];
  }
  std::vector<std::string> parts;
  for (const auto& [value, count] : counts)
    parts.push_back(counted ? fmt::format("{} x {}", count, value) : value);
  return join(parts, ", ");
}

bool is_setting(std::string_view trait) { return trait.starts_with("NCCL_") || trait.starts_with("UCX_"); }

// These differ by their nature, or change only what is logged.
bool is_compared(std::string_view trait) {
  return !contains(trait, "NCCL_DEBUG") && !contains(trait, "NCCL_HOSTID");
}

// Sound clusters run with a mix of kernels and firmware, so those count only against known-good hosts.
bool is_decisive(const HostDifference& difference) {
  static const std::set<std::string> decisive{"GPUs", "driver", "NCCL", "RDMA ports", "GPUDirect"};
  if (difference.trait.starts_with("job ")) return false;
  return difference.from_known_good || is_setting(difference.trait) || decisive.contains(difference.trait);
}

class Signatures {
 public:
  explicit Signatures(HostSpan hosts) {
    for (const auto& host : hosts) {
      if (!host.unexamined.empty()) continue;
      for (const auto& trait : entries_.emplace_back(&host, signature_of(host)).second) {
        if (is_compared(trait.first)) traits_.insert(trait.first);
      }
    }
  }

  [[nodiscard]] const std::set<std::string>& traits() const { return traits_; }

  // A setting that is absent is unset; any other trait that is absent is unknown, and differs from nothing.
  [[nodiscard]] HostsWithValue groups(const std::string& trait, bool HostFacts::*among) const {
    HostsWithValue groups;
    for (const auto& [host, signature] : entries_) {
      if (!(host->*among)) continue;
      if (const auto found = signature.find(trait); found != signature.end()) {
        groups[found->second].push_back(host->name);
      } else if (is_setting(trait) || (trait.starts_with("job ") && !host->software.job_settings.empty())) {
        groups["unset"].push_back(host->name);
      }
    }
    return groups;
  }

 private:
  std::vector<std::pair<const HostFacts*, Dictionary>> entries_;
  std::set<std::string> traits_;
};

const HostsWithValue::value_type& largest_group(const HostsWithValue& groups) {
  return *std::ranges::max_element(groups, {}, [](const auto& group) { return group.second.size(); });
}

void report(const HostDifference& difference, bool allow_mixed, Examination& scope) {
  std::vector<std::string> hosts = difference.hosts;
  if (difference.tied)
    hosts.insert(hosts.end(), difference.other_hosts.begin(), difference.other_hosts.end());
  const std::string message =
      fmt::format("{} is {}{}, against {} on {}{}", difference.trait, difference.value,
                  difference.tied ? " on " + fold_host_names(difference.hosts) : "", difference.other_value,
                  difference.from_known_good ? "known-good " : "", fold_host_names(difference.other_hosts));
  scope.found(hosts, error_if(is_decisive(difference) && !allow_mixed,
                              finding_of(FaultCode::hosts_differ, message,
                                         difference.tied ? Scope::ambiguous : Scope::host)));
}

void check_presence(const HostFacts& host, Examination& scope) {
  if (!host.unexamined.empty()) {
    scope.missed(host.unexamined, host.name);
  } else if (host.in_job && !host.inventory.driver_error.empty()) {
    scope.missed(host.inventory.driver_error, host.name);
  } else if (!host.inventory.driver_version.empty()) {
    for (const int id : host.chosen) {
      if (std::ranges::count(host.inventory.devices, id, &DeviceInfo::id) == 0)
        scope.missed(fmt::format("there is no GPU {}", id), host.name);
    }
  }
}

}  // namespace

Dictionary signature_of(const HostFacts& host) {
  Dictionary signature = host.software.versions;
  const Inventory& inventory = host.inventory;
  // A GPU that cannot be read has no model. The physical layer reports it.
  const bool is_readable =
      std::ranges::all_of(inventory.devices, [](const DeviceInfo& gpu) { return gpu.unreadable.empty(); });
  if (!inventory.driver_version.empty() && is_readable) {
    signature["GPUs"] =
        inventory.devices.empty() ? "none" : tally(inventory.devices, &DeviceInfo::model, true);
    signature["GPU firmware"] = tally(inventory.devices, &DeviceInfo::firmware, false);
  }
  if (!inventory.driver_error.empty()) signature["GPUs"] = "none";
  signature["driver"] = inventory.driver_version;
  const auto& ports = host.hardware.rdma_ports;
  const auto kind = [](const RdmaPort& port) {
    return std::string(trim(port.model + " " + port.link_layer));
  };
  signature["RDMA ports"] = ports.empty() ? "none" : tally(ports, kind, true);
  signature["adapter firmware"] = tally(ports, &RdmaPort::firmware, false);
  if (host.software.gpudirect != GpuDirect::unknown)
    signature["GPUDirect"] = name_of(host.software.gpudirect);
  std::erase_if(signature, [](const auto& trait) { return trait.second.empty(); });
  for (const auto& [name, value] : host.software.settings) signature[name] = value;
  for (const auto& [name, value] : host.software.job_settings) signature["job " + name] = value;
  return signature;
}

std::vector<HostDifference> differences_among(HostSpan hosts) {
  const Signatures signatures(hosts);
  std::vector<HostDifference> differences;
  for (const auto& trait : signatures.traits()) {
    const HostsWithValue job = signatures.groups(trait, &HostFacts::in_job);
    const HostsWithValue good = signatures.groups(trait, &HostFacts::known_good);
    for (const auto& [value, holders] : job) {
      const auto& [usual, others] = largest_group(good.empty() ? job : good);
      if (value == usual || good.contains(value)) continue;
      differences.push_back({trait, holders, value, others, usual, !good.empty(),
                             good.empty() && holders.size() == others.size()});
    }
  }
  return differences;
}

void examine_scope(HostSpan hosts, bool allow_mixed, Examination& scope) {
  for (const auto& host : hosts) check_presence(host, scope);
  for (const auto& difference : differences_among(hosts)) report(difference, allow_mixed, scope);
  const std::size_t examined = job_hosts(hosts).size();
  const auto good = std::ranges::count_if(
      hosts, [](const HostFacts& host) { return host.known_good && host.unexamined.empty(); });
  if (examined == 0) return;
  if (good > 0) {
    scope.checked(
        fmt::format("{} compared with {}", count_of(examined, "host"), count_of(good, "known-good host")));
  } else if (examined > 1) {
    scope.checked(fmt::format("{} hosts compared with each other", examined));
  } else {
    scope.missed("one host has nothing to be compared with; give --known-good");
  }
}

}  // namespace mndiag::triage
