#include "results/verdicts/paths.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <set>

namespace mndiag::verdicts {
namespace {

constexpr const char* no_verdict = ". This is no verdict on the hardware";

Ranks connected_by(const RunRecords& evidence, const std::function<bool(const Transport&, Path)>& matches) {
  return evidence.where([&](const Subject& subject) {
    return std::ranges::any_of(subject.all<record::Connected>(), [&](const record::Connected* connected) {
      return std::ranges::any_of(connected->transport.between_hosts,
                                 [&](Path path) { return matches(connected->transport, path); });
    });
  });
}

std::set<std::size_t> hosts_of_ranks(const RunRecords& evidence, const Ranks& ranks) {
  std::set<std::size_t> hosts;
  for (const int rank : ranks) hosts.insert(evidence[rank].host_number);
  return hosts;
}

bool has_nvlink_or_rdma(const RunRecords& evidence) {
  std::set<std::string> domains;
  for (const auto& subject : evidence.subjects()) domains.insert(subject.info->fabric_domain);
  return (domains.size() == 1 && !domains.begin()->empty()) ||
         std::ranges::all_of(evidence.plan().hosts,
                             [](const auto& host) { return !host.inventory.active_ports.empty(); });
}

void judge_socket_fallback(const RunRecords& evidence, Ledger& ledger) {
  const Ranks on_sockets = connected_by(evidence, [](const Transport& transport, Path path) {
    return path == Path::socket && !transport.sockets_requested;
  });
  const auto able =
      hosts_of_ranks(evidence, connected_by(evidence, [](const Transport& transport, Path path) {
                       return transport.has_fast_network || path == Path::nvlink || path == Path::rdma;
                     }));
  const bool better_exists =
      has_nvlink_or_rdma(evidence) || !connected_by(evidence, [](const Transport& transport, Path) {
                                         return transport.has_fast_network;
                                       }).empty();
  if (on_sockets.empty() || evidence.plan().backend != Backend::cuda || !better_exists) return;

  std::set<std::size_t> unable = hosts_of_ranks(evidence, on_sockets);
  std::erase_if(unable, [&](std::size_t host) { return able.contains(host); });
  const Ranks culprits =
      evidence.where([&](const Subject& subject) { return unable.contains(subject.host_number); });
  ledger.enter(
      culprits.empty() ? on_sockets : culprits,
      finding_of(FaultCode::socket_fallback,
                 fmt::format("NCCL fell back to sockets, although NVLink or RDMA is there{}", no_verdict),
                 culprits.empty() ? Scope::ambiguous : Scope::host));
  if (evidence.plan().criteria.tolerates(FaultCode::socket_fallback)) return;
  for (const int rank : on_sockets)
    ledger.excuse(rank, "its traffic went over sockets, because a peer fell back to them");
}

void require_path(const RunRecords& evidence, Ledger& ledger, Path required) {
  // A peer of a host that fell back had no choice.
  Ranks ranks = connected_by(
      evidence, [&](const Transport&, Path path) { return path != Path::nvlink && path != required; });
  std::erase_if(ranks, [&](int rank) { return ledger.is_excused(rank); });
  if (ranks.empty()) return;
  ledger.enter(ranks,
               finding_of(FaultCode::wrong_path,
                          fmt::format("traffic between hosts took a lesser path than the required {}{}",
                                      name_of(required), no_verdict),
                          Scope::host));
}

}  // namespace

void judge_paths(const RunRecords& evidence, Ledger& ledger) {
  judge_socket_fallback(evidence, ledger);
  if (const auto required = evidence.plan().criteria.required_path) require_path(evidence, ledger, *required);
}

}  // namespace mndiag::verdicts
