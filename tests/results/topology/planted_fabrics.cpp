#include "tests/results/topology/planted_fabrics.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <numeric>
#include <queue>
#include <set>

namespace mndiag::planted {

using localisation::FabricPart;

Fabric::Fabric(const FabricDesign& given) : design(given), map{.source = MapSource::cable_list} {
  const auto join = [&](int from, int to) {
    map.cables.push_back({.from = from, .to = to, .gigabits = 400});
  };
  for (int adapter = 0; adapter < adapters(); ++adapter) {
    const int leaf_number = adapter / design.hosts_on_a_leaf;
    const std::string host = fmt::format(
        "node{}", leaf_number / design.rails * design.hosts_on_a_leaf + adapter % design.hosts_on_a_leaf);
    const std::string name = fmt::format("mlx5_{}", leaf_number % design.rails);
    map.nodes.push_back({host + " " + name, host, name});
    join(adapter, leaf(leaf_number));
  }
  for (int number = 0; number < leaves(); ++number) {
    map.nodes.push_back({fmt::format("leaf{}", number)});
    for (int up = 0; up < design.uplinks; ++up)
      join(leaf(number), spine(pod_of(number), up / design.parallel));
  }
  for (int number = 0; number < design.pods * spines_in_a_pod(); ++number)
    map.nodes.push_back({fmt::format("spine{}", number)});
  for (int number = 0; number < cores(); ++number) map.nodes.push_back({fmt::format("core{}", number)});
  for (int pod = 0; pod < design.pods; ++pod) {
    for (int number = 0; number < cores(); ++number)
      join(spine(pod, number / design.pod_uplinks), core(number));
  }
  shares_.assign(map.cables.size(), 1);
  if (design.routes == Routes::fixed) add_routes();
}

// By the destination, as ftree does.
void Fabric::add_routes() {
  const auto route = [&](int node, const auto& cable_to) {
    map.nodes[node].routes.resize(adapters());
    for (int to = 0; to < adapters(); ++to)
      map.nodes[node].routes[to] = cable_to(to, to / design.hosts_on_a_leaf);
  };
  for (int number = 0; number < leaves(); ++number)
    route(leaf(number),
          [&](int to, int far) { return far == number ? to : uplink(number, to % design.uplinks); });
  for (int pod = 0; pod < design.pods; ++pod) {
    for (int number = 0; number < spines_in_a_pod(); ++number) {
      route(spine(pod, number), [&](int to, int far) {
        return pod_of(far) == pod ? uplink(far, number * design.parallel + to % design.parallel)
                                  : pod_uplink(pod, number * design.pod_uplinks + far % design.pod_uplinks);
      });
    }
  }
}

std::vector<int> Fabric::cables_of(const FabricPart& part) const {
  if (part.scope == Scope::cable) return {part.number};
  std::vector<int> cables;
  for (int number = 0; number < std::ssize(map.cables); ++number) {
    const Cable& cable = map.cables[number];
    if (part.scope == Scope::host
            ? map.nodes[cable.from].host == map.nodes[part.number].host
            : cable.from == part.number || (cable.to == part.number && !part.only_uplinks))
      cables.push_back(number);
  }
  return cables;
}

void Fabric::plant(FabricFault fault) {
  for (const int cable : cables_of(fault.part)) shares_[cable] = std::min(shares_[cable], fault.share);
  faults.push_back(fault);
}

std::vector<Fabric::Bundle> Fabric::path(int from, int to) const {
  const int near = from / design.hosts_on_a_leaf;
  const int far = to / design.hosts_on_a_leaf;
  std::vector<Bundle> bundles{{from, 1, true}, {to, 1, false}};
  if (near == far) return bundles;
  std::minstd_rand hash(std::hash<std::string>()(fmt::format("{} {} {}", from, to, map.cables.size())));
  const bool is_hashed = design.routes == Routes::hashed;
  const auto choose = [&](int by_table, int among) {
    return (is_hashed ? static_cast<int>(hash() >> 8U) : by_table) % among;
  };
  const auto add = [&](int first, int chosen, int all, bool is_upward) {
    bundles.push_back(design.routes == Routes::adaptive ? Bundle{first, all, is_upward}
                                                        : Bundle{first + chosen, 1, is_upward});
  };
  const int up = choose(to, design.uplinks);
  const int spine_number = up / design.parallel;
  add(uplink(near, 0), up, design.uplinks, true);
  add(uplink(far, 0), spine_number * design.parallel + choose(to, design.parallel), design.uplinks, false);
  if (pod_of(near) == pod_of(far)) return bundles;
  const int core_number = spine_number * design.pod_uplinks + choose(far, design.pod_uplinks);
  add(pod_uplink(pod_of(near), 0), core_number, cores(), true);
  add(pod_uplink(pod_of(far), 0), core_number, cores(), false);
  return bundles;
}

// Zero for a path that loses its packets.
std::vector<double> Fabric::share_out(const std::vector<std::vector<Bundle>>& paths) const {
  struct Resource {
    double left = 0;
    int open = 0;
    bool drops = false;
    std::vector<std::size_t> users;
  };
  std::unordered_map<int, Resource> resources;
  const auto key = [](Bundle bundle) { return 2 * bundle.first + (bundle.is_upward ? 1 : 0); };
  for (std::size_t user = 0; user < paths.size(); ++user) {
    for (const Bundle bundle : paths[user]) {
      Resource& resource = resources[key(bundle)];
      for (int cable = bundle.first; resource.users.empty() && cable < bundle.first + bundle.count; ++cable) {
        resource.left += shares_[cable];
        resource.drops |= shares_[cable] == 0;
      }
      if (resource.drops) resource.left = 0;
      resource.users.push_back(user);
      ++resource.open;
    }
  }
  std::priority_queue<std::pair<double, int>, std::vector<std::pair<double, int>>, std::greater<>> tightest;
  for (const auto& [number, resource] : resources) tightest.emplace(resource.left / resource.open, number);
  std::vector<double> rates(paths.size(), -1);
  for (; !tightest.empty();) {
    const auto [level, number] = tightest.top();
    tightest.pop();
    const Resource& resource = resources.at(number);
    if (resource.open == 0) continue;
    if (const double now = resource.left / resource.open; now > level + 1e-12) {
      tightest.emplace(now, number);
      continue;
    }
    for (const std::size_t user : resource.users) {
      if (rates[user] >= 0) continue;
      rates[user] = level;
      for (const Bundle bundle : paths[user]) {
        resources.at(key(bundle)).left -= level;
        --resources.at(key(bundle)).open;
      }
    }
  }
  return rates;
}

void Fabric::run(const topology::FabricRound& round, int number, bool retest,
                 std::vector<localisation::FabricTrial>& trials) {
  std::vector<std::vector<Bundle>> paths;
  for (const auto [one, other] : round.pairs) paths.insert(paths.end(), {path(one, other), path(other, one)});
  const std::vector<double> rates = share_out(paths);
  std::normal_distribution<double> noise(0, design.noise);
  for (std::size_t at = 0; at < round.pairs.size(); ++at) {
    const double rate = 48 * std::min(rates[2 * at], rates[2 * at + 1]) * std::exp(noise(random));
    trials.push_back({{round.pairs[at].one},
                      {round.pairs[at].other},
                      number,
                      0,
                      rate <= 0,
                      rate > 0 ? std::optional(rate) : std::nullopt,
                      retest});
  }
}

namespace {

FabricDesign random_design(std::mt19937_64& random) {
  const auto power_of_two = [&](int least, int most) {
    return least << (random() % static_cast<unsigned>(std::log2(most / least) + 1));
  };
  FabricDesign design{.hosts = power_of_two(16, 4096), .rails = power_of_two(1, 8)};
  const int adapters = design.hosts * design.rails;
  design.hosts_on_a_leaf = power_of_two(std::clamp(adapters / 256, 4, 32), std::min(32, design.hosts / 4));
  const int leaves = adapters / design.hosts_on_a_leaf;
  design.uplinks = power_of_two(std::max(2, design.hosts_on_a_leaf / 4), design.hosts_on_a_leaf);
  design.parallel = power_of_two(1, std::min(2, design.uplinks / 2));
  if (leaves > 64 || (leaves >= 16 && random() % 2 == 0)) {
    design.pods =
        power_of_two(std::max(4, leaves / 32), std::max({4, leaves / 32, std::min(leaves / 4, 32)}));
    design.pod_uplinks = power_of_two(leaves / design.pods / 2, leaves / design.pods) * design.parallel;
    design.pod_uplinks = std::min(design.pod_uplinks, leaves / design.pods);
  }
  design.routes = random() % 2 == 0 ? Routes::fixed : Routes::adaptive;
  design.noise = random() % 2 == 0 ? 0.01 : 0.1;
  return design;
}

FabricPart random_part(Fabric& fabric) {
  const auto below = [&](int count) {
    return static_cast<int>(fabric.random() % static_cast<unsigned>(count));
  };
  const int first_spine = fabric.spine(0, 0);
  switch (below(fabric.design.rails > 1 ? 6 : 5)) {
    case 0: return {Scope::cable, below(fabric.adapters())};
    case 1:
      return {Scope::cable,
              fabric.adapters() + below(static_cast<int>(fabric.map.cables.size()) - fabric.adapters())};
    case 2: return {Scope::switch_, fabric.leaf(below(fabric.leaves())), true};
    case 3: return {Scope::switch_, fabric.leaf(below(fabric.leaves()))};
    case 4:
      return {Scope::switch_, first_spine + below(static_cast<int>(fabric.map.nodes.size()) - first_spine)};
    default: {
      const int unit = below(fabric.design.hosts / fabric.design.hosts_on_a_leaf);
      return {Scope::host, unit * fabric.design.rails * fabric.design.hosts_on_a_leaf +
                               below(fabric.design.hosts_on_a_leaf)};
    }
  }
}

using Names = std::set<std::pair<Scope, int>>;

// What hidden routes leave of a fault between the switches.
struct Blur {
  Names parts;
  int cables = 1;  // Of a bundle that it is in.
  int pod = -1;    // Whose transfers all pass it: -1 for none, and the number of pods for every one.
  bool has_peers = true;
};

Blur blur_of(const Fabric& fabric, const FabricPart& part) {
  const FabricDesign& design = fabric.design;
  const int lower = part.scope == Scope::cable ? fabric.map.cables[part.number].from : part.number;
  if (design.routes == Routes::fixed || lower < fabric.adapters()) return {{{part.scope, part.number}}};
  if (lower < fabric.spine(0, 0))
    return {{{Scope::switch_, lower}}, part.scope == Scope::cable ? design.uplinks : 1};
  Blur blur{.cables = fabric.cores(), .pod = design.pods, .has_peers = false};
  if (lower >= fabric.core(0)) {
    for (int number = 0; number < fabric.cores(); ++number)
      blur.parts.emplace(Scope::switch_, fabric.core(number));
    return blur;
  }
  blur.has_peers = design.pods > 1;
  blur.pod = blur.has_peers ? (lower - fabric.spine(0, 0)) / fabric.spines_in_a_pod() : design.pods;
  if (part.scope == Scope::switch_) blur.cables = fabric.spines_in_a_pod();
  for (int number = 0; number < fabric.spines_in_a_pod(); ++number)
    blur.parts.emplace(Scope::switch_, fabric.spine(blur.pod % design.pods, number));
  return blur;
}

// All that passes the second passes the first.
bool hides(const Fabric& fabric, const FabricPart& first, const FabricPart& second) {
  const Blur over = blur_of(fabric, first);
  const Blur under = blur_of(fabric, second);
  const int node = under.parts.begin()->second;
  if (over.parts == under.parts) return true;
  if (over.pod < 0 || under.parts.begin()->first != Scope::switch_) return false;
  if (under.pod >= 0) return over.pod == fabric.design.pods;
  return fabric.design.pods == 1 || over.pod == fabric.pod_of(node - fabric.leaf(0));
}

bool is_clear(const Fabric& fabric, const FabricFault& fault) {
  const Blur blur = blur_of(fabric, fault.part);
  const double left = fault.share == 0 ? 0 : 1 - (1 - fault.share) / blur.cables;
  // Faults of all the spines are one of the whole level.
  const auto faulty_spines = std::ranges::count_if(fabric.faults, [&](const FabricFault& other) {
    return other.part.scope == Scope::switch_ && other.part.number >= fabric.spine(0, 0);
  });
  if (fault.part.scope == Scope::switch_ && fault.part.number >= fabric.spine(0, 0) &&
      fabric.design.pods == 1 && faulty_spines == fabric.spines_in_a_pod())
    return false;
  return left < std::exp(-5 * fabric.design.noise) && (blur.has_peers || left < 0.5) &&
         std::ranges::none_of(fabric.faults, [&](const FabricFault& other) {
           return &other != &fault && hides(fabric, other.part, fault.part);
         });
}

}  // namespace

// No two faults share a cable.
Fabric random_fabric(std::uint64_t seed, std::optional<Routes> routes) {
  std::mt19937_64 random(seed);
  FabricDesign design = random_design(random);
  design.routes = routes.value_or(design.routes);
  Fabric fabric(design);
  fabric.random = random;
  std::set<int> taken;
  for (const auto count = fabric.random() % 4; fabric.faults.size() < count;) {
    const FabricPart part = random_part(fabric);
    const std::vector<int> cables = fabric.cables_of(part);
    if (std::ranges::any_of(cables, [&](int cable) { return taken.contains(cable); })) continue;
    taken.insert(cables.begin(), cables.end());
    fabric.plant(
        {part, fabric.random() % 4 == 0 ? 0 : std::uniform_real_distribution(0.1, 0.8)(fabric.random)});
  }
  return fabric;
}

FabricDiagnosis diagnose(Fabric& fabric) {
  const topology::Graph graph(fabric.map);
  topology::Paths paths(graph);
  topology::RoundTerms terms{std::vector<int>(fabric.adapters())};
  std::iota(terms.adapters.begin(), terms.adapters.end(), 0);
  FabricDiagnosis diagnosis;
  std::vector<localisation::FabricTrial> trials;
  for (const auto& round : topology::plan_rounds(paths, terms))
    fabric.run(round, static_cast<int>(diagnosis.rounds++), false, trials);
  diagnosis.cables_not_crossed = localisation::cables_not_crossed(paths, trials).size();
  for (const auto& round :
       topology::plan_rounds_again(paths, terms, localisation::doubts_in_fabric(paths, trials, 0)))
    fabric.run(round, static_cast<int>(diagnosis.rounds++), true, trials);

  const auto start = std::chrono::steady_clock::now();
  const topology::Graph fresh_graph(fabric.map);
  topology::Paths fresh_paths(fresh_graph);
  diagnosis.causes = localisation::localise_in_fabric(fresh_paths, trials, 0);
  diagnosis.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  return diagnosis;
}

FabricScore score(const Fabric& fabric, const std::vector<localisation::FabricCause>& causes) {
  FabricScore result{.exact = causes.size() == fabric.faults.size()};
  std::vector<Names> named;
  for (const auto& cause : causes) {
    Names& names = named.emplace_back();
    for (const FabricPart& part : cause.candidates) {
      // A leaf stands for its uplinks, and they for it.
      const bool is_uplink = part.scope == Scope::cable && cause.is_partial && cause.candidates.size() > 1;
      names.emplace(is_uplink ? Scope::switch_ : part.scope,
                    is_uplink ? fabric.map.cables[part.number].from : part.number);
    }
    const bool is_right = std::ranges::any_of(fabric.faults, [&](const FabricFault& fault) {
      const Names wanted = blur_of(fabric, fault.part).parts;
      const auto is_among_its_cables = [&](const FabricPart& part) {
        return part.scope == Scope::cable &&
               std::ranges::count(fabric.cables_of(fault.part), part.number) > 0;
      };
      return names.empty() || std::ranges::any_of(cause.candidates, is_among_its_cables) ||
             names.contains({fault.part.scope, fault.part.number}) || std::ranges::includes(names, wanted);
    });
    result.healthy_blamed += is_right ? 0 : 1;
  }
  for (const FabricFault& fault : fabric.faults) {
    result.clear &= is_clear(fabric, fault);
    const auto found = std::ranges::find(named, blur_of(fabric, fault.part).parts);
    result.exact &= found != named.end() && causes[found - named.begin()].slow == (fault.share > 0);
  }
  return result;
}

}  // namespace mndiag::planted
