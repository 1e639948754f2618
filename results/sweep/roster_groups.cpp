// Forming groups.
#include <algorithm>

#include "results/sweep/roster.hpp"

namespace mndiag::sweep {
namespace {

std::size_t divide_up(std::size_t total, std::size_t parts) { return (total + parts - 1) / parts; }

// Adds to the group until it has `size` members.
void fill_up(std::set<std::size_t>& group, std::size_t size, const std::set<std::size_t>& from,
             const std::set<std::size_t>& but_not = {}) {
  for (auto host = from.begin(); host != from.end() && group.size() < size; ++host) {
    if (!but_not.contains(*host)) group.insert(*host);
  }
}

}  // namespace

Roster::Roster(const std::vector<Pool>& pools, const std::vector<std::string>& order) {
  for (const auto& name : order) {
    places_[name] = hosts_.size();
    hosts_.push_back({.verdict = {.hostname = name}});
  }
  for (const auto& pool : pools) {
    const Members all = members(pool.hosts);
    for (const std::size_t host : all) hosts_[host].pool = benches_.size();
    benches_.push_back({.group_size = pool.group_size, .waiting = all});
  }
}

Roster::Group Roster::next_group() {
  const auto urgency = [this](const Members& group) {
    return *std::ranges::find_if(group,
                                 [this](std::size_t host) { return hosts_[host].state != State::passed; });
  };
  Members chosen;
  for (const auto& bench : benches_) {
    Members proposed = proposal(bench);
    if (!proposed.empty() && (chosen.empty() || urgency(proposed) < urgency(chosen)))
      chosen = std::move(proposed);
  }
  if (chosen.empty()) return {};

  Bench& bench = benches_[hosts_[*chosen.begin()].pool];
  ++bench.running;
  if (has_first_test(chosen)) ++bench.running_first_tests;
  Group group;
  for (const std::size_t host : chosen) {
    for (Members* free : {&bench.waiting, &bench.in_doubt, &bench.proven}) free->erase(host);
    ++hosts_[host].verdict.attempts;
    group.push_back(hosts_[host].verdict.hostname);
  }
  return group;
}

Roster::Members Roster::proposal(const Bench& bench) const {
  Members fresh;
  if (const std::size_t count = bench.waiting.size(); count > 0) {
    const std::size_t even_size = divide_up(count, divide_up(count, bench.group_size));
    const std::size_t least_size = std::min<std::size_t>(2, bench.group_size);
    fill_up(fresh, even_size, bench.waiting);
    fill_up(fresh, least_size, bench.proven);
    if (fresh.size() >= least_size) return fresh;
  }
  for (const std::size_t host : bench.in_doubt) {
    if (Members group = retest(bench, host); !group.empty()) return group;
  }
  if (Members pair = pair_in_doubt(bench); !pair.empty()) return pair;
  // A host runs alone only when nobody can join it any more.
  return bench.running == 0 ? fresh : Members{};
}

Roster::Members Roster::retest(const Bench& bench, std::size_t host) const {
  const Host& doubted = hosts_[host];
  if (bench.group_size < 2 || (doubted.tried_with_proven && doubted.common.empty())) return {};
  Members group{host};
  fill_up(group, 2, bench.proven, doubted.common);
  if (!doubted.tried_with_proven) fill_up(group, 2, bench.proven);
  return group.size() == 2 ? group : Members{};
}

Roster::Members Roster::pair_in_doubt(const Bench& bench) const {
  if (bench.group_size < 2 || bench.running_first_tests > 0) return {};
  Members pair;
  for (const std::size_t host : bench.in_doubt) {
    if (!hosts_[host].may_pair || (!pair.empty() && hosts_[host].common == pair)) continue;
    pair.insert(host);
    if (pair.size() == 2) return pair;
  }
  return {};
}

Roster::Members Roster::members(const std::vector<std::string>& names) const {
  Members found;
  for (const auto& name : names) found.insert(places_.at(name));
  return found;
}

bool Roster::has_first_test(const Members& group) const {
  return std::ranges::any_of(group,
                             [this](std::size_t host) { return hosts_[host].state == State::waiting; });
}

Roster::Members Roster::release(const Group& group) {
  Members released = members(group);
  Bench& bench = benches_[hosts_[*released.begin()].pool];
  --bench.running;
  if (has_first_test(released)) --bench.running_first_tests;
  return released;
}

void Roster::seat(const Members& group) {
  for (const std::size_t host : group) {
    Bench& bench = benches_[hosts_[host].pool];
    if (hosts_[host].state == State::waiting) bench.waiting.insert(host);
    if (hosts_[host].state == State::in_doubt) bench.in_doubt.insert(host);
    if (hosts_[host].state == State::passed) bench.proven.insert(host);
  }
}

std::size_t Roster::waiting() const { return std::ranges::count(hosts_, State::waiting, &Host::state); }

}  // namespace mndiag::sweep
