// Scores the localisation on seeded synthetic clusters. Usage: localisation [FIRST_SEED [CASES]]
#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <string_view>

#include "tests/results/localisation/planted_faults.hpp"

namespace {

using namespace mndiag::planted;

constexpr double target_percent_exact = 99;
constexpr double target_seconds = 1;
constexpr int largest_cluster = 576;

struct Tally {
  int cases = 0;
  int clear = 0;
  int clear_healthy = 0;
  int clear_inseparable = 0;
  int exact = 0;
  int healthy_blamed = 0;
  double slowest_seconds = 0;
  double slowest_procedure_seconds = 0;

  double percent_exact() const { return clear == 0 ? 100 : 100.0 * exact / clear; }
};

void add_case(Tally& tally, std::uint64_t seed) {
  const Cluster cluster = random_cluster(seed);
  const Diagnosis diagnosis = diagnose(cluster);
  const Score result = score(cluster, diagnosis.causes);
  ++tally.cases;
  tally.healthy_blamed += result.healthy_blamed;
  if (cluster.ranks() == largest_cluster) {
    tally.slowest_seconds = std::max(tally.slowest_seconds, diagnosis.first_seconds);
    tally.slowest_procedure_seconds = std::max(tally.slowest_procedure_seconds, diagnosis.seconds);
  }
  if (result.healthy_blamed > 0) fmt::print("seed {}: a healthy part is blamed\n", seed);
  if (!result.clear) return;
  ++tally.clear;
  tally.clear_healthy += cluster.faults.empty() ? 1 : 0;
  tally.clear_inseparable += result.inseparable ? 1 : 0;
  tally.exact += result.exact ? 1 : 0;
  if (!result.exact) fmt::print("seed {}: not named exactly\n", seed);
}

// Returns whether every target is met.
bool report(const Tally& tally) {
  fmt::print("cases: {}; with no fault under five times the noise: {} ({} healthy, {} inseparable)\n",
             tally.cases, tally.clear, tally.clear_healthy, tally.clear_inseparable);
  fmt::print("named exactly: {} of {}, {:.2f}% (target {}%)\n", tally.exact, tally.clear,
             tally.percent_exact(), target_percent_exact);
  fmt::print("healthy parts blamed, in all cases: {} (target 0)\n", tally.healthy_blamed);
  fmt::print("slowest localisation of {} GPUs: {:.2f} s (target under {} s)\n", largest_cluster,
             tally.slowest_seconds, target_seconds);
  fmt::print("with the retest plan and the second pass: {:.2f} s\n", tally.slowest_procedure_seconds);
  return tally.percent_exact() >= target_percent_exact && tally.healthy_blamed == 0 &&
         tally.slowest_seconds < target_seconds;
}

bool parse(std::string_view text, std::uint64_t& value) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc{} && end == text.data() + text.size();
}

}  // namespace

int main(int argc, char** argv) {
  std::uint64_t first_seed = 1;
  std::uint64_t cases = 1000;
  if (argc > 3 || (argc > 1 && !parse(argv[1], first_seed)) || (argc > 2 && !parse(argv[2], cases))) {
    fmt::print(stderr, "usage: localisation [FIRST_SEED [CASES]]\n");
    return 2;
  }
  Tally tally;
  for (std::uint64_t done = 0; done < cases; ++done) add_case(tally, first_seed + done);
  return report(tally) ? 0 : 1;
}
