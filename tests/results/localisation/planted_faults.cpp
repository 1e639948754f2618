#include "tests/results/localisation/planted_faults.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <map>
#include <numbers>
#include <numeric>

namespace mndiag::planted {
namespace {

constexpr int paths_per_testcase = 2;
constexpr int first_retest_group = 1000;
constexpr int peers_per_rack = 3;

using RankPairs = std::vector<std::pair<int, int>>;

std::vector<int> shuffled_ranks(Block block, Dice& dice) {
  std::vector<int> ranks(block.size());
  std::iota(ranks.begin(), ranks.end(), block.first);
  dice.shuffle(ranks);
  return ranks;
}

RankPairs sample_pairs(const Cluster& cluster, Dice& dice) {
  const int ranks = cluster.ranks();
  const auto ring = shuffled_ranks({0, ranks}, dice);
  RankPairs pairs;
  for (int at = 0; at < ranks; ++at) {
    if (cluster.sampling == Sampling::ring) {
      pairs.emplace_back(ring[at], ring[(at + 1) % ranks]);
      continue;
    }
    for (int first = 0; first < ranks; first = cluster.rack_of(first).last) {
      auto peers = shuffled_ranks(cluster.rack_of(first), dice);
      std::erase(peers, at);
      if (cluster.sampling == Sampling::gpu_to_rack && peers.size() > peers_per_rack)
        peers.resize(peers_per_rack);
      for (const int peer : peers) pairs.emplace_back(at, peer);
    }
  }
  return pairs;
}

localisation::Trial transfer(const Cluster& cluster, int from, int to, int testcase, Dice& dice) {
  const bool over_network = cluster.network && !cluster.host_of(from).has(to);
  localisation::Trial trial{from,  to, testcase * paths_per_testcase + (over_network ? 1 : 0),
                            false, {}, over_network};
  double rate = (over_network ? 48.0 : 800.0) / (1 + testcase);
  if (!cluster.rack_of(from).has(to)) rate *= cluster.cross_rack_share;
  rate *= std::max(0.05, 1 + cluster.noise * dice.normal());
  if (cluster.heavy_tails && dice.below(5) == 0) rate /= 1 + dice.uniform();
  for (const Fault& fault : cluster.faults) {
    if (fault.affects(from, to) && fault.only_testcase.value_or(testcase) == testcase) rate *= 1 - fault.loss;
  }
  trial.failed = rate <= 0;
  if (!trial.failed) trial.rate = rate;
  return trial;
}

// Link faults are put on a measured pair: no method can find what no transfer crossed.
Fault random_fault(const Cluster& cluster, const std::vector<localisation::Trial>& sample, Dice& dice) {
  const localisation::Trial& trial = sample[dice.below(static_cast<int>(sample.size()))];
  const Block from{trial.from, trial.from + 1};
  const Block host = cluster.host_of(trial.from);
  const Block rack = cluster.rack_of(trial.from);
  const bool lone_on_network = cluster.devices_per_host == 1 && cluster.network;
  Fault fault{lone_on_network ? Scope::host : Scope::device, from};
  const int kind = dice.below(10);
  if (kind < 2) fault = {Scope::link, from, {trial.to, trial.to + 1}};
  if ((kind == 2 || kind == 3) && host.size() > 1) fault = {Scope::host, host};
  if (kind == 4 && !host.has(trial.to)) fault = {Scope::link, host, cluster.host_of(trial.to)};
  if (kind == 5 && !rack.has(trial.to)) fault = {Scope::rack, rack};
  if (kind == 6 && !rack.has(trial.to)) fault = {Scope::rack, rack, cluster.rack_of(trial.to)};
  const int way = dice.below(3);
  if (way > 0) fault.direction = way == 1 ? Direction::send : Direction::receive;
  fault.loss = dice.below(3) == 0 ? 1 : 0.05 + 0.55 * dice.uniform();
  return fault;
}

// Each fault is a part of its own and alone on some trial, and where transfers are slow a third of those
// that can be compared with them are healthy.
bool is_observable(const Cluster& cluster, const std::vector<localisation::Trial>& sample) {
  const auto& faults = cluster.faults;
  for (std::size_t at = 0; at + 1 < faults.size(); ++at) {
    if (faults[at].part().ranks == faults.back().part().ranks) return false;
  }
  std::vector<bool> seen_alone(faults.size());
  std::map<std::pair<int, bool>, std::array<int, 2>> healthy_and_slow;
  for (const localisation::Trial& trial : sample) {
    const auto affects = [&](const Fault& fault) { return fault.affects(trial.from, trial.to); };
    const auto count = std::ranges::count_if(faults, affects);
    if (count == 1) seen_alone[std::ranges::find_if(faults, affects) - faults.begin()] = true;
    if (std::ranges::any_of(faults, [&](const Fault& fault) { return fault.dead() && affects(fault); }))
      continue;
    const bool across = cluster.racks > 2 && !cluster.rack_of(trial.from).has(trial.to);
    ++healthy_and_slow[{trial.group, across}][count == 0 ? 0 : 1];
  }
  return std::ranges::all_of(seen_alone, std::identity{}) &&
         std::ranges::all_of(healthy_and_slow,
                             [](const auto& group) { return 2 * group.second[0] >= group.second[1]; });
}

// With only two hosts or two racks, what leaves one enters the other: the three parts affect the same pairs.
std::vector<localisation::Part> inseparable_parts(const Cluster& cluster, const Fault& fault) {
  const int ranks = cluster.ranks();
  if (2 * fault.near.size() != ranks) return {fault.part()};
  const Block other = fault.near.first == 0 ? Block{ranks / 2, ranks} : Block{0, ranks / 2};
  const bool racks = fault.scope == Scope::rack;
  std::optional<Direction> opposite;
  if (fault.direction) opposite = fault.direction == Direction::send ? Direction::receive : Direction::send;
  return {Fault{racks ? Scope::rack : Scope::host, fault.near, {}, fault.direction}.part(),
          Fault{racks ? Scope::rack : Scope::host, other, {}, opposite}.part(),
          Fault{racks ? Scope::rack : Scope::link, fault.near, other}.part()};
}

bool lists_faulty_part(const Cluster& cluster, const localisation::Cause& cause) {
  return std::ranges::any_of(cluster.faults, [&](const Fault& fault) {
    return std::ranges::any_of(cause.candidates, [faulty = fault.part()](const localisation::Part& part) {
      return part.scope == faulty.scope && part.ranks == faulty.ranks;
    });
  });
}

}  // namespace

double Dice::normal() {
  const double radius = std::sqrt(-2 * std::log(uniform()));
  return radius * std::cos(2 * std::numbers::pi * uniform());
}

bool Fault::affects(int from, int to) const {
  const auto beyond = [&](int rank) { return far.size() > 0 ? far.has(rank) : !near.has(rank); };
  return (direction != Direction::receive && near.has(from) && beyond(to)) ||
         (direction != Direction::send && near.has(to) && beyond(from));
}

localisation::Part Fault::part() const {
  localisation::Part named{scope, {}, far.size() > 0 ? std::nullopt : direction};
  for (const Block block : {near, far}) {
    for (int rank = block.first; rank < block.last; ++rank) named.ranks.push_back(rank);
  }
  std::ranges::sort(named.ranks);
  return named;
}

Block Cluster::host_of(int rank) const {
  const int first = rank - rank % devices_per_host;
  return {first, first + devices_per_host};
}

Block Cluster::rack_of(int rank) const {
  const int size = ranks() / racks;
  return {rank - rank % size, rank - rank % size + size};
}

std::vector<localisation::Place> Cluster::places() const {
  std::vector<localisation::Place> all(ranks());
  for (int rank = 0; rank < ranks(); ++rank) all[rank] = {rank / devices_per_host, rank / (ranks() / racks)};
  return all;
}

std::vector<localisation::Trial> measure(const Cluster& cluster) {
  Dice dice{cluster.seed};
  std::vector<localisation::Trial> trials;
  for (int testcase = 0; testcase < cluster.testcases; ++testcase) {
    for (const auto& [from, to] : sample_pairs(cluster, dice)) {
      for (int repeat = 0; repeat < cluster.repeats; ++repeat)
        trials.push_back(transfer(cluster, from, to, testcase, dice));
    }
  }
  return trials;
}

Diagnosis diagnose(const Cluster& cluster) {
  const auto places = cluster.places();
  auto trials = measure(cluster);
  const std::size_t first_retest = trials.size();
  Dice dice{~cluster.seed};
  Diagnosis diagnosis;
  const auto start = std::chrono::steady_clock::now();
  const auto elapsed = [&] {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  };
  const auto first_causes = localisation::localise(places, trials);
  diagnosis.first_seconds = elapsed();
  for (const localisation::Retest& retest : localisation::plan_retests(places, trials, first_causes)) {
    localisation::Trial trial =
        transfer(cluster, retest.from, retest.to, trials[retest.like].group / paths_per_testcase, dice);
    trial.group += first_retest_group;
    diagnosis.retests.push_back(trial);
  }
  trials.insert(trials.end(), diagnosis.retests.begin(), diagnosis.retests.end());
  diagnosis.causes = localisation::localise_with_retests(places, trials, first_retest);
  diagnosis.seconds = elapsed();
  return diagnosis;
}

Cluster random_cluster(std::uint64_t seed) {
  // Hosts, devices in each, racks.
  static constexpr std::array<std::array<int, 3>, 12> shapes{{{2, 4, 1},
                                                              {8, 1, 1},
                                                              {2, 8, 1},
                                                              {4, 4, 1},
                                                              {8, 4, 2},
                                                              {12, 4, 3},
                                                              {8, 8, 1},
                                                              {18, 4, 1},
                                                              {36, 4, 2},
                                                              {32, 8, 4},
                                                              {72, 4, 4},
                                                              {144, 4, 8}}};
  Dice dice{seed * 0x9E3779B97F4A7C15};
  const auto [hosts, devices_per_host, racks] = shapes[dice.below(shapes.size())];
  Cluster cluster{.hosts = hosts, .devices_per_host = devices_per_host, .racks = racks, .seed = seed};
  cluster.network = dice.below(2) == 0;
  cluster.cross_rack_share = racks > 2 && dice.below(2) == 0 ? 0.7 : 1;
  cluster.noise = dice.below(2) == 0 ? 0.003 : 0.1;
  cluster.sampling = static_cast<Sampling>(dice.below(3));
  cluster.testcases = cluster.sampling == Sampling::full ? 1 : 1 + dice.below(2);
  const auto sample = measure(cluster);
  const auto wanted = static_cast<std::size_t>(dice.below(4));
  for (int attempt = 0; attempt < 100 && cluster.faults.size() < wanted; ++attempt) {
    cluster.faults.push_back(random_fault(cluster, sample, dice));
    if (!is_observable(cluster, sample)) cluster.faults.pop_back();
  }
  return cluster;
}

Score score(const Cluster& cluster, const std::vector<localisation::Cause>& causes) {
  Score result{.clear = true, .exact = causes.size() == cluster.faults.size()};
  for (const Fault& fault : cluster.faults) {
    const auto right = inseparable_parts(cluster, fault);
    const auto names_it = [&](const localisation::Cause& cause) {
      return cause.slow != fault.dead() && std::ranges::is_permutation(cause.candidates, right);
    };
    result.clear = result.clear && fault.loss > 5 * cluster.noise;
    result.inseparable = result.inseparable || right.size() > 1;
    result.exact = result.exact && std::ranges::any_of(causes, names_it);
  }
  for (const localisation::Cause& cause : causes)
    result.healthy_blamed += lists_faulty_part(cluster, cause) ? 0 : 1;
  return result;
}

}  // namespace mndiag::planted
