#include "results/verdicts/prerequisites.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <map>
#include <set>

namespace mndiag {
namespace {

void lacks(Ledger& ledger, const Ranks& ranks, Topic topic, const std::string& what, std::string next_step) {
  if (ranks.empty()) return;
  ledger.blame(ranks, {.kind = FindingKind::prerequisite,
                       .scope = Scope::host,
                       .message = what + ". This is no verdict on the hardware",
                       .next_step = std::move(next_step),
                       .topic = topic});
}

// The devices outside their chassis's largest domain; all of the chassis, if no domain is the largest.
Ranks split_from_their_chassis(const Evidence& evidence) {
  std::map<std::string, std::map<std::string, std::size_t>> sizes;
  for (const auto& subject : evidence.subjects()) {
    const DeviceInfo& device = *subject.info;
    if (!device.chassis.empty() && !device.fabric_domain.empty())
      ++sizes[device.chassis][device.fabric_domain];
  }
  return evidence.where([&](const Subject& subject) {
    const DeviceInfo& device = *subject.info;
    if (device.chassis.empty() || device.fabric_domain.empty()) return false;
    const auto& domains = sizes.at(device.chassis);
    return std::ranges::any_of(domains, [&](const auto& other) {
      return other.first != device.fabric_domain && other.second >= domains.at(device.fabric_domain);
    });
  });
}

Ranks connected_by(const Evidence& evidence, const std::function<bool(const Transport&, Path)>& matches) {
  return evidence.where([&](const Subject& subject) {
    return std::ranges::any_of(subject.all<record::Connected>(), [&](const record::Connected* connected) {
      return std::ranges::any_of(connected->transport.between_hosts,
                                 [&](Path path) { return matches(connected->transport, path); });
    });
  });
}

Ranks on_sockets_unasked(const Evidence& evidence) {
  std::set<std::string> domains;
  for (const auto& subject : evidence.subjects()) domains.insert(subject.info->fabric_domain);
  const bool one_domain = domains.size() == 1 && !domains.begin()->empty();
  const bool rdma_everywhere = std::ranges::all_of(
      evidence.plan().hosts, [](const auto& host) { return host.inventory.active_rdma_ports > 0; });
  if (!one_domain && !rdma_everywhere) return {};
  return connected_by(evidence, [](const Transport& transport, Path path) {
    return path == Path::socket && !transport.sockets_requested;
  });
}

void require_path(const Evidence& evidence, Ledger& ledger, Path required) {
  const auto is_lesser = [&](const Transport&, Path path) {
    return path != Path::nvlink && path != required;
  };
  lacks(
      ledger, connected_by(evidence, is_lesser), Topic::nccl,
      fmt::format("traffic between hosts took a lesser path than the required {}", name_of(required)),
      "The measurements name the paths. Check the fabric or the network's set-up, or lower --require-path.");
}

}  // namespace

void judge_prerequisites(const Evidence& evidence, Ledger& ledger) {
  if (const auto required = evidence.plan().criteria.required_path) require_path(evidence, ledger, *required);
  lacks(ledger,
        evidence.where([](const Subject& s) { return s.info->fabric_state == FabricState::not_ready; }),
        Topic::fabric, "not registered with the NVLink fabric",
        "Check Fabric Manager, and 'nvidia-smi -q' under Fabric.");
  lacks(ledger, split_from_their_chassis(evidence), Topic::fabric,
        "in another NVLink domain than other GPUs of the same chassis",
        "Compare ClusterUUID and CliqueId in 'nvidia-smi -q', and check the NVLink partitions.");
  lacks(ledger, on_sockets_unasked(evidence), Topic::nccl,
        "NCCL fell back to sockets, although NVLink or RDMA is there",
        "Read why in the ranks' logs: check libibverbs, NCCL_IB_HCA, the locked-memory limit and IMEX. To "
        "test over "
        "sockets, give --env NCCL_NET=Socket.");
}

}  // namespace mndiag
