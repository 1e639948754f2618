#include "orchestrator/run/traffic/routing.hpp"

#include <algorithm>
#include <limits>
#include <map>

namespace mndiag::traffic {

Routing::Routing(const Plan& plan, std::vector<Abilities> abilities)
    : backend_(plan.backend), abilities_(std::move(abilities)) {
  for (std::size_t host = 0; host < plan.hosts.size(); ++host) {
    for (const auto& device : plan.hosts[host].inventory.devices) spots_.push_back({host, &device});
  }
  for (int rank = 0; rank < std::ssize(spots_); ++rank) {
    if (abilities_[rank].free_bytes == 0) continue;  // It sits out.
    if (!abilities_[rank].multicast)
      why_no_multicast_ = "not every device has multicast, with fabric handles (IMEX) to share it";
    if (spots_[rank].host != spots_[0].host && !share_a_domain(0, rank))
      why_no_multicast_ = "the devices are not in one NVLink domain";
  }
}

bool Routing::share_a_domain(int a, int b) const {
  const std::string& domain = spots_[a].device->fabric_domain;
  return !domain.empty() && domain == spots_[b].device->fabric_domain;
}

Route Routing::route(const Method& method, catalogue::Flow flow) const {
  if (flow.to < 0 || method.from_host || method.to_host) return Route::fabric;
  if (spots_[flow.from].host != spots_[flow.to].host)
    return share_a_domain(flow.from, flow.to) ? Route::fabric : Route::message;
  const auto [executor, owner] = method.read ? std::pair(flow.to, flow.from) : std::pair(flow.from, flow.to);
  return std::ranges::count(abilities_[executor].mappable, owner) > 0 ? Route::peer : Route::message;
}

Path Routing::path(const Method& method, catalogue::Flow flow) const {
  const Route chosen = route(method, flow);
  if (chosen != Route::peer) return chosen == Route::fabric ? Path::nvlink : Path::unknown;
  if (backend_ == Backend::cpu) return Path::memory;
  return std::ranges::count(spots_[flow.from].device->nvlink_peers, spots_[flow.to].device->id) > 0
             ? Path::nvlink
             : Path::pcie;
}

std::string Routing::why_impossible(const Method& method, catalogue::Flow flow) const {
  if (flow.to < 0) return why_no_multicast_;
  if (method.from_host || method.to_host) {
    const auto lacks = [&](int rank) {
      return abilities_[rank].free_bytes != 0 && !abilities_[rank].host_memory;
    };
    if (lacks(flow.from) || lacks(flow.to)) return "host memory cannot be exported over the fabric (EGM)";
    if (!share_a_domain(flow.from, flow.to))
      return "devices that share no NVLink domain cannot reach each other's host memory";
  }
  const bool unmapped = method.engine == Engine::chase && route(method, flow) == Route::message;
  return unmapped ? "latency is measured only between devices that can map each other's memory" : "";
}

std::uint64_t Routing::fitting_bytes(const Method& method, const std::vector<catalogue::Round>& rounds,
                                     std::uint64_t wanted) const {
  std::uint64_t most_buffers = 1;
  for (const auto& round : rounds) {
    std::map<int, std::uint64_t> buffers;
    for (const catalogue::Flow flow : round.flows)
      most_buffers = std::max({most_buffers, ++buffers[flow.from], ++buffers[flow.to]});
  }
  if (is_multicast(method.engine))
    ++most_buffers;  // The object has a region for each issuer, and each has its source.
  std::uint64_t bytes = wanted;
  for (const auto& device : abilities_) {
    // The rest is for NCCL, and for the rounding of allocations.
    if (device.free_bytes != 0) bytes = std::min(bytes, device.free_bytes / 2 / most_buffers);
  }
  constexpr std::uint64_t least = 4096;
  constexpr std::uint64_t most_in_one_message = std::uint64_t{4} << 30U;
  return std::clamp(bytes < wanted ? bytes / least * least : bytes / 16 * 16, least, most_in_one_message);
}

std::uint64_t Routing::largest_useful_bytes() const {
  std::uint64_t bytes = std::numeric_limits<std::uint64_t>::max();
  for (const auto& device : abilities_) {
    if (device.free_bytes != 0) bytes = std::min(bytes, device.largest_useful_bytes);
  }
  return bytes;
}

}  // namespace mndiag::traffic
