#include "workloads/catalogue/test_cases.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <functional>

#include "results/model/failure.hpp"
#include "results/model/text.hpp"
#include "workloads/catalogue/catalogue.hpp"
#include "workloads/catalogue/parameters.hpp"

namespace mndiag::catalogue {
namespace {

class CaseTable {
 public:
  // A case for each choice of {way}, read or write, and of {engine}, ce or sm, that the name leaves open.
  CaseTable& add(const std::string& suite, std::string_view name, Shape shape, Method method = {}) {
    for (const bool read : contains(name, "{way}") ? std::vector{false, true} : std::vector{method.read}) {
      for (const Engine engine :
           contains(name, "{engine}") ? std::vector{Engine::ce, Engine::sm} : std::vector{method.engine}) {
        const std::string filled =
            fmt::format(fmt::runtime(name), fmt::arg("dd", "device_to_device"),
                        fmt::arg("way", read ? "read" : "write"), fmt::arg("engine", name_of(engine)));
        cases.push_back({filled,
                         suite,
                         shape,
                         {engine, read, method.from_host, method.to_host, method.by_network},
                         contains(name, "bidir")});
      }
    }
    return *this;
  }

  std::vector<TestCase> cases;
};

constexpr Method reading{.read = true};

std::vector<TestCase> cases_where(const std::vector<TestCase>& cases,
                                  const std::function<bool(const TestCase&)>& wanted) {
  std::vector<TestCase> selected;
  std::ranges::copy_if(cases, std::back_inserter(selected), wanted);
  return selected;
}

std::vector<TestCase> selected_nvbandwidth_cases(const Parameters& parameters) {
  if (parameters.has("testcase") && parameters.has("testcasePrefixes")) {
    throw_usage("mnnvbandwidth.testcase and mnnvbandwidth.testcasePrefixes cannot be given together");
  }
  if (parameters.has("gpuPairs")) {
    const TestCase pairs = all_pairs_case();
    if (parameters.has("testcasePrefixes") ||
        (parameters.has("testcase") && parameters.text("testcase") != pairs.name)) {
      throw_usage(
          fmt::format("mnnvbandwidth.gpuPairs runs {}, so no other test case can be chosen", pairs.name));
    }
    return {pairs};
  }
  if (parameters.has("testcasePrefixes")) {
    const auto prefixes = parameters.list("testcasePrefixes");
    const auto starting = [](const std::string& prefix) {
      return [&prefix](const TestCase& test) { return test.name.starts_with(prefix); };
    };
    for (const auto& prefix : prefixes) {
      if (std::ranges::any_of(nvbandwidth_cases(), starting(prefix))) continue;
      throw_usage(fmt::format("no test case of mnnvbandwidth starts with {}", quote(prefix)),
                  "'mndiag list' shows them.");
    }
    return cases_where(nvbandwidth_cases(), [&](const TestCase& test) {
      return std::ranges::any_of(prefixes, [&](const auto& prefix) { return starting(prefix)(test); });
    });
  }
  if (!parameters.has("testcase")) {
    return cases_where(nvbandwidth_cases(), [](const TestCase& test) {
      return test.shape == Shape::sampled_pairs && !test.both_ways && test.method.engine == Engine::ce;
    });
  }
  const auto names = parameters.list("testcase");
  return cases_where(nvbandwidth_cases(),
                     [&](const TestCase& test) { return std::ranges::count(names, test.name) > 0; });
}

std::vector<TestCase> selected_nvloom_cases(const Parameters& parameters) {
  if (parameters.has("testcase")) {
    const auto names = parameters.list("testcase");
    return cases_where(nvloom_cases(),
                       [&](const TestCase& test) { return std::ranges::count(names, test.name) > 0; });
  }
  return cases_where(nvloom_cases(),
                     [&](const TestCase& test) { return test.suite == parameters.text("suite"); });
}

}  // namespace

const std::vector<TestCase>& nvbandwidth_cases() {
  static const auto cases =
      CaseTable()
          .add("", "multinode_{dd}_memcpy_{way}_{engine}", Shape::sampled_pairs)
          .add("", "multinode_{dd}_bidirectional_memcpy_{way}_{engine}", Shape::sampled_pairs)
          .add("", "multinode_{dd}_all_to_one_write_sm", Shape::all_to_each, {Engine::sm})
          .add("", "multinode_{dd}_all_from_one_read_sm", Shape::all_to_each, {Engine::sm, true})
          .add("", "multinode_{dd}_broadcast_one_to_all_sm", Shape::each_issues, {Engine::multicast_store})
          .add("", "multinode_{dd}_broadcast_all_to_all_sm", Shape::all_issue, {Engine::multicast_store})
          .add("", "multinode_bisect_write_ce", Shape::bisect)
          .add("", "each_adapter", Shape::along_rails, {.by_network = true})
          .cases;
  return cases;
}

const std::vector<TestCase>& nvloom_cases() {
  constexpr Method host_to_host{.from_host = true, .to_host = true};
  constexpr Method host_to_device{.from_host = true};
  static const auto cases =
      CaseTable()
          .add("pairwise", "{dd}_unidir_{way}_{engine}", Shape::each_pair)
          .add("pairwise", "{dd}_bidir_{way}_{engine}", Shape::each_pair)
          .add("pairwise-tma", "{dd}_unidir_{way}_tma", Shape::each_pair, {Engine::tma})
          .add("pairwise-tma", "{dd}_bidir_{way}_tma", Shape::each_pair, {Engine::tma})
          .add("gpu-to-rack", "gpu_to_rack_{dd}_unidir_{way}_{engine}", Shape::gpu_to_rack)
          .add("gpu-to-rack", "gpu_to_rack_{dd}_bidir_{way}_{engine}", Shape::gpu_to_rack)
          .add("fabric-stress", "bisect_{dd}_{way}_{engine}", Shape::bisect)
          .add("fabric-stress", "bisect_random_{dd}_{way}_{engine}", Shape::random_bisect)
          .add("fabric-stress", "ring_random_{dd}_{way}_{engine}", Shape::random_ring)
          .add("all-to-one", "all_to_one_{dd}_write_{engine}", Shape::all_to_each)
          .add("all-to-one", "all_from_one_{dd}_read_{engine}", Shape::all_to_each, reading)
          .add("rack-aware-all-to-one", "rack_aware_all_to_one_{dd}_write_{engine}", Shape::all_to_each_rack)
          .add("rack-aware-all-to-one", "rack_aware_all_from_one_{dd}_read_{engine}", Shape::all_to_each_rack,
               reading)
          .add("rack-to-rack", "rack_to_rack_unidir_{dd}_{way}_{engine}", Shape::rack_to_rack)
          .add("rack-to-rack", "rack_to_rack_bidir_{dd}_{way}_{engine}", Shape::rack_to_rack)
          .add("multicast", "multicast_one_to_all_mc", Shape::each_issues, {Engine::multicast_store})
          .add("multicast", "multicast_one_to_all_ce", Shape::each_issues, {Engine::multicast_ce})
          .add("multicast", "multicast_one_to_all_mc_red", Shape::each_issues, {Engine::multicast_add})
          .add("multicast", "multicast_all_to_one_mc_ld_reduce", Shape::each_issues, {Engine::multicast_sum})
          .add("multicast", "multicast_all_to_all_mc", Shape::all_issue, {Engine::multicast_store})
          .add("multicast", "multicast_all_to_all_ce", Shape::all_issue, {Engine::multicast_ce})
          .add("multicast", "multicast_all_to_all_mc_red", Shape::all_issue, {Engine::multicast_add})
          .add("multicast", "multicast_all_to_all_mc_ld_reduce", Shape::all_issue, {Engine::multicast_sum})
          .add("multicast-tma", "multicast_one_to_all_tma_mc", Shape::each_issues,
               {Engine::multicast_tma_store})
          .add("multicast-tma", "multicast_all_to_all_tma_mc", Shape::all_issue,
               {Engine::multicast_tma_store})
          .add("multicast-tma", "multicast_one_to_all_tma_mc_red_single", Shape::each_issues,
               {Engine::multicast_tma_add})
          .add("multicast-tma", "multicast_all_to_all_tma_mc_red_all", Shape::all_issue,
               {Engine::multicast_tma_add})
          .add("latency", "latency_device", Shape::shifts, {Engine::chase, true})
          .add("latency", "latency_egm", Shape::shifts, {Engine::chase, true, true})
          .add("egm", "egm_to_egm_unidir_{way}_{engine}", Shape::each_pair, host_to_host)
          .add("egm", "egm_to_device_unidir_{way}_{engine}", Shape::each_pair, host_to_device)
          .add("egm-gpu-to-rack", "gpu_to_rack_egm_to_egm_unidir_{way}_{engine}", Shape::gpu_to_rack,
               host_to_host)
          .add("egm-gpu-to-rack", "gpu_to_rack_egm_to_device_unidir_{way}_{engine}", Shape::gpu_to_rack,
               host_to_device)
          .cases;
  return cases;
}

const std::vector<TestCase>& fabric_cases() {
  constexpr Method by_network{.by_network = true};
  static const std::vector<TestCase> cases{{"within_leaf", "", Shape::mapped_apart, by_network, true},
                                           {"between_leaves", "", Shape::mapped_apart, by_network, true},
                                           {"full_uplinks", "", Shape::mapped_together, by_network, true}};
  return cases;
}

TestCase all_pairs_case() {
  return {"multinode_device_to_device_memcpy_read_sm", "", Shape::disjoint_pairs, {Engine::sm, true}, true};
}

TestCase ring_check_case() { return {"ring_check", "", Shape::ring_check}; }

std::vector<TestCase> selected_cases(const std::string& workload, const Dictionary& parameters) {
  if (traits_of(workload).uses_map) return fabric_cases();
  const Parameters own(workload, parameters);
  return own.has("suite") ? selected_nvloom_cases(own) : selected_nvbandwidth_cases(own);
}

bool is_plain_copy(std::string_view name) {
  return std::ranges::any_of(std::array{&nvbandwidth_cases(), &nvloom_cases()},
                             [&](const std::vector<TestCase>* cases) {
                               const auto test = std::ranges::find(*cases, name, &TestCase::name);
                               return test != cases->end() && test->method.engine == Engine::ce &&
                                      !test->both_ways && !test->method.from_host && !test->method.by_network;
                             });
}

}  // namespace mndiag::catalogue
