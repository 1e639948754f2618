// Scores the localisation on seeded synthetic fabrics. Usage: fabric [FIRST_SEED [CASES [hashed]]]
#include <fmt/format.h>

#include <algorithm>

#include "results/model/text.hpp"
#include "tests/results/topology/planted_fabrics.hpp"

namespace {

using namespace mndiag;
using namespace mndiag::planted;

constexpr double target_percent_exact = 99;
constexpr double target_seconds = 5;
constexpr std::size_t target_rounds = 32;

struct Tally {
  int cases = 0;
  int clear = 0;
  int clear_healthy = 0;
  int exact = 0;
  int healthy_blamed = 0;
  int with_cables_not_crossed = 0;
  std::size_t most_rounds = 0;
  int large = 0;  // Of 1,024 hosts with 8 rails.
  double slowest_seconds = 0;
};

std::string name_of_part(const Fabric& fabric, const localisation::FabricPart& part) {
  if (part.scope == Scope::cable) return fabric.map.name_of(fabric.map.cables[part.number]);
  const FabricNode& node = fabric.map.nodes[part.number];
  return part.scope == Scope::host ? node.host : node.name + (part.only_uplinks ? "'s uplinks" : "");
}

void describe(std::int64_t seed, const char* what, const Fabric& fabric, const FabricDiagnosis& diagnosis) {
  const FabricDesign& design = fabric.design;
  fmt::print("seed {}: {}; {} hosts, {} rails, {} leaves of {} hosts and {} uplinks, {} pods, {}, noise {}\n",
             seed, what, design.hosts, design.rails, fabric.leaves(), design.hosts_on_a_leaf, design.uplinks,
             design.pods, name_of(design.routes), design.noise);
  for (const auto& fault : fabric.faults)
    fmt::print("  planted: {} at {:.2f}\n", name_of_part(fabric, fault.part), fault.share);
  for (std::size_t at = 0; at < std::min<std::size_t>(diagnosis.causes.size(), 4); ++at) {
    const auto& cause = diagnosis.causes[at];
    std::vector<std::string> names;
    for (const auto& part : cause.candidates) names.push_back(name_of_part(fabric, part));
    fmt::print("  named: {:.70} at {:.2f}, from {} trials\n", join(names, "; "), cause.slow ? cause.ratio : 0,
               cause.trials.size());
  }
}

void add_case(Tally& tally, std::int64_t seed, std::optional<Routes> routes) {
  Fabric fabric = random_fabric(seed, routes);
  const FabricDiagnosis diagnosis = diagnose(fabric);
  const FabricScore result = score(fabric, diagnosis.causes);
  ++tally.cases;
  tally.healthy_blamed += result.healthy_blamed;
  tally.with_cables_not_crossed += diagnosis.cables_not_crossed > 0 ? 1 : 0;
  tally.most_rounds = std::max(tally.most_rounds, diagnosis.rounds);
  if (fabric.design.hosts == 1024 && fabric.design.rails == 8) {
    ++tally.large;
    tally.slowest_seconds = std::max(tally.slowest_seconds, diagnosis.seconds);
  }
  tally.clear += result.clear ? 1 : 0;
  tally.clear_healthy += fabric.faults.empty() ? 1 : 0;
  tally.exact += result.clear && result.exact ? 1 : 0;
  if (result.healthy_blamed > 0 || (result.clear && !result.exact))
    describe(seed, result.healthy_blamed > 0 ? "a healthy part is blamed" : "not named exactly", fabric,
             diagnosis);
}

// Returns whether every target is met.
bool report(const Tally& tally) {
  const double percent = tally.clear == 0 ? 100 : 100.0 * tally.exact / tally.clear;
  fmt::print("fabrics: {}; clear: {}, of which {} are healthy\n", tally.cases, tally.clear,
             tally.clear_healthy);
  fmt::print("named exactly: {} of {}, {:.2f}% (target {}%)\n", tally.exact, tally.clear, percent,
             target_percent_exact);
  fmt::print("healthy parts blamed, in all: {} (target 0)\n", tally.healthy_blamed);
  fmt::print("fabrics with a cable that no round crosses: {}\n", tally.with_cables_not_crossed);
  fmt::print("most rounds, with the retests: {} (target {})\n", tally.most_rounds, target_rounds);
  fmt::print("slowest localisation of {} fabrics of 1,024 hosts and 8 rails: {:.2f} s (target under {} s)\n",
             tally.large, tally.slowest_seconds, target_seconds);
  return percent >= target_percent_exact && tally.healthy_blamed == 0 && tally.most_rounds <= target_rounds &&
         tally.slowest_seconds < target_seconds;
}

}  // namespace

int main(int count, char** arguments) {
  const auto first = count > 1 ? parse_integer(arguments[1]) : 1;
  const auto cases = count > 2 ? parse_integer(arguments[2]) : 1000;
  const auto routes = count > 3 ? named<Routes>(arguments[3]) : std::nullopt;
  if (!first || !cases || count > 4 || (count == 4 && !routes)) {
    fmt::print(stderr, "usage: fabric [FIRST_SEED [CASES [fixed|adaptive|hashed]]]\n");
    return 2;
  }
  Tally tally;
  for (auto seed = *first; seed < *first + *cases; ++seed) add_case(tally, seed, routes);
  return report(tally) ? 0 : 1;
}
