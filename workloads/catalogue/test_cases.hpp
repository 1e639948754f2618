// The test cases of mnnvbandwidth and nvloom, under the names that NVIDIA's tools give them.
#pragma once

#include "results/model/traffic.hpp"

namespace mndiag::catalogue {

// Who sends to whom; see patterns.hpp.
enum class Shape {
  each_pair,
  sampled_pairs,
  disjoint_pairs,
  gpu_to_rack,
  bisect,
  random_bisect,
  random_ring,
  all_to_each,
  all_to_each_rack,
  rack_to_rack,
  shifts,
  each_issues,
  all_issue,
  ring_check,
  along_rails,
  // The coordinator plans these two by the network's map.
  mapped_apart,
  mapped_together,
};

struct TestCase {
  std::string name;
  std::string suite;
  Shape shape = Shape::each_pair;
  Method method;
  bool both_ways = false;
};

const std::vector<TestCase>& nvbandwidth_cases();
const std::vector<TestCase>& nvloom_cases();

// In the order of topology::RoundKind.
const std::vector<TestCase>& fabric_cases();

// mnnvbandwidth's gpuPairs=all.
TestCase all_pairs_case();
// Follows cases whose transfers run beside each other, since those cannot tell which part is slow.
TestCase ring_check_case();

// The cases that a transfer workload's parameters select. Throws a usage failure if they contradict each
// other.
std::vector<TestCase> selected_cases(const std::string& workload, const Dictionary& parameters);

// Whether the test case of that name has a copy engine move data one way, from one device's memory to
// another's.
bool is_plain_copy(std::string_view name);

}  // namespace mndiag::catalogue
